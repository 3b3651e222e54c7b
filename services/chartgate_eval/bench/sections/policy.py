"""What further settings cost, as a share of the plain rate."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

from chartgate.policy.bundle import SHIPPED
from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench
from chartgate_eval.bench.load import measure, medians, our_search
from chartgate_eval.bench.tables import Row, table

SITE_RULES = Path(__file__).parents[1] / "site_rules"
PLAIN = "The shipped bundle"
PAGE_SIZE = 100
CALLERS = 16

# A name, and its settings. Each must release the whole page.
VARIANTS: dict[str, dict[str, str]] = {
    "One site rule on codes": {"policy_dir": str(SITE_RULES / "one_code")},
    "Sensitive categories": {"policy_dir": str(SHIPPED / "examples" / "sensitive-categories")},
    "De-identified": {"privacy": "deidentified"},
}


async def run(bench: Bench) -> AsyncIterator[str]:
    patient = bench.records.page(PAGE_SIZE)
    variants: dict[str, dict[str, str]] = {PLAIN: {}}
    variants |= {name: changes for name, changes in VARIANTS.items() if bench.begins(name)}
    runs = defaultdict(list)
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(servers.replay(bench, patient))
        searches = {}
        for name, changes in variants.items():
            gateway = servers.gateway(bench, servers.settings(bench, url, patient.id, **changes))
            searches[name] = our_search(await stack.enter_async_context(gateway), PAGE_SIZE)
        for _ in range(bench.runs):
            for name, search in searches.items():
                runs[name].append(await measure(bench, search, CALLERS))
    yield (
        f"`fhir_search` over HTTP, {CALLERS} callers, pages of {PAGE_SIZE} {bench.records.main.name} "
        f"Observations. Medians of {bench.runs} interleaved runs of {bench.seconds:g} s."
    )
    figures = {name: medians(its) for name, its in runs.items()}
    rows: list[Row] = [
        [name, its.per_second, its.median_ms, f"{its.per_second / figures[PLAIN].per_second:.0%}"]
        for name, its in figures.items()
    ]
    yield table(["Settings", "Calls/s", "Median ms", "Share of the plain rate"], rows)
