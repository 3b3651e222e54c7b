"""Tools that read many pages: their speed, their memory, and what they do to other calls."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from statistics import median

import orjson
from aiohttp import ClientSession

from chartgate.fhir.exact_json import Json
from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.clients import Client, text_of
from chartgate_eval.bench.load import drive, our_search
from chartgate_eval.bench.processes import DEADLINE_S
from chartgate_eval.bench.records import code_of
from chartgate_eval.bench.tables import Row, at_least, at_most, table

SIZES = (5_000, 50_000)
SCANS: dict[str, Json] = {
    "fhir_aggregate": {"resource_type": "Observation", "op": "mean"},
    "get_observation_trend": {},
}
TARGET_RECORDS_A_SECOND = 30_000
TARGET_EXTRA_MB = 100
TARGET_P99_MS = 50
SAMPLE_S = 0.1

SUMMARY = "get_patient_summary"
SERVER_DELAY_S = 0.05
TARGET_ROUND_TRIPS = 3


async def run(bench: Bench) -> AsyncIterator[str]:
    yield (
        f"One measure, made by repeating {bench.records.main.name} Observations, from a replay server that answers "
        f"at once. Medians of {bench.runs} calls. Extra memory is the peak of the gateway and its OPA in the "
        "first of them, over their size before. With linear time, records a second are the same at both sizes."
    )
    scans: list[Row] = []
    beside: list[Row] = []
    for tool in filter(bench.begins, SCANS):
        its_scans, its_beside = await _scans(bench, tool)
        scans += its_scans
        beside += its_beside
    yield table(["Tool", "Records", "Seconds", "Records/s", "Target", "Extra MB", "Target"], scans)
    yield "One caller searches for one record, again and again, while the largest scan runs."
    yield table(["During", "Small calls", "Median ms", "p99 ms", "Target"], beside)
    if bench.begins(SUMMARY):
        yield await _summary(bench)


async def _scans(bench: Bench, tool: str) -> tuple[list[Row], list[Row]]:
    scans: list[Row] = []
    beside: list[Row] = []
    for size in SIZES:
        count = max(2, round(size * bench.scale))
        patient = bench.records.series(count)
        arguments = SCANS[tool] | {"code": code_of(orjson.loads(patient.lines[-1]))}
        async with (
            servers.replay(bench, patient) as url,
            servers.gateway(bench, servers.settings(bench, url, patient.id)) as client,
        ):
            if tool not in await client.tools():
                return [[tool, "absent", "", "", "", "", ""]], []
            small = our_search(client, 1)
            await small()
            before = peak = client.server.megabytes()
            first = asyncio.create_task(_scan(client, tool, arguments, count))
            while not first.done():
                await asyncio.wait([first], timeout=SAMPLE_S)
                peak = max(peak, client.server.megabytes())
            first.result()
            # That call also had the replay server build its pages, so it is not timed.
            seconds = median([await _scan(client, tool, arguments, count) for _ in range(bench.runs)])
            rate, extra = count / seconds, peak - before
            speed: Row = [seconds, rate, at_least(rate, TARGET_RECORDS_A_SECOND)]
            scans.append([tool, count, *speed, extra, at_most(extra, TARGET_EXTRA_MB)])
            if size == max(SIZES):
                scanning = asyncio.create_task(_scan(client, tool, arguments, count))
                its = await drive(small, 1, seconds=DEADLINE_S, until=scanning.done)
                await scanning
                beside.append(
                    [tool, its.calls, its.median_ms, its.p99_ms, at_most(its.p99_ms, TARGET_P99_MS)]
                )
    return scans, beside


async def _scan(client: Client, tool: str, arguments: Json, count: int) -> float:
    started = time.perf_counter()
    reply = await client.call(tool, arguments)
    seconds = time.perf_counter() - started
    text = text_of(reply)
    # A long trend is shown in buckets, but its figures rest on every record.
    left_out = set(orjson.loads(text)["coverage"].get("reasons", [])) - {"bucketed"}
    if left_out or not re.search(rf"\b({count}|{count:,})\b", text):
        raise BenchFailure(f"{tool} does not say that it covered all {count} records: {text[-600:]}")
    return seconds


async def _summary(bench: Bench) -> str:
    cohort = bench.records.main
    patient = cohort.by_size[len(cohort.by_size) // 2]
    rows: list[Row] = []
    async with (
        servers.sandbox(bench, [*cohort.shared, *patient.lines]) as near,
        servers.delayed(bench, near, SERVER_DELAY_S) as url,
        servers.gateway(bench, servers.settings(bench, str(url), patient.id)) as client,
        ClientSession() as session,
    ):
        if SUMMARY not in await client.tools():
            return f"`{SUMMARY}` is absent."
        for which in ("First", "Second"):
            started = time.perf_counter()
            text_of(await client.call(SUMMARY, {}))
            milliseconds = 1000 * (time.perf_counter() - started)
            async with session.get(url.with_path("/trips")) as reply:
                seen = await reply.json()
            trips = seen["round_trips"]
            rows.append([which, milliseconds, seen["requests"], trips, at_most(trips, TARGET_ROUND_TRIPS)])
    return (
        f"`{SUMMARY}` for the {cohort.name} patient of median size ({len(patient.lines):,} records), with "
        f"{SERVER_DELAY_S * 1000:g} ms added to each request to the sandbox. Round trips are the longest chain of "
        "requests in which each began after the one before was answered.\n\n"
    ) + table(["Call", "ms", "Requests", "Round trips", "Target"], rows)
