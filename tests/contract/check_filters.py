"""Our filter re-check against a real HAPI's own answers: generated queries on the same generated records."""

import asyncio
import re
from collections import Counter
from decimal import Decimal
from random import Random
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from chartgate.chart.plan import widened
from chartgate.fhir import exact_json
from chartgate.fhir.definitions import search_parameters
from chartgate.fhir.filters import compile_filter, values_of
from chartgate.fhir.references import ServerBase
from chartgate.fhir.search import Param, escape
from chartgate_sandbox.seed import seed
from tests.harness import observation, quantity, record, ref

QUERIES = 150
UCUM = "http://unitsofmeasure.org"
SYSTEMS = ["http://loinc.org", "urn:example:codes", None]
CODES = ["1-1", "1-10", "a", "A", "a,b", "a|b", "a$b", "a b"]
WORDS = ["Marsh", "marshall", "Márquez", "MAR", "de la Mar", "O'Neil", "a,b"]
NUMBERS = ["-1.5", "0", "0.5", "5", "6.9", "7", "7.0", "7.04", "7.1", "7.25", "100", "104"]
UNITS = ["mg", "g", "%"]


def instant(random):
    day, hour = random.randint(1, 3), random.choice(["00", "12", "23"])
    return f"2024-01-0{day}T{hour}:00:0{random.randint(0, 1)}{random.choice(['Z', '+12:00', '-11:00'])}"


def calendar_date(random):
    return random.choice(
        ["2023", "2024", "2023-12", "2024-01", "2024-02", "2023-12-31", "2024-01-01", "2024-02-29"]
    )


def period(random):
    ends = {"start": f"2024-01-01T{random.choice(['00', '12'])}:00:00Z", "end": "2024-01-03T00:00:00Z"}
    return dict(random.sample(sorted(ends.items()), random.randint(1, 2)))


def coding(random):
    system = random.choice(SYSTEMS)
    return {"code": random.choice(CODES), **({"system": system} if system else {})}


def generated_records():
    random = Random(1)
    yield {"resourceType": "Patient", "id": "filters"}
    for i in range(3):
        yield record("Encounter", f"filters-e{i}", "filters", status="finished")
    for i in range(60):
        unit = random.choice(UNITS)
        times = [{"effectiveDateTime": instant(random)}] * 3 + [{"effectivePeriod": period(random)}, {}]
        yield observation(
            f"filters-o{i}",
            "filters",
            status=random.choice(["final", "amended"]),
            code={"coding": [coding(random) for _ in range(random.randint(1, 2))]},
            encounter=ref(f"Encounter/filters-e{i % 3}"),
            **random.choice(times),
            **(
                {"valueQuantity": quantity(random.choice(NUMBERS), unit, system=UCUM, code=unit)}
                if i % 3
                else {"valueString": random.choice(WORDS)}
            ),
        )
    for i in range(20):
        yield record("Condition", f"filters-c{i}", "filters", onsetDateTime=calendar_date(random))


def token(random):
    system, code = random.choice(SYSTEMS[:2]), escape(random.choice(CODES))
    return random.choice([code, f"{system}|{code}", f"{system}|", f"|{code}"])


def prefixed(value, *prefixes):
    return lambda random: random.choice(prefixes) + value(random)


def amount(random):
    unit = random.choice(UNITS)
    return random.choice(NUMBERS) + random.choice(["", f"|{UCUM}|{unit}", f"||{unit}"])


def word(random):
    whole = random.choice(WORDS)
    return escape(random.choice([whole, whole[:3].strip(), whole.lower(), whole[1:]]))


ORDERINGS = ("", "eq", "ne", "gt", "ge", "lt", "le", "sa", "eb")
KINDS = {
    "token": ("Observation", "code", token),
    "not token": ("Observation", "code:not", token),
    "code": ("Observation", "status", lambda random: random.choice(["final", "amended", "cancelled"])),
    "reference": (
        "Observation",
        "encounter",
        prefixed(lambda random: f"filters-e{random.randrange(4)}", "", "Encounter/"),
    ),
    "string": ("Observation", "value-string", word),
    "exact string": ("Observation", "value-string:exact", word),
    "instant": ("Observation", "date", prefixed(instant, *ORDERINGS)),
    "time without a zone": ("Observation", "date", prefixed(lambda random: instant(random)[:19], *ORDERINGS)),
    "day": ("Observation", "date", prefixed(lambda random: f"2024-01-0{random.randint(1, 4)}", *ORDERINGS)),
    "calendar date": ("Condition", "onset-date", prefixed(calendar_date, *ORDERINGS)),
    # HAPI refuses sa and eb on a quantity.
    "quantity": ("Observation", "value-quantity", prefixed(amount, *ORDERINGS[:-2])),
}


def deliberate_difference(kind, asked, found):
    """Why we differ from HAPI on this value, or None if we should not."""
    prefix, value = re.fullmatch("([a-z]{2})?(.*)", asked).groups("eq")
    if kind == "time without a zone" and isinstance(found, str) and not found.endswith("Z"):
        return "A time without a zone is read on the record's own clock here, and on the server's in HAPI."
    if kind == "calendar date" and prefix in ("ge", "le") and found.startswith(value) and found != value:
        return "In R4, ge and le match a date inside the year or month that is asked for. HAPI misses it."
    if kind == "quantity" and prefix in ("eq", "ne"):
        number = Decimal(value.partition("|")[0])
        if 0 < abs(Decimal(found["value"]) - number) <= Decimal("0.5").scaleb(number.as_tuple().exponent):
            return "In R4, eq and ne go by the precision that is written: 7 covers 6.9. HAPI can be stricter."
    return None


def fetch(url, kind, *params):
    query = urlencode([("patient", "filters"), ("_count", "500"), *params], safe=",")
    request = Request(f"{url}/{kind}?{query}", headers={"Cache-Control": "no-cache"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        return {
            entry["resource"]["id"]: entry["resource"]
            for entry in exact_json.loads(reply.read()).get("entry", ())
        }


@pytest.fixture(scope="module")
async def hapi(backend):
    if backend.name != "hapi":
        pytest.skip("needs --backend hapi")
    await asyncio.to_thread(seed, list(generated_records()), backend.settings["fhir_url"])
    return backend.settings["fhir_url"]


@pytest.mark.parametrize("kind", KINDS)
def test_filter_agrees_with_hapi(hapi, kind):
    resource_type, key, draw = KINDS[kind]
    definition = search_parameters(resource_type)[key.partition(":")[0]]
    values = {id_: values_of(found, definition) for id_, found in fetch(hapi, resource_type).items()}
    random, deliberate, unexplained, matched = Random(kind), Counter(), [], set()
    queries = sorted({tuple(draw(random) for _ in range(random.choice([1, 1, 2]))) for _ in range(QUERIES)})
    for alternatives in queries:
        param = Param.of(key, ",".join(alternatives))
        matches = compile_filter(param, definition, ServerBase(hapi))
        ours = {id_ for id_ in values if matches(values[id_])}
        matched.add(len(ours))
        # HAPI refuses a list of dates and misreads a list of quantities. The gateway sends neither.
        # It also refuses a list with one reference in two spellings.
        repeats = len({value.removeprefix("Encounter/") for value in alternatives}) < len(alternatives)
        asks = alternatives if repeats or definition.type in ("date", "quantity") else [param.value]
        theirs = {id_ for value in asks for id_ in fetch(hapi, resource_type, (key, value))}
        for id_ in ours ^ theirs:
            whys = {
                deliberate_difference(kind, asked, found) for asked in alternatives for found in values[id_]
            } - {None}
            deliberate.update(whys)
            if not whys:
                unexplained.append((param.value, values[id_], "only ours" if id_ in ours else "only HAPI's"))
        if definition.type == "date":
            # Whatever the differences, the bounds that the gateway sends in its place lose no match.
            sent = [(key, bound.value) for bound in widened(param)]
            assert ours <= fetch(hapi, resource_type, *sent).keys(), param.value
    print(f"{kind}: {len(queries)} queries, {len(values)} records, deliberate differences {dict(deliberate)}")
    assert unexplained == []
    assert len(matched) > 1
