"""Decisions from a bundle that is not in force yet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import orjson

from chartgate.errors import SetupError, did_you_mean
from chartgate.fhir.exact_json import Json
from chartgate.policy import probes
from chartgate.policy.bundle import Bundle
from chartgate.policy.client import reason_code
from chartgate.policy.facts import (
    BadRule,
    CallDecision,
    Needs,
    QueryDecision,
    RecordDecision,
    RecordFacts,
    Values,
    param_facts,
)
from chartgate.policy.rego import complaint, run_opa

T = TypeVar("T")
# A gate, and the input for its decision.
Question = tuple[str, Json]

_EACH = "[[d | d := data.chartgate[gate].decision with input as facts] | some [gate, facts] in input]"
_TOOLS = "[name | some name, _ in data.chartgate.config.tool_scopes]"
UNSCOPED_TOOLS = ("fhir_capabilities", "fhir_page", "fhir_result")
_MALFORMED = {
    "query": "The policy gives no well-formed query decision for an ordinary call. deny_query holds reasons, as strings.",
    "record": "The policy gives no well-formed record decision for an ordinary call. "
    'deny_record holds {"index": position, "reason": name}.',
    "call": "The policy's hide_tool, flag, deidentify or remove_element is not well-formed.",
    "facts": "The policy's wanted_elements is not well-formed.",
}
_NO_NEEDS = Needs()
_LABORATORY = "http://terminology.hl7.org/CodeSystem/observation-category|laboratory"
_CODES = {
    "Patient": (),
    "Observation": ("http://loinc.org|4548-4", _LABORATORY),
    "Condition": ("http://snomed.info/sct|44054006",),
}


def evaluate(bundle: Bundle, opa: Path, query: str, given: object, *options: str) -> Json:
    done = run_opa(
        opa,
        *("eval", "--bundle=bundle.tar.gz", "--input=input.json", "--strict-builtin-errors", "--timeout=20s"),
        *(*options, query),
        files={"bundle.tar.gz": bundle.archive(), "input.json": orjson.dumps(given)},
    )
    output: Json = orjson.loads(done.stdout or "{}")
    if done.returncode:
        errors = "\n".join(map(_error_line, output.get("errors", ())))
        raise complaint("The policy fails when it is evaluated", errors or done.stderr)
    return output


def value_of(bundle: Bundle, opa: Path, query: str, given: object) -> Any:
    return evaluate(bundle, opa, query, given)["result"][0]["expressions"][0]["value"]


def decide(bundle: Bundle, opa: Path, questions: Sequence[Question]) -> list[list[bool] | None]:
    """Whether each query or record is allowed. None stands for a decision that the gateway would not accept."""
    answers = value_of(bundle, opa, _EACH, questions)
    return [_allowed(*question, answer) for question, answer in zip(questions, answers, strict=True)]


def needs_of(bundle: Bundle, opa: Path) -> Needs:
    (answer,) = value_of(bundle, opa, _EACH, [("facts", {})])
    return _optional("facts", answer, Needs)


def try_out(bundle: Bundle, opa: Path, needs: Needs) -> None:
    """The gateway's probes must be refused. An ordinary call may be too, but it must get an answer."""
    call = probes.probe_call()
    strangers: list[Question] = [
        ("query", {**call, "query": probes.STRANGERS_SEARCH}),
        ("record", {**call, "records": probes.STRANGERS_RECORDS}),
    ]
    questions = list(strangers)
    for facts in (call, as_clinician(call)):
        questions += [("call", {**facts, "tools": []}), *ordinary_questions(facts, needs)]
    answers, tools = value_of(bundle, opa, f"[{_EACH}, {_TOOLS}]", questions)
    for question, answer in zip(questions, answers, strict=True):
        gate = question[0]
        if gate == "call":
            _check_terms(_optional(gate, answer, CallDecision), tools)
        elif (allowed := _allowed(*question, answer)) is None:
            raise SetupError(_MALFORMED[gate])
        elif any(allowed) and question in strangers:
            raise SetupError("The policy does not refuse another patient's records.")


def ordinary_questions(call: Json, needs: Needs = _NO_NEEDS) -> list[Question]:
    own = f"Patient/{call['patient']}"
    bound = param_facts(
        "patient", "", [call["patient"]], [own], sent=True, kind="reference", elements=["subject"]
    )
    records = []
    for kind, codes in _CODES.items():
        elements = Values({named.element: [] for named in needs.elements if named.type in (kind, "*")})
        facts = RecordFacts(
            kind, own, categories=codes[1:], status="final", codes=codes, elements=elements or None
        )
        records.append(facts._asdict())
    return [
        ("query", {**call, "query": {**probes.STRANGERS_SEARCH, "params": [bound]}}),
        ("record", {**call, "records": records}),
    ]


def as_clinician(call: Json) -> Json:
    caller = {"access": "clinician", "patient": None, "scopes": ["user/*.rs"]}
    return {**call, "caller": call["caller"] | caller}


def _optional(gate: str, answer: list[Json], shape: type[T]) -> T:
    """A decision that a replaced bundle need not have."""
    try:
        return msgspec.convert(answer[0] if answer else {}, shape)
    except (BadRule, msgspec.ValidationError) as error:
        raise complaint(_MALFORMED[gate].removesuffix("."), str(error)) from None


def _check_terms(terms: CallDecision, tools: list[str]) -> None:
    if tools and (unknown := terms.hidden_tools - {*tools, *UNSCOPED_TOOLS}):
        name = min(unknown)
        raise SetupError(
            f"hide_tool names something that is not a tool. {did_you_mean(name, tools)}\n\t{name}"
        )
    if any(reason_code(flag) != flag for flag in terms.flags):
        raise SetupError("A flag must be a plain name, such as emergency_access.")


def _allowed(gate: str, facts: Json, answer: list[Json]) -> list[bool] | None:
    try:
        if gate == "query":
            return [msgspec.convert(answer[0], QueryDecision).allow]
        verdicts = msgspec.convert(answer[0], RecordDecision).verdicts
    except (IndexError, msgspec.ValidationError):
        return None
    return [verdict.allow for verdict in verdicts] if len(verdicts) == len(facts["records"]) else None


def _error_line(error: Json) -> str:
    place = "{file}:{row}: ".format_map(error["location"]).lstrip("/") if "location" in error else ""
    # The message of a failed built-in repeats its arguments.
    return f"{place}{error.get('code', 'error')}\n\t{' '.join(error['message'].split())}"
