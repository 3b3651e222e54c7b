"""Decimal values of JSON numbers."""

import re
from decimal import Decimal
from typing import Any

from chartgate.fhir.exact_json import Number

# The exponent is bounded so that arithmetic cannot overflow.
_DECIMAL = re.compile(r"[+-]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][+-]?\d{1,4})?", re.ASCII)


def parse_decimal(text: str) -> Decimal | None:
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def decimal_of(value: Any) -> Decimal | None:
    """The value of a JSON number; None for anything else."""
    if type(value) is int:
        return Decimal(value)
    return parse_decimal(value) if type(value) is Number else None
