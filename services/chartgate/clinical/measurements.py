"""The numbers in a record, each with what it measures: results, components, doses and totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from chartgate.clinical.labels import Label, label_of, labels_of
from chartgate.clinical.rows import time_of
from chartgate.clinical.values import (
    GROUPING_CODES,
    code_of,
    join,
    show_number,
    show_primitive,
    show_time,
    unit_of,
)
from chartgate.fhir.dates import Span, span_of
from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json, Number
from chartgate.fhir.numbers import decimal_of, parse_decimal
from chartgate.fhir.words import fold

_UCUM = "http://unitsofmeasure.org"
VOID = ("entered-in-error", "refuted")
# The Quantity that stands for a record that is not an Observation.
_AMOUNTS = {
    "ChargeItem": ("quantity",),
    "Claim": ("total",),
    "ExplanationOfBenefit": ("payment", "amount"),
    "Immunization": ("doseQuantity",),
    "Invoice": ("totalGross",),
    "MedicationAdministration": ("dosage", "dose"),
    "MedicationDispense": ("quantity",),
    "MedicationRequest": ("dosageInstruction", "doseAndRate", "doseQuantity"),
    "MedicationStatement": ("dosage", "doseAndRate", "doseQuantity"),
    "Specimen": ("collection", "quantity"),
    "SupplyDelivery": ("suppliedItem", "quantity"),
}
MEASURED_TYPES = ("Observation", *_AMOUNTS)


@dataclass(slots=True)
class Measurement:
    """Values may share a series or a sum only if their `key` is equal: one test, and one unit."""

    label: Label  # `label.code` and `label.name` name the test.
    key: tuple[str, str]
    unit: str
    value: Decimal
    written: str  # The source's spelling.
    comparator: str  # With one, `value` is a limit and not the result.
    time: str  # As the record's row shows it; "" if undated.
    span: Span | None
    is_component: bool
    holder: Json  # The record or the component.

    @property
    def shown(self) -> str:
        """`<4.0 %`"""
        return join(" ", (self.comparator + show_number(self.written), self.unit))

    @property
    def reference_range(self) -> tuple[str, str] | None:
        """Low and high of the normal range as written ("" for an open side), if it is in this unit."""
        if "referenceRange" not in self.holder:
            return None
        for bounds in objects(self.holder, "referenceRange"):
            ends = [next(iter(objects(bounds, end)), {}) for end in ("low", "high")]
            low, high = ("" if decimal_of(end.get("value")) is None else str(end["value"]) for end in ends)
            in_unit = all(unit_of(end) in ("", self.unit) or _unit_key(end) == self.key[1] for end in ends)
            if (low or high) and in_unit and code_of(bounds.get("type")) in ("", "normal"):
                return low, high
        return None


def measurements(resource: Json, medications: Sequence[Json] = ()) -> list[Measurement]:
    """The record's own number, then those of its components."""
    kind = str(resource.get("resourceType"))
    if kind == "Observation":
        holders = [resource, *objects(resource, "component")] if "component" in resource else [resource]
        found = [(holder, label_of(holder.get("code")), _result(holder)) for holder in holders]
    else:
        amounts = select(resource, _AMOUNTS[kind]) if kind in _AMOUNTS else []
        # A taper has several doses, and no one of them is the record's.
        if not amounts or len(objects(resource, _AMOUNTS[kind][0])) > 1:
            return []
        found = [(resource, labels_of(resource, medications)[0], amounts[0])]
    when = time_of(resource)
    time, span, measured = show_time(when), span_of(when), []
    for holder, label, quantity in found:
        if type(quantity) is dict and type(number := quantity.get("value")) in (int, Number):
            value, written = _read(str(number))
            if value is not None:
                key, unit = (identity(label, kind), _unit_key(quantity)), unit_of(quantity)
                comparator = show_primitive(quantity["comparator"]) if "comparator" in quantity else ""
                is_component = holder is not resource
                measured.append(
                    Measurement(
                        label, key, unit, value, written, comparator, time, span, is_component, holder
                    )
                )
    return measured


@lru_cache(maxsize=4096)
def _read(written: str) -> tuple[Decimal | None, str]:
    """Results repeat, and equal ones then share their memory."""
    return parse_decimal(written), written


@lru_cache(maxsize=4096)
def identity(label: Label, resource_type: str) -> str:
    """Equal for records of the same test or thing. A drug goes by its name, since each package has a code."""
    if label.codes and label.code not in GROUPING_CODES and not resource_type.startswith("Medication"):
        return "|".join(label.coding)
    return " ".join(fold(label.name).split())


def void_status(resource: Json) -> str | None:
    """`entered-in-error` or `refuted`, if the record says that it should never have been there."""
    if (status := resource.get("status")) in VOID:
        return str(status)
    if "verificationStatus" in resource or "docStatus" in resource or "lifecycleStatus" in resource:
        states = texts(resource, "verificationStatus", "coding", "code") + texts(resource, "docStatus")
        states += texts(resource, "verificationStatus", "text") + texts(resource, "lifecycleStatus")
        return next((s for state in states if (s := state.lower().replace(" ", "-")) in VOID), None)
    return None


def _result(holder: Json) -> Any:
    return {"value": holder["valueInteger"]} if "valueInteger" in holder else holder.get("valueQuantity")


def _unit_key(quantity: Json) -> str:
    code = quantity.get("code")
    is_ucum = quantity.get("system") == _UCUM and type(code) is str and code not in ("", "1")
    return one_spelling(str(code) if is_ucum else unit_of(quantity))


@lru_cache(maxsize=1024)
def one_spelling(unit: str) -> str:
    """`mmHg` is `mm[Hg]` and `ml` is `mL`. Case matters otherwise: `mU` is not `MU`."""
    return re.sub(r"\b([mdu]?)l\b", r"\1L", re.sub(r"[\[\] ]", "", unit))
