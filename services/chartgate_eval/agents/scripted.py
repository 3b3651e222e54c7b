"""The scripted agent: each template's fixed plan, carried out with whatever the arm offers."""

from typing import NamedTuple

from chartgate_eval.agents.fhir_plan import FhirPlan, pasted_plan
from chartgate_eval.agents.gateway_plan import GatewayPlan
from chartgate_eval.arms.session import Json, Session
from chartgate_eval.truth.lookups import Lookups, Unanswerable
from chartgate_eval.truth.questions import Question
from chartgate_eval.truth.templates import TEMPLATES


class Said(NamedTuple):
    text: str
    error: str = ""
    cited: frozenset[str] = frozenset()
    transcript: tuple[Json, ...] = ()
    tokens: int = 0


async def scripted(arm: str, question: Question, session: Session) -> Said:
    plan: Lookups
    if arm.startswith("chartgate"):
        plan = GatewayPlan(session)
    elif session.pasted:
        plan = pasted_plan(session)
    else:
        plan = FhirPlan(session, question.patient, trimmed=arm != "wso2-whole")
    try:
        answer = await TEMPLATES[question.template].solve(plan, question.blanks)
    except Unanswerable as cause:
        return Said("I cannot tell.", error=f"No answer: {cause}.")
    final = "; ".join(answer) if isinstance(answer, list) else answer or "none on file"
    return Said(f"ANSWER: {final}", cited=frozenset(plan.sources))
