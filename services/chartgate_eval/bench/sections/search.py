"""fhir_search beside the peer and the floor, on the same server replies."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from chartgate.errors import SetupError
from chartgate_eval.bench import peer, servers
from chartgate_eval.bench.bench import Bench
from chartgate_eval.bench.clients import CURRENT, HANDSHAKE, Transport
from chartgate_eval.bench.load import Figures, Search, measure, medians, our_search
from chartgate_eval.bench.stages import stage_table
from chartgate_eval.bench.tables import Row, at_least, at_most, table

PEER, FLOOR = "WSO2", "Bare proxy"


class Work(NamedTuple):
    """The targets are multiples of the peer's calls per second and of its median latency."""

    transport: Transport
    callers: int
    size: int
    format: str = "compact"
    rate_target: float | None = None
    latency_target: float | None = None

    @property
    def name(self) -> str:
        callers = f"{self.callers} callers" if self.callers > 1 else "one caller"
        return f"{self.transport}, {callers}, page of {self.size}, {self.format}"


WORK = [
    Work("HTTP", 16, 1, rate_target=2),
    Work("HTTP", 16, 20, rate_target=3),
    Work("HTTP", 16, 100, rate_target=5),
    Work("HTTP", 16, 100, "fhir", rate_target=3),
    Work("HTTP", 1, 1),
    Work("HTTP", 1, 20),
    Work("HTTP", 1, 100, latency_target=0.5),
    Work("stdio", 16, 1, rate_target=2),
    Work("stdio", 16, 20, rate_target=3),
    Work("stdio", 16, 100, rate_target=5),
    Work("stdio", 16, 100, "fhir", rate_target=3),
    Work("stdio", 1, 1),
    Work("stdio", 1, 20),
    Work("stdio", 1, 100, latency_target=0.5),
]


async def run(bench: Bench) -> AsyncIterator[str]:
    program = None
    try:
        program = await peer.install() if bench.with_peer else None
    except SetupError as error:
        yield f"{peer.NAME} could not be installed, so there is no comparison. {error}"
    yield (
        f"Pages of {bench.records.main.name} Observations, the same bytes for every side, from a replay server. "
        f"Medians of {bench.runs} interleaved runs of {bench.seconds:g} s, each after a warm-up. "
        "Every reply is checked to hold its whole page. Chartgate is measured in two MCP revisions."
    )
    if program:
        yield (
            f"{PEER} is {peer.NAME} in revision {HANDSHAKE}, without authorization, at its default log level, "
            "and started afresh for each run. It always returns whole records."
        )
    rows: list[Row] = []
    for work in WORK:
        if bench.begins(work.name):
            rows += _rows(work, await _compare(bench, work, program))
    figures = ["Calls/s", "Median ms", "p99 ms", "Reply bytes"]
    if rows:
        yield table(["Work", "Side", *figures, f"Rate ÷ {PEER}", f"Median ÷ {PEER}", "Target"], rows)
    if bench.begins("stages"):
        yield await stage_table(bench)


async def _compare(bench: Bench, work: Work, program: Path | None) -> dict[str, Figures]:
    patient = bench.records.page(work.size)
    runs = defaultdict(list)
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(servers.replay(bench, patient))
        sides = {}
        for revision in (CURRENT, HANDSHAKE):
            ours = servers.gateway(bench, servers.settings(bench, url, patient.id), work.transport, revision)
            client = await stack.enter_async_context(ours)
            sides[f"Chartgate, {revision}"] = our_search(client, work.size, work.format)
        if work.transport == "HTTP" and work.format == "compact":
            bare = await stack.enter_async_context(
                servers.floor(bench, url, f"Observation?_count={work.size}")
            )
            sides[FLOOR] = Search(partial(bare.call, "search", {}), work.size)
        for search in sides.values():
            await search()  # No side may still be starting while another is measured.
        arguments = {"type": "Observation", "searchParam": {"patient": patient.id, "_count": str(work.size)}}
        for _ in range(bench.runs):
            for side, search in sides.items():
                runs[side].append(await measure(bench, search, work.callers))
            if program:
                # It slows down the longer it runs.
                async with peer.started(bench, program, url, work.transport) as client:
                    search = Search(partial(client.call, "search", arguments), work.size)
                    runs[PEER].append(await measure(bench, search, work.callers))
    return {side: medians(figures) for side, figures in runs.items()}


def _rows(work: Work, sides: dict[str, Figures]) -> list[Row]:
    rows: list[Row] = []
    for side, its in sides.items():
        compared: Row = ["", "", ""]
        if PEER in sides and side != PEER:
            rate, latency = its.per_second / sides[PEER].per_second, its.median_ms / sides[PEER].median_ms
            target = at_least(rate, work.rate_target) or at_most(latency, work.latency_target)
            compared = [rate, latency, "" if side == FLOOR else target]
        figures = [its.per_second, its.median_ms, its.p99_ms, its.reply_bytes]
        rows.append(["" if rows else work.name, side, *figures, *compared])
    return rows
