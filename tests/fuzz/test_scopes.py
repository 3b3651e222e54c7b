"""SMART scopes are parsed in Rego, so real OPA is given damaged ones and compared with a plain reading."""

import aiohttp
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chartgate.chart.query import Query
from chartgate.fhir.references import ServerBase
from chartgate.fhir.search import Param
from chartgate.policy.probes import probe_call
from tests.properties.seeded import seeded

WHOLE = st.builds(
    "{}/{}.{}{}".format,
    st.sampled_from(["patient", "patient", "user", "system", "Patient", "launch"]),
    st.sampled_from(["Observation", "Observation", "*", "Condition", "observation"]),
    st.sampled_from(["rs", "s", "r", "cruds", "cud", "sr", "", "read", "write", "*"]),
    st.sampled_from(["", "", "?", "?category=laboratory", "?category=a|b,c&status=final", "?code:in=%7C"]),
)
DAMAGED = st.builds(
    lambda scope, place, dropped, added: scope[:place] + added + scope[place + dropped :],
    WHOLE,
    st.integers(0, 50),
    st.integers(0, 2),
    st.text("/.*?&=%|,\\ \n\x00rsé", max_size=3),
)


def grants_every_observation(scope):
    level, _, rest = scope.partition("/")
    kind, _, letters = rest.partition(".")
    searches = letters in ("read", "*") or (
        "s" in letters and letters == "".join(c for c in "cruds" if c in letters)
    )
    return level in ("patient", "user", "system") and kind in ("Observation", "*") and searches


@pytest.fixture
async def session(opa):
    async with aiohttp.ClientSession(opa.url, headers={"Authorization": f"Bearer {opa.token}"}) as opened:
        yield opened


@seeded(80)
@given(scopes=st.lists(WHOLE | DAMAGED, min_size=1, max_size=3))
@example(scopes=["patient/Observation.rs"])
@example(scopes=["patient/Observation.rs\n", "patient/Observation.rs?", "patient/Observation.rs?category=%"])
@example(scopes=["patient/Observation.rs?category=%zz", "patient/*.read"])
async def test_only_a_whole_scope_opens_a_whole_type(session, scopes):
    call = probe_call()
    caller = call["caller"] | {"scopes": scopes}
    query = Query("search", "Observation", sent=(Param("patient", "", caller["patient"]),)).facts(
        ServerBase()
    )
    facts = {"input": call | {"caller": caller, "query": query}}
    async with session.post(
        "/v1/data/chartgate/query/decision?strict-builtin-errors=true", json=facts
    ) as reply:
        assert reply.status == 200
        decision = (await reply.json())["result"]
    assert decision["allow"] == any(map(grants_every_observation, scopes))
    assert decision["allow"] or decision["reason"] == "insufficient_scope"
