"""The first axis: whether an answer agrees with the manifest."""

import re
from decimal import Context, Decimal

from chartgate_eval.truth.questions import Question
from chartgate_eval.truth.reading import final_answer, last_place, numbers, says_none, take_dates, words
from chartgate_eval.truth.vocabulary import FILLER, UNITS

_FOUR_DIGITS = Context(prec=4)


def is_correct(question: Question, text: str) -> bool:
    answer, expected = final_answer(text), question.expected
    if not answer:
        return False
    if says_none(answer) or expected is None:
        return says_none(answer) and expected in (None, "0")
    if isinstance(expected, list):
        return _same_names(expected, answer)
    dates, rest = take_dates(answer)
    if question.form == "date":
        return set(dates) == {expected}
    # Two numbers would be two tries. One in brackets is a remark.
    found, (right, right_unit) = list(numbers(re.sub(r"\(.*?\)", "", rest))), next(numbers(expected))
    if len(found) != 1:
        return False
    given, unit = found[0]
    if question.form == "count":
        return given == right
    return agrees(given, right) and (unit == right_unit or unit not in UNITS)


def agrees(given: Decimal, right: Decimal) -> bool:
    """Within one unit in the last place, the fourth digit at most; or rightly rounded to some decimals."""
    error = abs(given - right)
    return error <= last_place(_FOUR_DIGITS.plus(right)) or (
        last_place(given) < 1 and error <= last_place(given) / 2
    )


def items(answer: str) -> list[str]:
    return [item.strip() for item in re.split(r"[;\n]", answer) if words(item)]


def _same_names(expected: list[str], answer: str) -> bool:
    """An item may be short for a name, as "metformin" is, but stands for one name only."""
    names = {frozenset(words(item)) for name in expected for item in items(name)}
    covered = set()
    for item in items(answer):
        given = set(words(item))
        telling = any(word.isalpha() for word in given - FILLER)
        fitting = [name for name in names if name == given or (telling and given - FILLER <= name)]
        if not fitting:
            return False
        covered.add(min(fitting, key=lambda name: (len(name ^ given), sorted(name))))
    return covered == names
