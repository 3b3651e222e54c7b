"""A prompt names no tool that its caller does not have."""

import pytest

from chartgate.identity.grant import Grant
from chartgate.server import prompts
from chartgate.tools.catalog import TOOLS
from tests.isolation.test_reaching import PROMPTS

GRANT = Grant(caller="ann", access="patient", patient="p", scopes=())


def all_prompts(tools):
    names = [prompt.name for prompt in prompts.listed(GRANT, tools).prompts]
    return {name: prompts.get(name, PROMPTS[name], GRANT, tools).messages[0].content.text for name in names}


@pytest.mark.parametrize("tool", [tool for tool in TOOLS if tool in str(all_prompts(TOOLS))])
def test_a_prompt_goes_or_does_without_the_tool(tool):
    left = all_prompts(TOOLS.keys() - {tool})
    assert len(left) >= len(PROMPTS) - 1 and tool not in str(left)


async def test_policy_hides_a_tool_from_the_prompts(doors):
    assert "read_document" in await doors["company"].prompt("visit_summary", {})
    async with doors.company(hidden=["read_document", "get_medications"]) as client:
        listed, visit = await client.list_prompts(), await client.get_prompt("visit_summary")
    assert [prompt.name for prompt in listed.prompts] == ["visit_summary", "lab_trend"]
    assert "read_document" not in str(visit)
