import aiohttp
from prometheus_client.parser import text_string_to_metric_families


async def get(url, **headers):
    async with aiohttp.ClientSession() as session, session.get(url, headers=headers) as response:
        return response.status, await response.text()


class Scrape:
    def __init__(self, text):
        self.text = text
        self._samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def series(self, name, **labels):
        name = f"chartgate_{name}"
        return [s for s in self._samples if s.name == name and labels.items() <= s.labels.items()]

    def total(self, name, **labels):
        return sum(sample.value for sample in self.series(name, **labels))


async def scrape(origin):
    status, text = await get(f"{origin}/metrics")
    assert status == 200
    return Scrape(text)
