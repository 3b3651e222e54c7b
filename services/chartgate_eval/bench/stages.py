"""Where the time of a search goes, by the gateway's own metrics."""

from collections import defaultdict

from aiohttp import ClientSession
from prometheus_client.parser import text_string_to_metric_families

from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.load import drive, our_search
from chartgate_eval.bench.processes import free_port
from chartgate_eval.bench.tables import Row, table

PAGE_SIZES = (1, 20, 100)
WHOLE = "whole call, as the caller sees it"


async def stage_table(bench: Bench) -> str:
    columns = [await _milliseconds_a_call(bench, size) for size in PAGE_SIZES]
    rows: list[Row] = [[stage, *(column.get(stage, 0) for column in columns)] for stage in columns[-1]]
    header = ["Stage", *(f"Page of {size}" for size in PAGE_SIZES)]
    return f"Mean milliseconds in each stage of a call, over HTTP with one caller.\n\n{table(header, rows)}"


async def _milliseconds_a_call(bench: Bench, size: int) -> dict[str, float]:
    """One caller, because with more a stage's time includes waiting for the others."""
    patient, port = bench.records.page(size), free_port()
    async with (
        servers.replay(bench, patient) as url,
        servers.gateway(bench, servers.settings(bench, url, patient.id), options=["--admin", port]) as client,
    ):
        search = our_search(client, size)
        await drive(search, 1, seconds=bench.seconds / 2)
        before = await _seconds_so_far(port)
        figures = await drive(search, 1, seconds=bench.seconds)
        after = await _seconds_so_far(port)
    stages = {stage: 1000 * (after[stage] - before[stage]) / figures.calls for stage in after}
    return stages | {WHOLE: 1000 / figures.per_second}


async def _seconds_so_far(port: int) -> dict[str, float]:
    async with ClientSession() as session, session.get(f"{servers.origin(port)}/metrics") as reply:
        families = text_string_to_metric_families(await reply.text())
    seconds: dict[str, float] = defaultdict(float)
    for sample in (sample for family in families for sample in family.samples):
        if sample.name.endswith("_seconds_sum") and "stage" in sample.labels:
            seconds[sample.labels["stage"]] += sample.value
    if not seconds:
        raise BenchFailure("/metrics has no times with a stage label.")
    return seconds
