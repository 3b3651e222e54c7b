"""Two worlds that differ only in what the caller may not see give the same replies to the same calls."""

import json
import random
import re
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import web

from chartgate import Gateway, Settings
from chartgate.clinical.deidentify.pseudonyms import Pseudonyms
from chartgate.identity.grant import Grant
from chartgate.listening import listening
from chartgate.secret import deployment_secret
from chartgate.server.pipeline import Request
from chartgate.tools.catalog import TOOLS
from chartgate_sandbox.server import running_sandbox
from tests.harness import StubServer, labelled, observation, record, ref
from tests.isolation import oracle
from tests.isolation.charts import CATEGORIES, OWN, STRANGER, clinical, people

HIV = "7917-8"
SECRET = OWN._replace(word=oracle.WORD, number=oracle.NUMBER)
TYPES = [resource["resourceType"] for resource in clinical(OWN)][:-1]
GRANULAR = (
    f"patient/Observation.rs?category={CATEGORIES}|laboratory",
    *(f"patient/{kind}.rs" for kind in ("Patient", *TYPES[1:])),
)


def grant(*scopes, patient="p"):
    return Grant(
        caller="oidc:ann", access="patient" if patient else "clinician", patient=patient, scopes=scopes
    )


# The grant, whether the site's rules apply, and the privacy mode.
CALLERS = {
    "bound": (grant("patient/*.rs"), False, "full"),
    "site rules": (grant("patient/*.rs"), True, "full"),
    "panel": (grant("user/*.rs", patient=None), True, "full"),
    "granular": (grant(*GRANULAR, "patient/Medication.r"), False, "full"),
    "granular, drugs by search": (grant(*GRANULAR, "patient/Medication.s"), False, "full"),
    "deidentified": (grant("patient/*.rs"), True, "deidentified"),
}


def day(rng):
    return f"{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def visible_records(rng):
    records = people(OWN)
    for n, suffix in enumerate(["", "-2", "-3", "-4"]):
        records += clinical(OWN._replace(number=n), suffix, rng.choice(["4548-4", "2345-7"]), day(rng))
    # First, since the page on which a later fault of the chart is first reported depends on hidden records.
    return [record("MedicationRequest", "dangling", medicationReference=ref("Medication/gone")), *records]


def hidden_records(rng, caller):
    causes = ["stranger", "label", *["rule"] * CALLERS[caller][1], *["scope"] * ("granular" in caller)]
    records = people(STRANGER)
    for n in range(14):
        cause, when = rng.choice(causes), {"suffix": f"-h{n}", "day": day(rng)}
        who = (STRANGER if cause == "stranger" else SECRET)._replace(
            year=rng.choice(["2023", "2024", "2025"])
        )
        made = clinical(who, code=HIV if cause == "rule" else rng.choice(["4548-4", "1-8"]), **when)
        if cause == "label":
            made = [resource | {"meta": labelled(rng.choice("RV"))} for resource in made]
        records += clinical(who, category="vital-signs", **when)[:1] if cause == "scope" else made
    return records


def panel(with_hidden_part):
    """An own record, which in one world also contains a withheld result."""
    parts = [observation("a", meta=labelled("R"), valueString=oracle.WORD)] * with_hidden_part
    parts.append(observation("b", text={"div": "<div/>"}))
    members = [*(ref(f"#{part['id']}") for part in parts), ref("Observation/own-Observation-h0", display="x")]
    category = clinical(OWN)[0]["category"]
    return observation("panel", category=category, contained=parts, hasMember=members)


def interleaved(rng, visible, hidden):
    records = list(visible)
    for resource in hidden:
        records.insert(rng.randint(0, len(records)), resource)
    return records


@asynccontextmanager
async def ignoring_filters(records):
    server, app = StubServer(), web.Application()
    server.records, server.page_size = {}, 6
    server.add(*records)
    app.router.add_get("/fhir{path:.*}", server.handle)
    async with listening(app, grace_s=0.01) as origin:
        server.url = f"{origin}/fhir"
        yield server.url


SERVERS = {"filters": running_sandbox, "ignores filters": ignoring_filters}


def some_calls(rng, name):
    """All tools that start from nothing. `name` gives the id by which the caller knows a record."""
    pick = rng.choice

    def some(**choices):
        return {key: pick(values) for key, values in choices.items() if rng.random() < 0.5}

    def one_of(kind):
        id_ = f"{pick(['own', 'own', oracle.ID])}-{kind}{pick(['', '-2', f'-h{rng.randrange(14)}'])}"
        return {"resource_type": kind, "id": name(kind, id_)}

    words = {"text": ["glucose", oracle.WORD], "since": ["2024", "2025"]}
    filters = [
        [],
        ["_sort=-date"],
        ["date=ge2024", "_sort=date"],
        [f"code=4548-4,{HIV}"],
        ["value-quantity=gt1"],
    ]
    lab, small = f"category={CATEGORIES}|laboratory", {"page_size": pick([1, 2, 3])}
    ops = ["count", "count_distinct", "exists", "first", "last", "max", "mean", "change"]
    calls = [
        ("fhir_search", {"resource_type": "Observation", "params": [lab, *pick(filters)], **small}),
        ("fhir_search", {"resource_type": pick(TYPES), **small, **some(format=["fhir"], max_bytes=[4096])}),
        ("fhir_search", {"resource_type": "MedicationRequest", **small}),
        ("fhir_read", one_of(pick(TYPES))),
        ("fhir_read", {"resource_type": "Observation", "id": name("Observation", "panel"), "format": "fhir"}),
        (
            "fhir_aggregate",
            {"resource_type": "Observation", "op": pick(ops), **some(**words, group_by=["year"])},
        ),
        ("fhir_capabilities", {"topic": pick(["context", "server"])}),
        ("get_patient_summary", some(max_bytes=[4096])),
        ("get_observation_trend", {"text": pick(words["text"])}),
        ("search_codes", {"text": pick(words["text"]), **some(page_size=[1])}),
        ("read_document", one_of(pick(["DocumentReference", "DiagnosticReport"]))),
        ("find_patient", {"name": pick(["Shared", oracle.WORD])}),
    ]
    for what in ("conditions", "medications", "allergies", "encounters", "observations", "reports"):
        calls.append((f"get_{what}", some(**words, page_size=[1, 3])))
    return rng.sample(calls, len(calls))


def without_chance(text):
    text = re.sub(r'"[cr][0-9a-f]{12}"', '"id"', text)
    return re.sub(r'"fetched":"[^"]*"', '"fetched":""', text)


class World:
    def __init__(self, gateway, caller):
        self._gateway, self._grant, self.last = gateway, CALLERS[caller][0], {}

    async def call(self, tool, arguments):
        whose = {"patient": "p"} if not self._grant.patient and tool != "find_patient" else {}
        reply = await self._gateway._pipeline.call(Request(self._grant, tool, arguments | whose, "test"))
        self.last = json.loads(reply.text)
        return without_chance(reply.text.decode())


@pytest.fixture
async def worlds(opa, site_opa, tmp_path):
    async with AsyncExitStack() as stack:

        async def make(server, caller, *charts):
            _, has_rules, privacy = CALLERS[caller]
            policy, made = site_opa if has_rules else opa, []
            for records in charts:
                settings = Settings(
                    fhir_url=await stack.enter_async_context(SERVERS[server](records)), patient="p",
                    opa_url=policy.url, opa_token=policy.token, state_dir=str(tmp_path), privacy=privacy,
                    calls_per_minute=0, now="2026-01-01T00:00:00Z",
                )  # fmt: skip
                made.append(World(await stack.enter_async_context(Gateway(settings)), caller))
            pseudonyms = Pseudonyms(deployment_secret(settings, create=False))
            return made, pseudonyms.of if privacy == "deidentified" else lambda _, id_: id_

        yield make


async def same(pair, tool, arguments, each=({}, {})):
    one, other = [await world.call(tool, arguments | own) for world, own in zip(pair, each, strict=True)]
    assert one == other, (tool, arguments)
    assert "internal_error" not in one
    return [world.last for world in pair]


async def run_property(worlds, server, caller, seed):
    rng = random.Random(f"{server} {caller} {seed}")
    visible = visible_records(rng)
    bare = [*visible, panel(False)]
    pair, name = await worlds(
        server, caller, bare, interleaved(rng, [*visible, panel(True)], hidden_records(rng, caller))
    )
    used, answered = set(), 0
    for tool, arguments in some_calls(rng, name):
        replies = await same(pair, tool, arguments)
        used.add(tool)
        answered += "error" not in replies[0]
        if "handle" in replies[0] and rng.random() < 0.4:
            action = {"action": rng.choice(["inspect", "page"])}
            await same(pair, "fhir_result", action, [{"handle": reply["handle"]} for reply in replies])
            used.add("fhir_result")
        while "cursor" in replies[0]:
            replies = await same(pair, "fhir_page", {}, [{"cursor": reply["cursor"]} for reply in replies])
            used.add("fhir_page")
    assert used >= TOOLS.keys() - {"fhir_result"} and answered >= 10


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("server", SERVERS)
async def test_what_is_hidden_changes_no_reply(worlds, server, caller):
    await run_property(worlds, server, caller, seed=0)


async def test_what_is_allowed_does_change_replies(worlds):
    pair, _ = await worlds("filters", "bound", people(OWN), [*people(OWN), *clinical(OWN)])
    with pytest.raises(AssertionError):
        await same(pair, "get_conditions", {})


@pytest.mark.parametrize("caller", ["granular", "granular, drugs by search"])
@pytest.mark.parametrize("drug", ["own-Medication", "gone"])
async def test_a_withheld_orders_drug_does_not_change_how_another_is_looked_up(worlds, caller, drug):
    def order(id_, drug, **rest):
        return record("MedicationRequest", id_, medicationReference=ref(f"Medication/{drug}"), **rest)

    visible = [*people(OWN), clinical(OWN)[-1], order("seen", drug)]
    hidden = [clinical(SECRET, "-h")[-1], order("unseen", "own-Medication-h", meta=labelled("R"))]
    pair, _ = await worlds("ignores filters", caller, visible, visible + hidden)
    replies = await same(pair, "fhir_search", {"resource_type": "MedicationRequest"})
    assert [row[0] for row in replies[0]["rows"]] == ["seen"]


async def test_withheld_records_do_not_decide_which_type_comes_first(worlds):
    def slowed(*kinds):
        withheld = [record(kind, f"h{n}", meta=labelled("R")) for kind in kinds for n in range(40)]
        return [*withheld, *people(OWN), *clinical(OWN)]

    charts = (
        slowed("MedicationRequest", "DiagnosticReport"),
        slowed("MedicationStatement", "DocumentReference"),
    )
    pair, _ = await worlds("ignores filters", "bound", *charts)
    replies = await same(pair, "search_codes", {"text": "glucose"})
    await same(pair, "fhir_result", {"action": "page"}, [{"handle": reply["handle"]} for reply in replies])
