import random

import pytest

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Number, dumps
from chartgate_sandbox.files import read_resources
from chartgate_sandbox.seed import UNRESOLVED_URL, seed
from chartgate_sandbox.seed_client import Credentials
from chartgate_sandbox.seed_order import in_rounds
from tests.real_data import FHIR_DATA, needs_real_data


def record(key, **elements):
    resource_type, source_id = key.split("/")
    return {"resourceType": resource_type, "id": source_id, **elements}


def to(key):
    return {"reference": key}


def chart(value="1.50"):
    """In the worst order, and with a cycle."""
    return [
        record("Observation/o", encounter=to("Encounter/e"), valueQuantity={"value": Number(value)}),
        record("Condition/c", subject=to("Patient/p"), encounter=to("Encounter/e")),
        record("Encounter/e", subject=to("Patient/p"), diagnosis=[{"condition": to("Condition/c")}]),
        record("Patient/p"),
    ]


def assert_chart_is_whole(server, seeded):
    at = seeded.locations
    assert sorted(server.stored) == sorted(at.values())
    assert server.stored[at["Observation/o"]]["encounter"] == to(at["Encounter/e"])
    assert server.stored[at["Condition/c"]]["encounter"] == to(at["Encounter/e"])
    assert server.stored[at["Encounter/e"]]["diagnosis"] == [{"condition": to(at["Condition/c"])}]
    assert server.stored[at["Encounter/e"]]["subject"] == to(at["Patient/p"])


def test_cycle_arrives_whole_and_the_source_is_untouched(server):
    source = chart()

    assert_chart_is_whole(server, seed(source, server.url))
    assert source == chart()


def test_hapi_gets_ids_and_numbers_as_written(hapi):
    assert seed(chart(), hapi.url).patients == {"p": "p"}
    assert sorted(hapi.stored.values(), key=dumps) == sorted(chart(), key=dumps)
    assert b'"value":1.50' in dumps(hapi.stored["Observation/o"])


def test_numeric_id_does_not_overwrite_a_record_that_hapi_numbered(hapi):
    stranger = hapi.create(record("Patient/1", gender="male"))

    at = seed([record("Patient/1"), record("Flag/f", subject=to("Patient/1"))], hapi.url).locations

    assert hapi.stored["Patient/1"] == stranger
    assert hapi.stored["Flag/f"]["subject"] == to(at["Patient/1"]) != to("Patient/1")


@pytest.mark.parametrize("page_size", [1, 1000])
def test_second_run_writes_nothing(server, page_size):
    server.page_size = page_size
    source = [*chart(), record("Patient/q"), record("Patient/7")]
    first, writes = seed(source, server.url), server.writes

    second = seed(source, server.url)

    assert (first.written, second.written, server.writes) == (6, 0, writes)
    assert second.locations == first.locations


def test_edited_record_is_updated_in_place(server):
    seed(chart(), server.url)

    seeded = seed(chart(value="2.5"), server.url)

    assert seeded.written == 1
    assert [found["valueQuantity"] for found in server.of_type("Observation")] == [{"value": "2.5"}]


@pytest.mark.parametrize("bundles_before_the_break", range(5))
def test_run_goes_on_after_an_answer_is_lost(server, bundles_before_the_break):
    server.after_bundle = iter([None] * bundles_before_the_break + [(504, {})]).__next__
    with pytest.raises(SetupError, match="Run the same command again"):
        seed(chart(), server.url)
    server.after_bundle = lambda: None

    assert_chart_is_whole(server, seed(chart(), server.url))


@pytest.mark.parametrize("target", ["Specimen/gone", "urn:uuid:gone", "Specimen?identifier=gone"])
def test_dangling_reference_is_kept_as_text(server, target):
    seeded = seed([record("Observation/o", specimen=to(target) | {"display": "Blood"})], server.url)

    assert seeded.unresolved == [target]
    assert [found["specimen"] for found in server.stored.values()] == [
        {"display": "Blood", "extension": [{"url": UNRESOLVED_URL, "valueString": target}]}
    ]


def test_reference_to_an_earlier_load_is_resolved(server):
    patient = seed([record("Patient/p")], server.url).locations["Patient/p"]

    assert seed([record("Flag/f", subject=to("Patient/p"))], server.url).unresolved == []
    assert server.of_type("Flag")[0]["subject"] == to(patient)


def test_contained_references_and_plain_uris_stay(hapi):
    shot = record("Immunization/i", location=to("#room"), education=[{"reference": "urn:oid:1.2.3"}])

    seed([shot], hapi.url)

    assert hapi.stored == {"Immunization/i": shot}


@pytest.mark.parametrize(("status", "cause"), [("invalid", "Unknown status"), ("unparsable", "parse")])
def test_refusal_names_the_record_and_the_cause(server, status, cause):
    source = [record(f"Flag/f{n}", status=status if n == 5 else "active") for n in range(9)]

    with pytest.raises(SetupError, match=f"Flag/f5: .*{cause}"):
        seed(source, server.url)


def test_bundles_shrink_to_what_the_server_takes(server):
    server.most_entries = 3

    seed([record(f"Patient/p{n}") for n in range(20)], server.url)

    assert len(server.stored) == server.writes == 20


def test_throttled_entries_are_sent_again_when_the_quota_returns(medplum, clock):
    def refill(seconds):
        clock.pauses.append(seconds)
        medplum.quota = 2

    medplum.quota, clock.sleep = 2, refill

    seed([record(f"Patient/p{n}") for n in range(5)], medplum.url)

    assert len(medplum.stored) == medplum.writes == 5
    assert clock.pauses == [45, 45]


@pytest.mark.parametrize("header", [{"RateLimit": '"fhirInteractions";r=0;t=7'}, {"Retry-After": "7"}])
def test_throttled_request_waits_as_asked(medplum, clock, header):
    medplum.canned = [(429, {}, header)]

    assert seed(chart(), medplum.url).written == 4
    assert clock.pauses == [7]


def test_quota_that_never_returns_is_an_error(medplum, clock):
    medplum.quota = 0

    with pytest.raises(SetupError, match="Raise its quota"):
        seed(chart(), medplum.url)


def test_starting_server_is_awaited_only_when_asked(hapi, clock):
    hapi.canned = [(503, {})] * 3

    with pytest.raises(SetupError, match="--wait"):
        seed(chart(), hapi.url)
    assert seed(chart(), hapi.url, wait_s=60).written == 4


def test_expired_token_is_replaced(medplum):
    medplum.clients["id"] = "secret"
    medplum.after_bundle = medplum.tokens.clear

    seeded = seed(chart(), medplum.url, credentials=Credentials(medplum.token_url, "id", "secret"))

    assert_chart_is_whole(medplum, seeded)


def test_redirect_is_not_followed(hapi, medplum):
    hapi.canned = [(307, {}, {"Location": f"{medplum.url}/metadata"})]

    with pytest.raises(SetupError, match="HTTP 307"):
        seed(chart(), hapi.url)


def test_targets_come_first_in_a_chain_of_any_length():
    keys = [str(n) for n in range(5000)]
    links = [(key, [str(int(key) - 1)]) for key in keys]
    random.Random(1).shuffle(links)

    assert in_rounds(dict(links)) == [[key] for key in keys]


@needs_real_data
def test_synthea_arrives_as_written(hapi):
    source = list(read_resources(FHIR_DATA / "synthea-2024" / "children"))

    assert seed(source, hapi.url).unresolved == []
    assert hapi.stored == {f"{found['resourceType']}/{found['id']}": found for found in source}
