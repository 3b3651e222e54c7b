from tests.harness import code_of


async def table(agent, **arguments):
    result = await agent.call("fhir_capabilities", **arguments)
    return {row[0]: row[1] for row in result["rows"]}


async def test_topics_touch_no_clinical_data(agent, fhir):
    assert (await table(agent))["patient"] == "p"
    assert (await table(agent, topic="server"))["fhir_version"] == "4.0.1"
    assert (await table(agent, topic="resource"))["Medication"] == "read with via"
    assert (await table(agent, topic="schema", resource_type="Observation"))["valueQuantity"] == "Quantity"
    assert (await table(agent, resource_type="Observation"))["date"] == "date"
    assert (await table(agent, topic="support"))["_sort"] == "yes"
    assert code_of(await agent.call("fhir_capabilities", topic="schema")) == "invalid_argument"
    assert fhir.requests == ["metadata"]


async def test_tables_page(agent):
    pages = [await agent.call("fhir_capabilities", topic="resource", max_bytes=4096)]
    while "cursor" in pages[-1]:
        pages.append(await agent.call("fhir_capabilities", cursor=pages[-1]["cursor"], max_bytes=4096))

    assert len(pages) > 1
    assert [row[0] for page in pages for row in page["rows"]] == list(await table(agent, topic="resource"))


async def test_types_follow_the_site_policy(start, site):
    agent = await start(
        policy_dir=site('deny_query contains "no_encounters" if input.query.type == "Encounter"')
    )
    types = await table(agent, topic="resource")
    assert "Condition" in types
    assert "Encounter" not in types
