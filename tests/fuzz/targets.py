"""What must hold for each of our parsers on any text. A parser may refuse with CallError, and nothing else."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

from yarl import URL

from chartgate.chart.plan import widened
from chartgate.clinical.windows import Window
from chartgate.errors import CallError
from chartgate.fhir import exact_json
from chartgate.fhir.dates import day_of, parse_date, span_of
from chartgate.fhir.definitions import RESOURCE_TYPES, search_parameters
from chartgate.fhir.filters import compile_filter, values_of
from chartgate.fhir.projection import check_field, parse_field, project, values_at
from chartgate.fhir.references import ServerBase, type_named
from chartgate.fhir.search import Param, escape, split, unescape
from chartgate.fhir.spelling import as_meant
from chartgate.upstream.searchset import link_target

# Only ever parsed: no target opens a connection.
BASE = ServerBase("https://fhir.example/r4")
RECORD = exact_json.loads("""{
  "resourceType": "Observation", "id": "o", "status": "final", "subject": {"reference": "Patient/p"},
  "code": {"coding": [{"system": "http://loinc.org", "code": "4548-4"}], "text": "HbA1c"},
  "encounter": {"reference": "Encounter/e", "identifier": {"value": "1"}},
  "effectivePeriod": {"start": "2024-03-15T09:30:00-05:00"}, "note": [{"text": "Fasting"}],
  "valueQuantity": {"value": 7.0, "comparator": "<", "unit": "%"},
  "component": [{"valueQuantity": {"value": 120}}, {"valueString": "high"}]
}""")


def parameters(text):
    assert [unescape(part) for part in split(escape(text), ",")] == [text]
    assert ",".join(split(text, ",")) == text
    with suppress(CallError):
        param = as_meant(Param.parse(text), "Observation")
        # A server ignores an empty value, and would answer a wider search.
        assert all(param.alternatives)
        if definition := search_parameters("Observation").get(param.name):
            compile_filter(param, definition, BASE)(values_of(RECORD, definition))
            if definition.type == "date" and not param.modifier:
                assert all(parse_date(bound.value[2:]) for bound in widened(param))


def references(text):
    assert type_named(text) in {None, *RESOURCE_TYPES}
    if local := BASE.local(text):
        kind, id_ = local.split("/")
        assert id_.strip(".") and BASE.local(local) == local
        # Whatever counts as a record of ours must also be seen as a mention of that type.
        assert kind not in RESOURCE_TYPES or type_named(text) == kind
        assert "://" not in text or urlsplit(text).hostname == "fhir.example"


def dates(text):
    if span := parse_date(text):
        assert span.start < span.end and abs(span.start - span.wall_start) < 86_400
        assert parse_date(day_of(span.start)) and span_of({"start": text, "end": text}) in (span, None)
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            assert abs(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - span.start) < 1e-3


def windows(text):
    since, _, until = text.partition(";")
    with suppress(CallError):
        window = Window(since, until, "2024-02-29T12:00:00+00:00")
        assert (bool(window.since), bool(window.until)) == (bool(since), bool(until))
        again = Window(window.since, window.until, "2030-01-01T00:00:00")
        assert (again.since, again.until) == (window.since, window.until)


def fields(text):
    with suppress(CallError):
        paths = [parse_field(field, "Observation") for field in text.split(",")]
        projected = project(RECORD, paths)
        assert projected.keys() <= RECORD.keys() and (projected["id"] or "id" in text)
        json.loads(exact_json.dumps([projected, *(list(values_at(RECORD, path)) for path in paths)]))
        check_field(text, ["Observation", "Condition"])


def links(text):
    if (target := link_target(text, f"{BASE.url}/Observation?patient=p", BASE)) is not None:
        assert re.fullmatch(r"[!-~]+", target)
        url = URL(f"{BASE.url}/{target}", encoded=True)
        assert url.host == "fhir.example" and url.raw_query_string and not url.raw_fragment
        assert not {".", ".."} & set(re.split(r"[/\\;]", unquote(url.raw_path)))


# Each with the inputs that the fuzzer starts from.
TARGETS = {
    parameters: [
        *("code=http://loinc.org%7C4548-4,a\\,b", "code:text='a1c'", 'status:not="FINAL"', "_sort:desc=date"),
        *("date=ge2024-03-15T09:30:00 05:00", "date:missing=true", "value-quantity=ap7.0e1|urn:u|%"),
        *("_id=Observation/o", "encounter:identifier=a:b|1", "encounter=https://fhir.example/r4/Encounter/e"),
        "value-string:contains=é",
    ],
    references: ["Patient/p/_history/1", "https://fhir.example:443/r4/Patient/p", "Patient?identifier=a|b"],
    dates: ["2024", "2024-02", "2024-02-29", "9999-12-31T23:59:60.999999999+14:00", "0001-01-01 00:00Z"],
    windows: [
        *("90 days ago;now", "last week;in two months", "15th March 2024;2024/04", "20240315;until tomorrow"),
        "ge2024-03-15 9:30 utc;le2024-03-16t09:30:00 05:00",
    ],
    fields: [
        "Observation.component[0:5].value[x].value,note[0].text[0:3]",
        "code.coding[1],_status",
        "value",
    ],
    links: [
        *("https://fhir.example/r4?_getpages=a&_count=20", "?ct=a%2Bb%3D", "/r4/Observation/?p=2#x"),
        *("//fhir.example:443/r4/Observation?p=é", "../r4/Observation?p=2", "/Observation?p=2"),
    ],
}
