import pytest

from tests.harness import StubServer, bundle, ids, observation, reasons

TOKEN = "ct=a%2Bb%3A%3D%7e%2f" + "x" * 3000


async def follow(agent, fhir: StubServer, link):
    second = bundle(observation("b"))
    fhir.script("Observation", bundle(observation("a"), next_link=link.format(base=fhir.url)), second)
    fhir.script("", second)
    fhir.script("Observation/", second)
    return await agent.search("Observation")


@pytest.mark.parametrize(
    ("link", "sent"),
    [
        ("{base}?_getpages=1&_getpagesoffset=20&_count=20&_bundletype=searchset", None),
        ("{base}/Observation?patient=p&-pageContext=1&-pageDirection=NEXT", None),
        ("{base}/Observation/?patient=Patient%2Fp&_page_token=1", None),
        ("{base}/Observation?" + TOKEN, None),
        ("Observation?page=2", "Observation?page=2"),
        ("/fhir/Observation?page=2", "Observation?page=2"),
        ("/Observation?page=2", "Observation?page=2"),
        ("https://HAPI.internal:443/r4/Observation?page=2", "Observation?page=2"),
    ],
)
async def test_own_link_is_followed_byte_for_byte(start, fhir, link, sent):
    result = await follow(await start(fhir_aliases=("https://hapi.internal/r4",)), fhir, link)

    assert (ids(result), reasons(result)) == (["a", "b"], [])
    assert fhir.requests[1] == (sent or link.removeprefix("{base}").lstrip("/"))


@pytest.mark.parametrize(
    "link",
    [
        "https://hapi.internal/r4/Observation?page=2",
        "{base}2/Observation?page=2",
        "{base}/../admin?page=2",
        "{base}/Condition?patient=p",
        "{base}/Observation?patient=q",
        "{base}/Observation?patient=p&_include=Observation:performer",
        "{base}/Observation?patient=p&status=final",
        "http://[broken",
    ],
)
async def test_other_link_is_never_called(agent, fhir, link):
    result = await follow(agent, fhir, link)

    assert (ids(result), reasons(result)) == (["a"], ["link_refused"])
    assert "cursor" not in result
    assert fhir.requests[1:] == ["Patient/p"]


async def test_looping_links_end(agent, fhir):
    fhir.script("Observation", bundle(observation("a"), next_link="Observation?page=2"))
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["a"], ["link_loop"])


async def test_one_session_link_may_serve_every_page(agent, fhir):
    pages = [bundle(observation(id_), next_link="Observation?sessionID=1") for id_ in "ab"]
    fhir.script("Observation", *pages, bundle(observation("c")))
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["a", "b", "c"], [])
