"""Whether memory stays flat over many calls."""

from collections.abc import AsyncIterator

from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench
from chartgate_eval.bench.load import drive, our_search
from chartgate_eval.bench.tables import Row, at_most, table

CALLS = 200_000
STEPS = 10
MAX_STEP_S = 300
PAGE_SIZE = 20
CALLERS = 16
TARGET_MB = 250


async def run(bench: Bench) -> AsyncIterator[str]:
    patient = bench.records.page(PAGE_SIZE)
    step_calls, calls = max(1, round(CALLS * bench.scale / STEPS)), 0
    async with (
        servers.replay(bench, patient) as url,
        servers.gateway(bench, servers.settings(bench, url, patient.id)) as client,
    ):
        search = our_search(client, PAGE_SIZE)
        rows: list[Row] = [[0, "", "", client.server.megabytes(), ""]]
        for _ in range(STEPS):
            figures = await drive(search, CALLERS, seconds=MAX_STEP_S, calls=step_calls)
            calls, memory = calls + int(figures.calls), client.server.megabytes()
            rows.append([calls, figures.per_second, figures.p99_ms, memory, at_most(memory, TARGET_MB)])
    yield (
        f"`fhir_search` over HTTP, {CALLERS} callers, pages of {PAGE_SIZE} {bench.records.main.name} "
        "Observations. Memory is the resident size of the gateway and its OPA together."
    )
    yield table(["Calls so far", "Calls/s", "p99 ms", "MB", "Target"], rows)
