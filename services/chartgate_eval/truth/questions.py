"""Drawing questions, with their right answers, from a manifest."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import cycle
from random import Random

from msgspec import Struct

from chartgate.errors import SetupError
from chartgate_eval.truth.known import Known
from chartgate_eval.truth.lookups import Unanswerable, named
from chartgate_eval.truth.tables import INTERACTIONS, SELDOM_HELD
from chartgate_eval.truth.templates import TEMPLATES, Answer, Form, Template
from chartgate_sandbox.manifest.facts import Fact
from chartgate_sandbox.manifest.file import Patient

SINGLE, COMBINED = 30, 20
_TRIES = 60
_NONE_EVERY = 4
_SUBJECTS = {
    "test": "Observation",
    "condition": "Condition",
    "drug": "MedicationRequest",
    "report": "DiagnosticReport",
}


class Question(Struct):
    number: int
    template: str
    form: Form
    types: tuple[str, ...]
    patient: str
    today: str
    text: str
    blanks: dict[str, str]
    expected: Answer
    sources: list[str]


async def draw_questions(patients: Sequence[Patient], seed: int) -> list[Question]:
    """Three of one type, then two combined, and so on: any first few are a fair sample."""
    if not patients:
        raise SetupError("The cohort has no Patient.")
    drawing = _Drawing(patients, Random(seed))
    single, combined = (
        [template for template in TEMPLATES.values() if (len(template.types) > 1) == combines]
        for combines in (False, True)
    )
    ones, twos = await drawing.several(single, SINGLE), await drawing.several(combined, COMBINED)
    questions = [(ones if place % 5 < 3 else twos).pop(0) for place in range(SINGLE + COMBINED)]
    for number, question in enumerate(questions, 1):
        question.number = number
    return questions


class _Drawing:
    def __init__(self, patients: Sequence[Patient], random: Random) -> None:
        self._patients = [_Choices(patient) for patient in patients]
        self._random = random
        self._asked: set[tuple[str, str]] = set()

    async def several(self, templates: list[Template], wanted: int) -> list[Question]:
        drawn: list[Question] = []
        failures = 0
        for template in cycle(self._random.sample(templates, len(templates))):
            if question := await self._one(template, none=len(drawn) % _NONE_EVERY == _NONE_EVERY - 1):
                drawn.append(question)
                self._asked.add((question.patient, question.text))
            failures = 0 if question else failures + 1
            if len(drawn) == wanted or failures == len(templates):
                break
        if len(drawn) < wanted:
            raise SetupError(
                f"The cohort is too small: it gave {len(drawn)} different questions of a kind that needs {wanted}. "
                "Add patients with conditions, prescriptions and results."
            )
        return drawn

    async def _one(self, template: Template, *, none: bool) -> Question | None:
        """If it can be had, one whose answer is, or is not, that nothing is on file."""
        second_best = None
        for _ in range(_TRIES):
            choices = self._random.choice(self._patients)
            try:
                question = await _question(template, choices, choices.blanks(self._random, absent=none))
            except (KeyError, Unanswerable):  # KeyError: this chart has nothing to put in a blank.
                continue
            if (question.patient, question.text) not in self._asked:
                if (question.expected in (None, "0")) == none:
                    return question
                second_best = second_best or question
        return second_best


async def _question(template: Template, choices: "_Choices", blanks: dict[str, str]) -> Question:
    patient, text = choices.patient, template.wording.format_map(blanks)
    known = Known(fact for fact in patient.facts if not fact.restricted)
    expected = await template.solve(known, blanks)
    # The shipped policy withholds restricted records and the baselines do not; neither may gain by that.
    if expected != await template.solve(Known(patient.facts), blanks):
        raise Unanswerable("the answer depends on restricted records")
    return Question(
        0, template.name, template.form, template.types, patient.id, str(choices.today), text, blanks, expected,
        sorted(known.sources),
    )  # fmt: skip


class _Choices:
    """What there is to ask about one patient."""

    def __init__(self, patient: Patient) -> None:
        self.patient = patient
        last = max((day for fact in patient.facts for day in (fact.time[:10], fact.end[:10])), default="")
        # Each chart is read on the day after it ends, so that "the past year" holds something.
        self.today = date.fromisoformat(last + "2000-12-28"[len(last) :]) + timedelta(days=1)
        self._held: dict[str, dict[str, Fact]] = {kind: {} for kind in _SUBJECTS.values()}
        for fact in patient.facts:
            askable = (
                fact.code and fact.name and not fact.restricted and (fact.unit or fact.type != "Observation")
            )
            if fact.type in self._held and askable:
                self._held[fact.type][fact.code] = fact
        taken = {f.name for f in patient.facts if f.type == "MedicationRequest" and f.status == "active"}
        self._anchors = [drug for drug in INTERACTIONS if named(taken, [drug])]

    def blanks(self, random: Random, *, absent: bool) -> dict[str, str]:
        blanks = {
            "since": str(self.today - timedelta(days=365 * random.choice((1, 2, 3, 5)))),
            "year_ago": str(self.today - timedelta(days=365)),
        }
        if not self.patient.deceased:
            blanks["alive_on"] = str(self.today)
        if self._anchors:
            anchor = self._anchors[0]
            blanks |= {"anchor": anchor, "interacting": ", ".join(INTERACTIONS[anchor])}
        for blank, kind in _SUBJECTS.items():
            if absent and random.random() < 0.5:
                fact = Fact(kind, "", *random.choice(SELDOM_HELD[kind]))
            elif self._held[kind]:
                fact = random.choice(list(self._held[kind].values()))
            else:
                continue
            blanks |= {blank: f"{fact.name} (code {fact.code})", f"{blank}_code": fact.code}
            if fact.unit:
                blanks["unit"] = fact.unit
        return blanks
