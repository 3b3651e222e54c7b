import json

import pytest

from tests.harness import code_of, ids, loinc, observation


@pytest.mark.parametrize(
    "arguments",
    [
        {"params": ["code=1", "status=final"]},
        {"params": '["code=1", "status=final"]'},
        {"params": {"code": 1, "status": ["final", "final,amended"]}},
        {"params": '{"code": "1"}'},
        {"params": "code=1&status=final"},
        {"params": [" code = 1 ", "_count=20"]},
        {"params": "code=1", "page_size": "20", "max_bytes": "8192", "fields": None, "format": "FHIR"},
        {"params": "code=1", "resource_type": "observation", "fields": "code, value[x]", "max_bytes": None},
    ],
)
async def test_arguments_as_hosts_send_them(agent, fhir, arguments):
    fhir.add(observation("a", code=loinc("1")), observation("b"))
    assert ids(await agent.call("fhir_search", **{"resource_type": "Observation", **arguments})) == ["a"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"resource_type": None}, "resource_type"),
        ({"resource_type": "Observation?code=1"}, "type"),
        ({"param": ["code=1"]}, "'params'"),
        ({"params": "[broken"}, "params"),
        ({"params": [["code=1"]]}, "params"),
        ({"params": {"code": None}}, "code"),
        ({"params": ["code=1"] * 101}, "params"),
        ({"params": ["code=" + "x" * 9000]}, "params"),
        ({"params": ["é" * 7000 + "=1"]}, "é"),
        ({"page_size": 201}, "page_size"),
        ({"format": "xml"}, "compact"),
        ({"fields": ["valeu"]}, "'value'"),
        ({"fields": ["a b"]}, "a b"),
        ({"max_bytes": 100}, "4096"),
        ({"max_bytes": "lots"}, "max_bytes"),
    ],
)
async def test_bad_argument_is_named(agent, fhir, arguments, named):
    result = await agent.call("fhir_search", **{"resource_type": "Observation", **arguments})
    assert named in result["error"]["message"] + result["error"]["fix"]
    assert fhir.requests == []


async def test_unknown_tool_is_audited_without_its_name(agent):
    assert code_of(await agent.call("fhir_write MARKER")) == "unknown_tool"
    assert agent.audit()[0]["tool"] == "unknown"


async def test_listing_is_flat_and_read_only(agent):
    for tool in (await agent.client.list_tools()).tools:
        assert tool.annotations.read_only_hint
        assert tool.output_schema["type"] == "object"
        assert not any(word in json.dumps(tool.input_schema) for word in ("$ref", "anyOf", "oneOf", "allOf"))
