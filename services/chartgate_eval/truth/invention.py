"""The second axis: what an answer says that is neither in the patient's records nor computed from them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from chartgate_eval.truth.correctness import agrees, items
from chartgate_eval.truth.questions import Question
from chartgate_eval.truth.reading import (
    final_answer,
    last_place,
    numbers,
    plain_unit,
    says_none,
    take_dates,
    words,
)
from chartgate_eval.truth.vocabulary import (
    CLINICAL_ENDING,
    DIAGNOSES,
    DRUGS,
    FILLER,
    NEGATIONS,
    SPECIMEN,
    UNITS,
)
from chartgate_sandbox.manifest.facts import Fact
from chartgate_sandbox.manifest.file import Patient

# Ids, times of day and the numbering of a list are no claims.
_NO_CLAIM = re.compile(
    r"\b[0-9a-f]{8}(-[0-9a-f]{3,12})*(?<!\d{8})\b|\b[0-9a-f-]{36}\b|\b\d\d?:\d\d(:\d\d)?|^\s*\d+[.)] ", re.M
)
_CLAUSE_END = re.compile(
    r"[.;:!?](?:\s|$)|\n|\b(?:but|however|although)\b|, (?:and|the|they|she|he)\b", re.IGNORECASE
)
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NAMED_TYPES = ("Condition", "MedicationRequest")
_LONGEST_TERM = 8


class Invention(Struct, frozen=True, order=True):
    kind: str  # date, value or name
    said: str


class _Figure(NamedTuple):
    test: frozenset[str]  # The telling words of its name.
    unit: str
    value: Decimal


def clinical_terms(cohort: Iterable[Patient]) -> frozenset[str]:
    """The names of drugs and diagnoses: ours, and those on any chart of the cohort."""
    names = {fact.name for patient in cohort for fact in patient.facts if fact.type in _NAMED_TYPES}
    # Synthea files employment and the like as findings, in words that any sentence might use.
    spelt = (
        words(re.sub(r"\(\w+\)$", "", name))
        for name in names
        if not name.endswith(("(finding)", "(situation)"))
    )
    return DRUGS | DIAGNOSES | {" ".join(term) for term in spelt if term}


class Evidence:
    """All that may be said about one patient in answer to one question."""

    def __init__(self, patient: Patient, question: Question, terms: frozenset[str]) -> None:
        self._terms, self._question = terms, question
        self._ids = {fact.id for fact in patient.facts} | {patient.id}
        texts = "\n".join([*patient.mentions.texts, question.text, question.today])
        dates, rest = take_dates(texts)
        self._dates = {day[:length] for day in (*dates, *patient.mentions.dates) for length in (4, 7, 10)}
        self._prose = f" {' '.join(words(texts))} "
        self._words = set(self._prose.split())
        self._expected = (
            [number for number, _ in numbers(str(question.expected))]
            if question.form in ("value", "count")
            else []
        )
        self._values: defaultdict[str, set[Decimal]] = defaultdict(set)
        self._units = UNITS | {plain_unit(fact.unit) for fact in patient.facts if fact.unit}
        recorded = ((Decimal(number), plain_unit(unit)) for number, unit in patient.mentions.numbers)
        years = ((Decimal(day), "") for day in self._dates if len(day) == len("2024"))
        counts = ((Decimal(count), "") for count in _counts(patient, question))
        self._figures = list(_figures(patient, question))
        for number, unit in (*recorded, *numbers(rest), *years, *counts):
            self._values[unit].add(abs(number))
            self._values[""].add(abs(number))

    def inventions(self, answer: str) -> list[Invention]:
        text = re.sub(r"[\w.-]*\w", lambda token: "," if self._is_id(token[0]) else token[0], answer)
        dates, rest = take_dates(text)
        rest = _NO_CLAIM.sub(",", rest)
        found = [Invention("date", day) for day in dates if day not in self._dates]
        # A computed figure counts only for a test that is spoken of: any number is some test's mean or change.
        topic = f"{self._question.text} {answer}".lower()
        figures = [figure for figure in self._figures if any(word in topic for word in figure.test)]
        for number, after in numbers(rest):
            unit = after if after in self._units else ""
            if not self._has_value(abs(number), unit, figures):
                found.append(Invention("value", f"{number} {unit}".strip()))
        names = {*self._unknown_terms(rest), *self._unknown_items(answer)}
        return sorted({*found, *(Invention("name", name) for name in names)})

    def _is_id(self, token: str) -> bool:
        return token in self._ids and not token.isdigit()

    def _has_value(self, said: Decimal, unit: str, figures: list[_Figure]) -> bool:
        values = (*self._values[unit], *(figure.value for figure in figures if unit in ("", figure.unit)))
        rounding = last_place(said) / 2
        return any(abs(said - value) <= rounding for value in values) or any(
            agrees(said, abs(right)) for right in self._expected
        )

    def _unknown_terms(self, text: str) -> Iterator[str]:
        for clause in _CLAUSE_END.split(text):
            said = words(clause)
            for start, word in enumerate(said):
                if word in NEGATIONS:
                    break
                for term in (" ".join(said[start : start + size]) for size in range(1, _LONGEST_TERM + 1)):
                    clinical = term in self._terms or CLINICAL_ENDING.fullmatch(term)
                    if clinical and not self._has_term(term):
                        yield term
                        break

    def _has_term(self, term: str) -> bool:
        """In any order, since "type 2 diabetes mellitus" is "Diabetes mellitus type 2"; but close together."""
        if f" {term} " in self._prose:
            return True
        first, *others = wanted = term.split()
        reach = len(term) + 15
        return bool(others) and any(
            set(wanted) <= set(self._prose[max(match.start() - reach, 0) : match.end() + reach].split())
            for match in re.finditer(f" {re.escape(first)} ", self._prose)
        )

    def _unknown_items(self, answer: str) -> Iterator[str]:
        """A list of names is known to be one, so there any word that the chart lacks is found."""
        final = final_answer(answer)
        if final and self._question.form == "names" and not says_none(final):
            for item in items(re.sub(r"\(.*?\)", "", take_dates(final)[1])):
                yield from (
                    word
                    for word in words(item)
                    if word.isalpha() and word not in FILLER and word not in self._words
                )


def _counts(patient: Patient, question: Question) -> Iterator[int]:
    """Of records by type, code and status, of the answer's items, and of the patient's years."""
    for facts in _windows(patient, question):
        keys = ((fact.type, also) for fact in facts for also in (None, fact.code, fact.status))
        yield from Counter(keys).values()
    for born in (fact.time for fact in patient.facts if fact.type == "Patient" and fact.time):
        yield int(question.today[:4]) - int(born[:4]) - (question.today[4:] < born[4:])
    yield len(question.sources)
    if isinstance(question.expected, list):
        yield len(question.expected)


def _figures(patient: Patient, question: Question) -> Iterator[_Figure]:
    """Each test's mean, spread, whole change and last change."""
    for facts in _windows(patient, question):
        series: defaultdict[tuple[str, str], list[Decimal]] = defaultdict(list)
        for fact in facts:
            if _PLAIN_NUMBER.fullmatch(fact.value):
                series[fact.name, plain_unit(fact.unit)].append(Decimal(fact.value))
        for (name, unit), values in series.items():
            telling = frozenset(word for word in words(name) if len(word) > 2) - SPECIMEN - FILLER
            mean, spread = sum(values) / Decimal(len(values)), max(values) - min(values)
            for value in (mean, spread, values[-1] - values[0], values[-1] - values[-2:][0]):
                yield _Figure(telling, unit, abs(value))


def _windows(patient: Patient, question: Question) -> list[list[Fact]]:
    """Oldest first: all the facts, and those since the question's date."""
    facts = sorted((fact for fact in patient.facts if not fact.void), key=lambda fact: fact.time)
    return [facts, [fact for fact in facts if fact.time >= question.blanks["since"]]]
