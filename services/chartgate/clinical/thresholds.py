"""A condition on values, such as `>7`, `>=140 mmHg` or `>=5.7, <6.5`."""

import operator
import re
from decimal import Decimal

from chartgate.clinical.measurements import Measurement, one_spelling
from chartgate.errors import CallError, quoted

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "=": operator.eq}
_WORDS = {"ge": ">=", "≥": ">=", "le": "<=", "≤": "<=", "gt": ">", "lt": "<", "eq": "="}
_WORDS |= {"above": ">", "over": ">", "below": "<", "under": "<"}
_CONDITION = re.compile(
    rf"({'|'.join([*_SIGNS, *_WORDS])}) *(-?(?:\d{{1,30}}(?:\.\d{{1,30}})?|\.\d{{1,30}}))"
    r"(?: *([^\d\s.,<>=-][^,<>=]*)| +(10[*^][^,<>=]*))?",
    re.IGNORECASE,
)
_FAR = Decimal("Infinity")
_HAIR = Decimal("1E-12")


class Threshold:
    def __init__(self, text: str) -> None:
        self._conditions = []
        for part in re.split(r",| and ", text):
            if not (match := _CONDITION.fullmatch(part.strip())):
                message = f"Argument value, {quoted(text)}, is not a comparison."
                raise CallError("invalid_argument", message, "Write it like >7, >=140 mmHg or >=5.7, <6.5.")
            sign = _WORDS.get(match[1].lower(), match[1])
            unit = one_spelling(match[3] or match[4] or "").lower()
            self._conditions.append((_SIGNS[sign], Decimal(match[2]), unit))

    def takes_unit(self, found: Measurement) -> bool:
        spellings = ("", found.key[1].lower(), one_spelling(found.unit).lower())
        return all(unit in spellings for _, _, unit in self._conditions)

    def holds(self, found: Measurement) -> bool | None:
        """None if the value is a limit, such as `<4`, that leaves it open."""
        side = (">" in found.comparator) - ("<" in found.comparator)
        ends = [found.value]
        if side:
            ends = [found.value + (0 if "=" in found.comparator else side * _HAIR), side * _FAR]
        outcomes = [{compare(end, bound) for end in ends} for compare, bound, _ in self._conditions]
        return False if {False} in outcomes else None if {True, False} in outcomes else True
