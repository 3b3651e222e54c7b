import json

import pytest
from aiohttp import web
from click.testing import CliRunner

from chartgate.cli import main
from chartgate.errors import SetupError
from chartgate.listening import listening
from chartgate_eval.agents import gateway_plan
from chartgate_eval.evaluation import Options, evaluate
from chartgate_eval.report.files import write_blind
from chartgate_eval.report.page import page

MARKUP = "<script>alert(1)</script>"


def test_command_in_both_eras_and_two_baselines(small_cohort, tmp_path):
    arms = [f"--arm={name}" for name in ("chartgate", "chartgate-legacy", "bundle", "rest")]
    result = CliRunner().invoke(
        main, ["eval", f"--data={small_cohort}", "--limit=5", f"--out={tmp_path}", *arms]
    )

    assert result.exit_code == 0, result.output
    assert result.stdout.count("5/5 correct, 0 invented") == 4
    report = json.loads((tmp_path / "report.json").read_text())
    assert [arm["protocol"] for arm in report["arms"]] == ["2026-07-28", "2025-11-25", "", ""]
    assert [len(trail["assertions"]) for trail in report["trails"][:10]] == [6] * 10


async def test_site_policy_decides_what_can_be_answered(small_cohort, tmp_path, site):
    rules = site(
        'deny_query contains "closed" if not input.query.type in {"Patient", "Encounter", "CapabilityStatement"}'
    )
    report = await evaluate(
        Options(out=tmp_path / "out", data=small_cohort, limit=4, policy_dir=tmp_path / rules)
    )

    allowed = [set(question.types) <= {"Patient", "Encounter"} for question in report.questions]
    assert [trail.correct for trail in report.trails] == allowed
    assert not report.succeeded


async def test_wrong_source_id_fails_the_run(small_cohort, tmp_path, monkeypatch):
    rows_of = gateway_plan.rows_of
    monkeypatch.setattr(
        gateway_plan, "rows_of", lambda result: [row | {"id": "x"} for row in rows_of(result)]
    )
    report = await evaluate(Options(out=tmp_path, data=small_cohort, limit=1))

    assert (report.arms[0].correct, report.arms[0].failed_assertions) == (1, ["source ids (question 1)"])
    assert not report.succeeded


class Endpoint:
    """Both APIs. It asks for the patient's summary, then answers with an invention."""

    def __init__(self):
        self.requests = []
        self.fails_from, self.failure = 99, "Invalid key"

    async def handle(self, request):
        body = await request.json()
        self.requests.append(body)
        if len(self.requests) >= self.fails_from:
            return web.json_response({"error": {"message": self.failure}}, status=400)
        first = sum(message["role"] != "system" for message in body["messages"]) == 1
        text, tool = f"{MARKUP} They take tamoxifen.\nANSWER: 1901-02-03", "get_patient_summary"
        if request.path.endswith("/messages"):
            block = (
                {"type": "tool_use", "id": "c1", "name": tool, "input": {}}
                if first
                else {"type": "text", "text": text}
            )
            return web.json_response({"content": [block], "usage": {"input_tokens": 2, "output_tokens": 1}})
        call = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        message = {"role": "assistant"} | ({"tool_calls": [call]} if first else {"content": text})
        return web.json_response({"choices": [{"message": message}], "usage": {"total_tokens": 3}})


@pytest.fixture(params=["anthropic", "openai"])
async def model(request, small_cohort, tmp_path, monkeypatch):
    pytest.importorskip(request.param)
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", "mock")
    endpoint, app = Endpoint(), web.Application(client_max_size=2**24)
    app.router.add_post("/{path:.*}", endpoint.handle)
    async with listening(app, grace_s=0.01) as url:
        usual = {
            "out": tmp_path,
            "data": small_cohort,
            "agent": f"{request.param}:mock",
            "base_url": url,
            "limit": 2,
        }
        yield endpoint, lambda **changes: evaluate(Options(**usual | changes))


async def test_model_loop_is_resumed_scored_and_exported(model, tmp_path):
    endpoint, run = model
    endpoint.fails_from = 3
    with pytest.raises(SetupError, match="Invalid key"):
        await run()
    endpoint.fails_from = 99
    report = await run()

    assert len(endpoint.requests) == 5
    assert "get_patient_summary" in json.dumps(endpoint.requests[0]["tools"])
    trail = report.trails[0]
    assert json.dumps(trail.calls[0].text) in json.dumps(endpoint.requests[1]["messages"][-1])
    assert (trail.correct, trail.tokens, len(trail.transcript)) == (False, 6, 5)
    assert {"1901-02-03", "tamoxifen"} <= {each.said for each in trail.invented}
    assert "&lt;script&gt;" in page(report) and "<script" not in page(report)
    sheet = write_blind(report, tmp_path).read_text()
    assert "tamoxifen" in sheet and "chartgate" not in sheet and "mock" not in sheet
    with pytest.raises(SetupError, match="differs in: seed"):
        await run(seed=2)


async def test_overflow_counts_against_the_arm(model):
    endpoint, run = model
    endpoint.fails_from, endpoint.failure = 1, "prompt is too long"
    (trail,) = (await run(arms=["bundle"], limit=1)).trails

    assert (trail.correct, trail.error) == (False, "The conversation did not fit the model's context.")
    assert "birthDate" in endpoint.requests[0]["messages"][-1]["content"]
