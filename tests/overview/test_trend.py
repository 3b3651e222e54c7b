import random
from datetime import date, timedelta

from tests.harness import code_of, ids, observation, quantity, reasons
from tests.overview.charts import lab, notes, pressure, table

TREND = "get_observation_trend"


def figures(series):
    landmarks = [series[name]["value"] for name in ("first", "last", "min", "max")]
    return [series["count"], *landmarks, series.get("change"), series["mean"]]


async def test_no_nonsense_mean(agent, fhir):
    fhir.add(
        lab("a", "2021", "7.0"),
        lab("b", "2022", "53", "mmol/mol"),
        lab("c", "2023", "4", comparator="<"),
        lab("d", "2024", "70", status="entered-in-error"),
        lab("e", "2025", "6.50"),
    )

    result = await agent.call(TREND, text="a1c")

    percent, molar = result["series"]
    assert figures(percent) == [3, "7.0 %", "6.50 %", "6.50 %", "7.0 %", "-0.50 %", "6.75 %"]
    assert figures(molar) == [1, *["53 mmol/mol"] * 4, None, "53 mmol/mol"]
    assert [row["value"] for row in table(result)] == ["7.0 %", "<4 %", "6.50 %", "53 mmol/mol"]
    assert all(said in notes(result) for said in ("own series", "with < or > (1)", "1 entered-in-error"))
    assert "change" not in (await agent.call(TREND, text="a1c", until="2023"))["series"][0]


async def test_trend_covers_every_page(agent, fhir):
    fhir.page_size = 15
    years = random.Random(1).sample(range(1980, 2025), 45)
    fhir.add(*(lab(f"o{year}", str(year), str(year - 1900)) for year in years))

    result = await agent.call(TREND, code="4548-4")

    assert [row["time"] for row in table(result)] == [str(year) for year in range(1980, 2025)]
    assert figures(result["series"][0]) == [45, "80 %", "124 %", "80 %", "124 %", "+44 %", "102 %"]
    assert reasons(result) == []
    assert len(agent.audit()[-1]["released"]["Observation"]) == 45
    assert len(ids(await agent.call("fhir_result", handle=result["handle"]))) == 45


async def test_order_is_by_instant_and_undated_values_are_no_end(agent, fhir):
    fhir.add(
        lab(
            "later", "2024-03-15T23:00:00-05:00", "2", status="preliminary", interpretation=[{"text": "High"}]
        ),
        lab("earlier", "2024-03-16T01:00:00Z", "1"),
        lab("undated", None, "9"),
        observation("words", valueString="haemolysed"),
    )

    result = await agent.call(TREND, text="a1c")

    assert [result["series"][0][name]["id"] for name in ("first", "last", "max")] == [
        "earlier",
        "later",
        "undated",
    ]
    assert [row["note"] for row in table(result)] == [None, "preliminary, High", None]
    assert "Undated values (1)" in notes(result)
    assert "without a number: 1" in notes(result)


async def test_components_have_their_own_series(agent, fhir):
    fhir.add(pressure("a", "2023", "140", "90"), pressure("b", "2024", "120", "85"))

    for text, changes in (("systolic", ["-20 mmHg"]), ("BP", ["-20 mmHg", "-5 mmHg"])):
        assert [series["change"] for series in (await agent.call(TREND, text=text))["series"]] == changes


async def test_the_latest_reference_range_is_given_and_a_change_in_it_is_marked(agent, fhir):
    for year, high in (("2024", "5.6"), ("2020", "6.0")):
        fhir.add(lab(year, year, "7", referenceRange=[{"high": quantity(high)}]))

    (series,) = (await agent.call(TREND, text="a1c"))["series"]

    assert series["range"] == {"high": "5.6", "text": "<=5.6 %", "varies": True}


async def test_only_a_series_too_long_for_the_budget_is_bucketed(agent, fhir):
    values = random.Random(2).choices(range(50, 90), k=600)
    values[211], values[433] = 3, 170
    days = [str(date(2020, 1, 1) + timedelta(i)) for i in range(600)]
    fhir.add(*(lab(f"o{i}", days[i], str(value)) for i, value in enumerate(values)))
    fhir.add(*(lab(f"m{i}", days[i], "53", "mmol/mol") for i in range(6)))

    whole = await agent.call(TREND, text="a1c", max_bytes=100_000)
    small = await agent.call(TREND, text="a1c", max_bytes=8192)

    assert (len(whole["rows"]), reasons(whole), reasons(small)) == (606, [], ["bucketed"])
    assert small["series"] == whole["series"]
    shown = [row["time"] for row in table(small) if row["series"] == "1"]
    assert shown == sorted(shown)
    assert {days[0], days[211], days[433], days[-1]} <= set(shown)
    assert (len(shown) > 20, len(small["rows"]) - len(shown)) == (True, 6)


async def test_a_trend_needs_a_test_and_suggests_near_ones(agent, fhir):
    fhir.add(pressure("a", "2023", "140", "90"))

    assert code_of(await agent.call(TREND)) == "invalid_argument"
    assert "8480-6 Systolic" in notes(await agent.call(TREND, text="sistolic"))
