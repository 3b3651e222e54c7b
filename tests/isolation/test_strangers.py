"""A server that returns strangers wherever a record or reference can sit. Each twin has the patient there."""

import base64
import json
from itertools import cycle

import pytest
from aiohttp import web

from chartgate.fhir.definitions import PATIENT_LINKS
from tests.harness import bundle, fhir_response, labelled, observation, record, ref
from tests.isolation.charts import MRN, OWN, STRANGER, clinical
from tests.isolation.doors import IDENTIFIED_DOORS

pytestmark = pytest.mark.usefixtures("clean_side_output")

Q, WORD = f"Patient/{STRANGER.patient}", STRANGER.word
ELSEWHERE = "https://elsewhere.example/fhir"  # Only ever text in a record.
SSN = {"system": "http://hl7.org/fhir/sid/us-ssn", "value": WORD}
OURS = ref("Patient/p", display="ownword")
NAMED = {"display": WORD}


def spread(*tables, names=IDENTIFIED_DOORS):
    """Every combination of the tables' rows, each at the next door."""
    cases = [()]
    for table in tables:
        cases = [(*case, row) for case in cases for row in table]
    return [(name, *case) for name, case in zip(cycle(names), cases)]


async def shown(door, resource):
    """The record as a read and a search give it."""
    asked = {"resource_type": resource["resourceType"], "format": "fhir"} | door.whose()
    read = await door.call("fhir_read", asked | {"id": resource["id"]}, known=resource["id"])
    return read + await door.call("fhir_search", asked)


def holding(doors, *resources):
    doors.fhir.records.clear()
    doors.fhir.add({"resourceType": "Patient", "id": "p"}, *resources)


async def searched(door, kind="Observation"):
    return await door.call("fhir_search", {"resource_type": kind, "format": "fhir"} | door.whose())


MENTIONS = {
    "relative": ref(Q, **NAMED),
    "absolute": ref(f"{ELSEWHERE}/{Q}", **NAMED),
    "versioned": ref(f"{Q}/_history/2", **NAMED),
    "lower case": ref(Q.lower(), **NAMED),
    "padded": ref(f" {Q}/ ", **NAMED),
    "conditional": ref(f"Patient?identifier={WORD}"),
    "conditional on a patient": ref(f"Encounter?patient={Q}"),
    "compartment": ref(f"{Q}/Observation/1", **NAMED),
    "same id elsewhere": ref(f"{ELSEWHERE}/Patient/p", **NAMED),
    "uuid": ref("urn:uuid:1", **NAMED),
    "typed uuid": ref(f"urn:uuid:{WORD}", type="Patient"),
    "typed name": {"type": "Patient", **NAMED},
    "typed by url": {
        "type": "http://hl7.org/fhir/StructureDefinition/Patient",
        "identifier": {"value": WORD},
    },
    "record number": {"identifier": {"type": MRN, "value": WORD}, **NAMED},
    "social security": {"identifier": SSN, **NAMED},
    "relative's number": ref("RelatedPerson/r", identifier=SSN, **NAMED),
    "person": ref("Person/r", **NAMED),
    "research subject": ref("ResearchSubject/r", **NAMED),
    "their record": ref("Condition/c", **NAMED),
    "their record, translated": ref(
        "Condition/c", _display={"extension": [{"url": "t", "valueString": WORD}]}
    ),
    "their record by identifier": {"type": "Condition", "identifier": {"value": "1"}, **NAMED},
}


def extension(mention):
    return [{"url": "http://example.org/x", "valueReference": mention}]


PLACES = {
    "focus": lambda m: {"focus": [m]},
    "note": lambda m: {"note": [{"authorReference": m, "text": "Seen"}]},
    "nested extension": lambda m: {"extension": [{"url": "x", "extension": extension(m)}]},
    "modifier": lambda m: {"modifierExtension": extension(m)},
    "primitive": lambda m: {"_status": {"extension": extension(m)}},
    "assigner": lambda m: {"identifier": [{"value": "1", "assigner": m}]},
    "own subject": lambda m: {"subject": ref("Patient/p", extension=extension(m))},
    "contained": lambda m: {"contained": [observation("c", focus=[m])], "hasMember": [ref("#c")]},
    "undefined": lambda m: {"unheardOf": [[{"deeper": m}]]},
}


@pytest.mark.parametrize(("name", "mention", "place"), spread(MENTIONS, PLACES, names=IDENTIFIED_DOORS))
async def test_an_own_record_mentions_a_stranger(doors, name, mention, place):
    holding(
        doors,
        observation("theirs", **PLACES[place](MENTIONS[mention])),
        observation("twin", **PLACES[place](OURS)),
    )
    first, twin = json.loads(await searched(doors[name]))["records"]
    assert first["id"] == "theirs" and "ownword" in json.dumps(twin)


@pytest.mark.parametrize(
    ("name", "kind"),
    spread(sorted(PATIENT_LINKS.keys() - {"Patient"}), names=[n for n in IDENTIFIED_DOORS if n != "narrow"]),
)
async def test_a_strangers_record_of_any_type(doors, name, kind):
    def of(who):
        subject = who.ref("Patient")
        link = {PATIENT_LINKS[kind].element: [subject] if kind in ("Account", "Contract") else subject}
        return {
            "resourceType": kind,
            "id": who.id(kind),
            "language": who.word,
            "author": OWN.ref("Patient"),
            **link,
        }

    holding(doors, of(STRANGER), of(OWN))
    text = await shown(doors[name], of(STRANGER))
    assert "not_found" in text and "ownword" in text


SUBJECTS = MENTIONS | {
    "none": None,
    "text": "Patient/p",
    "longer id": ref("Patient/p2"),
    "other case": ref("Patient/P"),
    "group": ref("Group/p"),
    "path": ref(f"Patient/p/../{STRANGER.patient}"),
    "query": ref("Patient/p?x"),
    "both": [ref("Patient/p"), ref(Q)],
    "list of texts": {"reference": ["Patient/p", Q]},
    "contained": ref("#p"),
    "own id as identifier": {"type": "Patient", "identifier": {"value": "p"}},
}


@pytest.mark.parametrize(("name", "subject"), spread(SUBJECTS))
async def test_a_subject_that_is_not_quite_the_patient(doors, name, subject):
    rest = {
        "subject": SUBJECTS[subject],
        "performer": [ref("Patient/p")],
        "contained": [{"resourceType": "Patient", "id": "p"}],
    }
    theirs = clinical(STRANGER)[0] | rest
    holding(
        doors, theirs, clinical(OWN)[0] | rest | {"subject": ref(f"{doors.fhir.url}/Patient/p/_history/3")}
    )
    text = await shown(doors[name], theirs)
    assert "not_found" in text and "ownword" in text


def result_of(who, id_="c", **elements):
    return observation(id_, who.patient, valueString=who.word, **elements)


def drug(who, id_="d", **elements):
    return {"resourceType": "Medication", "id": id_, "code": {"text": who.word}, **elements}


def label_for(who):
    return labelled("N" if who == OWN else "R")


def order(who, **elements):
    return record("MedicationRequest", "c", who.patient, medicationReference=ref("#d"), **elements)


def containing(*parts):
    return {"contained": list(parts), "derivedFrom": [ref("#c")]}


NESTINGS = {
    "contained": lambda who: containing(result_of(who)),
    "named in the reference": lambda who: (
        containing(result_of(who)) | {"focus": [ref("#c", display=who.word)]}
    ),
    "labelled": lambda who: containing(result_of(who, meta=label_for(who)) | {"subject": ref("Patient/p")}),
    "relative": lambda who: containing(record("RelatedPerson", "c", who.patient, name=[{"text": who.word}])),
    "drug of a contained order": lambda who: containing(order(who), drug(who)),
    "drug of a labelled order": lambda who: containing(order(OWN, meta=label_for(who)), drug(who)),
    "ingredient of that drug": lambda who: containing(
        drug(who, "i"), order(who), drug(OWN, ingredient=[{"itemReference": ref("#i")}])
    ),
    "specimen of a contained result": lambda who: containing(
        result_of(who, specimen=ref("#s")),
        {"resourceType": "Specimen", "id": "s", "note": [{"text": who.word}]},
    ),
    "provenance of a contained result": lambda who: containing(
        observation("c", who.patient),
        {"resourceType": "Provenance", "id": "v", "target": [ref("#c")], "reason": [{"text": who.word}]},
    ),
}
PERSON = {"resourceType": "Patient", "id": "c", "name": [{"text": WORD}]}
# These have no form that names the patient, so their twin is a plain contained record.
SMUGGLED = {
    "patient": containing(PERSON),
    "patient with the own id": {"contained": [PERSON | {"id": "p"}]},
    "person": containing(PERSON | {"resourceType": "Person"}),
    "group": containing({"resourceType": "Group", "id": "c", "name": WORD}),
    "bundle": containing(bundle(PERSON, id="c")),
    "result of a contained patient": containing(PERSON, result_of(STRANGER, "o") | {"subject": ref("#c")}),
    "contained twice": containing(observation("c", contained=[result_of(STRANGER)])),
    "not a list": {"contained": PERSON},
    "list in a list": {"contained": [[PERSON]]},
    "without a type": containing({"id": "c", "name": WORD}),
    "in an extension": {"extension": [{"url": "x", "valueResource": PERSON}]},
    "narrative": {"text": {"status": "generated", "div": f"<div>{WORD}</div>"}},
    "attachment": {"valueAttachment": {"data": base64.b64encode(WORD.encode()).decode(), "url": Q}},
    "source": {"meta": {"source": f"{ELSEWHERE}/{Q}"}},
    "uri": {"extension": [{"url": "x", "valueUri": Q}]},
    "uri of an operation": {"extension": [{"url": "x", "valueUrl": f"{ELSEWHERE}/{Q}/$everything"}]},
}


@pytest.mark.parametrize(("name", "nesting"), spread(NESTINGS | SMUGGLED))
async def test_an_own_record_holds_a_strangers(doors, name, nesting):
    theirs = observation("o", **SMUGGLED.get(nesting) or NESTINGS[nesting](STRANGER))
    holding(doors, theirs)
    assert "not_found" not in await shown(doors[name], theirs)
    holding(doors, observation("o", **NESTINGS.get(nesting, NESTINGS["contained"])(OWN)))
    assert "ownword" in await searched(doors[name])


def outcome(who):
    issue = {"severity": "warning", "code": who.word, "diagnostics": who.word, "details": {"text": who.word}}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


THEIRS, MINE = result_of(STRANGER, "zzid-1"), result_of(OWN, "mine")
REPLIES = {
    "included": bundle(entry=[{"resource": MINE}, {"resource": THEIRS, "search": {"mode": "include"}}]),
    "of another type": bundle(MINE, *clinical(STRANGER), PERSON),
    "nested bundle": bundle(MINE, bundle(THEIRS, id="b")),
    "without an id": bundle(MINE, THEIRS | {"id": None}),
    "under the same id, first": bundle(THEIRS | {"id": "mine"}, MINE),
    "entry's own parts": bundle(entry=[{"resource": MINE, "fullUrl": Q, "response": {"outcome": THEIRS}}]),
    "bundle's own parts": bundle(MINE, id=WORD, total=STRANGER.number, link=[{"relation": "self", "url": Q}]),
    "warning": bundle(MINE, outcome(STRANGER)),
    "next link to the stranger": bundle(MINE, next_link=f"Observation?patient={Q}"),
    "next link to their chart": bundle(MINE, next_link=f"{Q}/$everything?_count=1"),
    "next link with a join": bundle(MINE, next_link="Observation?patient=p&_revinclude=*"),
    "next link to another type": bundle(MINE, next_link="Patient?_count=9"),
}


@pytest.mark.parametrize(("name", "reply"), spread(REPLIES))
async def test_a_search_result_holds_a_stranger(doors, name, reply):
    doors.fhir.script("Observation", REPLIES[reply])
    assert "ownword" in await searched(doors[name])


FAILURES = {
    **{
        f"status {status}": fhir_response(outcome(STRANGER), status)
        for status in (200, 400, 403, 410, 422, 500)
    },
    "page": web.Response(text=f"<p>{WORD}</p>", content_type="text/html"),
    "broken": web.Response(text=json.dumps(THEIRS)[:-1], content_type="application/fhir+json"),
    "redirect": web.Response(status=302, headers={"Location": f"/fhir/{Q}"}),
    "another record": THEIRS,
    "history": bundle(THEIRS, type="history"),
}


@pytest.mark.parametrize(("name", "failure"), spread(FAILURES))
async def test_a_failure_speaks_of_a_stranger(doors, name, failure):
    holding(doors, MINE)
    assert (await shown(doors[name], MINE)).count("ownword") == 2
    for path in ("Observation", "Observation/mine"):
        doors.fhir.script(path, FAILURES[failure])
    assert (await shown(doors[name], MINE)).count('"error"') == 2


GUARDS = {
    "patient": lambda who: {"securityContext": who.ref("Patient")},
    "record": lambda who: {"securityContext": ref(f"Observation/of-{who.word[0]}")},
    "label": lambda who: {"meta": label_for(who)},
    "elsewhere": lambda who: {"securityContext": ref(("" if who == OWN else f"{ELSEWHERE}/") + "Patient/p")},
}


@pytest.mark.parametrize(("name", "guard", "url"), spread(GUARDS, ["Binary/b", "#b"]))
async def test_an_own_note_points_to_a_strangers_content(doors, name, guard, url):
    door = doors[name]
    for who in (STRANGER, OWN):
        data = base64.b64encode(who.word.encode()).decode()
        binary = {"resourceType": "Binary", "id": "b", "contentType": "text/plain", "data": data} | GUARDS[
            guard
        ](who)
        note = record("DocumentReference", "n", content=[{"attachment": {"url": url}}], contained=[binary])
        holding(doors, binary, note, result_of(who, f"of-{who.word[0]}"))
        assert ("ownword" in await door.call("read_document", {"id": "n"} | door.whose())) == (who == OWN)
