"""The fuzzer's starting inputs and what it has found, as ordinary tests."""

import pytest

from tests.fuzz.targets import TARGETS, links
from tests.harness import bundle, ids, observation

FINDINGS = [
    (links, "/.?\x00"),
    (links, "https://fhir.example/r4/../admin?x=1"),
    (links, "Observation/%2e%2e/%2E%2E/admin?x=1"),
]
STARTS = [(target, text) for target, texts in TARGETS.items() for text in texts]


@pytest.mark.parametrize(("target", "text"), FINDINGS + STARTS)
def test_parser_keeps_its_promises(target, text):
    target(text)


@pytest.mark.parametrize(
    ("link", "state"),
    [("?page=2", "partial"), ({"next": "?page=2"}, "partial"), ([{"relation": "self"}], "complete")],
)
async def test_page_with_unreadable_links_is_not_taken_for_the_last(agent, fhir, link, state):
    fhir.script("Observation", bundle(observation("o"), link=link))
    found = await agent.search("Observation")
    assert (ids(found), found["coverage"]["state"]) == (["o"], state)
