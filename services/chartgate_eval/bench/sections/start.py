"""How long it takes to start."""

import time
from collections.abc import AsyncIterator
from statistics import median

from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench
from chartgate_eval.bench.clients import HANDSHAKE
from chartgate_eval.bench.load import our_search
from chartgate_eval.bench.processes import timed_output
from chartgate_eval.bench.tables import Row, at_most, table


async def run(bench: Bench) -> AsyncIterator[str]:
    rows: list[Row] = []
    for name, timed, target_s in (
        ("stdio, from start to the first search's answer", _first_answer, 1.5),
        ("`chartgate --help`", _help, 0.3),
    ):
        if bench.begins(name):
            await timed(bench)
            seconds = median([await timed(bench) for _ in range(bench.runs)])
            rows.append([name, seconds, at_most(seconds, target_s)])
    yield f"Medians of {bench.runs} starts, after one that warms the caches. Each has a new state folder."
    yield table(["Work", "Seconds", "Target"], rows)


async def _first_answer(bench: Bench) -> float:
    patient = bench.records.page(1)
    async with servers.replay(bench, patient) as url:
        started = time.perf_counter()
        async with servers.gateway(
            bench, servers.settings(bench, url, patient.id), "stdio", HANDSHAKE
        ) as client:
            await our_search(client, 1)()
            return time.perf_counter() - started


async def _help(bench: Bench) -> float:
    seconds, _ = await timed_output(bench, [*servers.CHARTGATE, "--help"], {})
    return seconds
