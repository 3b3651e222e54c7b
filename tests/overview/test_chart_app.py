"""trend.html in Chromium, inside a host that speaks MCP Apps, with results from a real gateway."""

import shutil
from importlib.resources import files

import pytest

from tests.harness import loinc, quantity
from tests.overview.charts import lab, pressure

playwright = pytest.importorskip("playwright.async_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

HOST = """([app, result, theme]) => {
  document.body.style.margin = 0;
  const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", srcdoc: app });
  frame.style = "width: 100%; border: 0; display: block";
  window.heard = [];
  window.tell = (message) => frame.contentWindow.postMessage({ jsonrpc: "2.0", ...message }, "*");
  addEventListener("message", ({ data }) => {
    heard.push(data);
    if (data.method === "ui/initialize") tell({ id: data.id, result: { hostContext: { theme } } });
    if (data.method === "ui/notifications/initialized") tell({ method: "ui/notifications/tool-result", params: result });
    if (data.method === "ui/notifications/size-changed") frame.style.height = `${data.params.height}px`;
  });
  document.body.append(frame);
}"""


@pytest.fixture(scope="module")
async def browser():
    async with playwright.async_playwright() as driver:
        yield await driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
async def show(browser, agent):
    """`await show(**arguments)` gives the host's page and the app's frame, once the result is drawn."""
    page, mishaps = await browser.new_page(viewport={"width": 720, "height": 400}, offline=True), []
    page.on("pageerror", lambda error: mishaps.append(error))
    page.on("request", lambda request: mishaps.append(request.url))

    async def draw(theme="light", **arguments):
        await agent.call("get_observation_trend", **arguments)
        app = files("chartgate.tools.overview").joinpath("trend.html").read_text("utf-8")
        await page.evaluate(HOST, [app, {"content": [{"type": "text", "text": agent.text}]}, theme])
        frame = page.frame_locator("iframe")
        await playwright.expect(frame.locator("main")).not_to_contain_text("Waiting")
        return page, frame

    yield draw
    await page.close()
    assert mishaps == []


async def test_points_lie_against_the_reference_range_in_either_theme(show, fhir):
    normal = [{"low": quantity("4.0"), "high": quantity("5.6")}]
    for year, value, comparator in (("2021", "7.0", None), ("2022", "5.0", None), ("2023", "3", "<")):
        fhir.add(lab(year, year, value, comparator=comparator, referenceRange=normal))

    page, frame = await show(text="a1c", theme="dark")

    band = await frame.locator(".band").bounding_box()
    above, inside, below = [await point.bounding_box() for point in await frame.locator("circle").all()]
    assert above["y"] < band["y"] < inside["y"] < band["y"] + band["height"] < below["y"]
    assert above["x"] < inside["x"] < below["x"]
    assert await frame.locator("circle.bound title").all_text_contents() == ["2023\n<3 %"]
    assert await frame.locator("circle.outside").count() == 2
    await playwright.expect(frame.locator("body")).to_have_css("background-color", "rgb(28, 30, 33)")
    await page.evaluate("tell({method: 'ui/notifications/host-context-changed', params: {theme: 'light'}})")
    await playwright.expect(frame.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    await page.evaluate("tell({id: 7, method: 'ui/resource-teardown', params: {}})")
    await page.wait_for_function(
        "heard.some(m => m.id === 7 && m.result) && heard.some(m => m.params?.height > 250)"
    )


async def test_record_text_stays_text(show, fhir):
    markup = "<img src=x onerror=alert(1)></script><b>"
    fhir.add(lab("o", "2024", "7", markup, code=loinc("4548-4", markup), interpretation=[{"text": markup}]))

    _, frame = await show(code="4548-4")

    assert await frame.locator("h2").text_content() == f"{markup} ({markup})"
    assert (await frame.locator("img, b").count(), await frame.locator("circle").count()) == (0, 1)


async def test_each_series_has_a_panel_and_a_partial_result_says_so(show, fhir):
    fhir.add(*(pressure(f"o{year}", str(year), "120", "80") for year in range(1900, 2000)))

    _, frame = await show(text="bp", max_bytes=8192)

    assert await frame.locator("svg").count() == 2
    assert await frame.locator(".warning").text_content() == "Partial result: bucketed."


async def test_a_failed_call_shows_its_message(show):
    _, frame = await show()

    assert await frame.locator("main").text_content() == "A trend needs text or code."
