"""The one load generator, and the check that each reply holds its whole page."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

import orjson

from chartgate.fhir.exact_json import Json
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.clients import Client, text_of

MAX_CALLS = 50_000
MAX_RESULT_BYTES = 256 * 1024
WARM_UP_SHARE = 0.2

Ask = Callable[[], Awaitable[bytes]]


class Figures(NamedTuple):
    per_second: float
    median_ms: float
    p99_ms: float
    reply_bytes: float
    calls: float


class Search:
    """A call whose every reply must hold `size` records."""

    def __init__(self, ask: Ask, size: int) -> None:
        self._ask = ask
        self._size = size
        self._ids: list[bytes] = []

    async def __call__(self) -> bytes:
        reply = await self._ask()
        # Only the first reply is parsed. For the others, one pass in search of its ids will do.
        if not self._ids:
            if len(set(ids := _ids_in(reply))) != self._size:
                raise BenchFailure(f"A reply holds {len(set(ids))} records of {self._size}.")
            self._ids = ids
        position = 0
        for id_ in self._ids:
            if (position := reply.find(id_, position)) < 0:
                raise BenchFailure(f"A reply lacks records of its page: {reply[:400]!r}")
        return reply


def our_search(client: Client, size: int, format_: str = "compact") -> Search:
    arguments = {"resource_type": "Observation", "page_size": size, "format": format_}
    return Search(partial(client.call, "fhir_search", arguments | {"max_bytes": MAX_RESULT_BYTES}), size)


async def measure(bench: Bench, ask: Ask, callers: int) -> Figures:
    """One run, after a warm-up."""
    await ask()
    await drive(ask, callers, seconds=bench.seconds * WARM_UP_SHARE)
    return await drive(ask, callers, seconds=bench.seconds)


async def drive(
    ask: Ask,
    callers: int,
    *,
    seconds: float,
    calls: int = MAX_CALLS,
    until: Callable[[], bool] = lambda: False,
) -> Figures:
    """Each caller asks again as soon as it has an answer, up to whichever limit comes first."""
    latencies: list[float] = []
    sizes: list[int] = []
    turns = iter(range(calls))
    started = time.perf_counter()

    async def caller() -> None:
        for _ in turns:
            asked = time.perf_counter()
            sizes.append(len(await ask()))
            answered = time.perf_counter()
            latencies.append(1000 * (answered - asked))
            if answered - started >= seconds or until():
                return

    tasks = [asyncio.create_task(caller()) for _ in range(callers)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    rate, count = len(latencies) / (time.perf_counter() - started), len(latencies)
    return Figures(
        rate, median(latencies), sorted(latencies)[math.ceil(0.99 * count) - 1], median(sizes), count
    )


def medians(runs: Sequence[Figures]) -> Figures:
    return Figures(*map(median, zip(*runs, strict=True)))


def _ids_in(reply: bytes) -> list[bytes]:
    # The floor's reply is the Bundle itself.
    body: Json = orjson.loads(text_of(reply) if "jsonrpc" in orjson.loads(reply) else reply)
    ids = [row[0] for row in body.get("rows", [])]
    ids += [record["id"] for record in body.get("records", [])]
    ids += [entry["resource"]["id"] for entry in body.get("entry", [])]
    return [id_.encode() for id_ in ids]
