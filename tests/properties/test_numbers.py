"""Any JSON number comes out as the server wrote it."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from tests.harness import observation, quantity
from tests.properties.seeded import seeded

JSON_NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE][+-]?[0-9]{1,6})?", fullmatch=True)
AWKWARD = ["7.0", "1.50", "1E-22", "-0.0", "-0e0", "1e999", "1e-999", str(2**53 + 1), str(-(2**64)), "9" * 80]


def spellings(text):
    records = json.loads(text, parse_float=lambda s: ("number", s), parse_int=lambda s: ("number", s))[
        "records"
    ]
    return [record["valueQuantity"]["value"] for record in records]


@seeded(12)
@given(numbers=st.lists(JSON_NUMBERS.filter(lambda number: number != "-0"), min_size=1, max_size=20))
@example(numbers=AWKWARD)
async def test_numbers_come_out_as_written(agent, fhir, numbers):
    fhir.records = {"Patient/p": fhir.records["Patient/p"]}
    fhir.add(*(observation(f"o{i}", valueQuantity=quantity(number)) for i, number in enumerate(numbers)))
    written = [("number", number) for number in numbers]

    handle = (await agent.search("Observation", format="fhir"))["handle"]
    assert spellings(agent.text) == written
    await agent.call("fhir_result", handle=handle, action="project", format="fhir", fields=["value"])
    assert spellings(agent.text) == written
    await agent.read("Observation", "o0")
    assert spellings(agent.text) == written[:1]
    cells = await agent.search("Observation", fields=["value.value"])
    assert [row[1] for row in cells["rows"]] == numbers

    for number, row in zip(numbers, (await agent.search("Observation"))["rows"], strict=True):
        digits = number.lower().partition("e")[0].replace(".", "").lstrip("-0")
        is_noise = "." in number and len(digits) > 10
        assert row[4] == f"{number} %" or (is_noise and row[4].startswith("≈"))


async def test_a_bare_minus_zero_loses_its_sign(agent, fhir):
    """The one exception, which docs/tools.md states."""
    fhir.add(observation("o", valueQuantity=quantity("-0")))
    await agent.read("Observation", "o")
    assert spellings(agent.text) == [("number", "0")]
