"""What fhir_aggregate takes, and which of it goes together."""

from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import UNSET, Meta

from chartgate.clinical.aggregates import OPERATIONS
from chartgate.clinical.cells import resolve
from chartgate.clinical.measurements import MEASURED_TYPES
from chartgate.clinical.rows import TIME_TYPES, first_time, time_of
from chartgate.errors import quoted
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import invalid_argument
from chartgate.tools.privacy import too_fine
from chartgate.tools.selection import SelectionArguments

# Where each type says how a drug is given.
ROUTES = {
    "Immunization": ("route",),
    "MedicationAdministration": ("dosage", "route"),
    "MedicationDispense": ("dosageInstruction", "route"),
    "MedicationRequest": ("dosageInstruction", "route"),
    "MedicationStatement": ("dosage", "route"),
}
_TAKE_A_POSITION = ("nth", "change", "duration", "elapsed")


class AggregateArguments(SelectionArguments, kw_only=True):
    resource_type: Annotated[str, Meta(max_length=64)]
    op: Literal[
        "count", "count_distinct", "exists", "first", "last", "nth",
        "min", "max", "mean", "sum", "change", "duration", "elapsed",
    ]  # fmt: skip
    params: Annotated[list[str], Meta(description='Such as ["class=EMER"]')] = []
    encounter: Annotated[str, Meta(description="An id, first, last, current, last inpatient")] = ""
    value: Annotated[str, Meta(description="Such as >7 %")] = ""
    route: str = ""
    group_by: Literal["code", "day", "month", "year"] = UNSET  # type: ignore[assignment]
    n: Annotated[int, Meta(description="2 is second, -2 second to last")] = 0
    to: Annotated[int, Meta(description="For change: from n to this")] = 0
    dated_by: Annotated[str, Meta(description="Such as period.end")] = ""


def check(arguments: AggregateArguments, resource_type: str) -> None:
    """An argument that would be ignored is refused: the answer would be to another question."""
    op = arguments.op
    if op == "nth" and not arguments.n:
        raise invalid_argument(
            "Op nth needs argument n.", "Give 2 for the second, -2 for the second to last."
        )
    if arguments.n and op not in _TAKE_A_POSITION:
        raise invalid_argument(f"Op {op} takes no n.", f"These do: {', '.join(_TAKE_A_POSITION)}.")
    if arguments.to and op != "change":
        raise invalid_argument(f"Op {op} takes no argument to.", "Only change does.")
    if arguments.route and resource_type not in ROUTES:
        raise invalid_argument("This type has no route.", f"These do: {', '.join(ROUTES)}.")
    if (arguments.value or OPERATIONS[op].on_numbers) and resource_type not in MEASURED_TYPES:
        raise invalid_argument("This type has no numeric value.", f"These do: {', '.join(MEASURED_TYPES)}.")


def check_precision(arguments: AggregateArguments) -> None:
    """For de-identified records."""
    if arguments.group_by in ("day", "month"):
        raise too_fine(f"they cannot be grouped by {arguments.group_by}", "Use group_by=year.")
    if arguments.op in ("duration", "elapsed"):
        raise too_fine(f"op {arguments.op} has no days to count", "Ops first, last and nth give the year.")


def dating(arguments: AggregateArguments, resource_type: str) -> Callable[[Json], str | Json | None]:
    if not arguments.dated_by:
        return time_of
    try:
        found = resolve(resource_type, arguments.dated_by.removeprefix(f"{resource_type}."))
    except KeyError:
        found = []
    if not (paths := [keys for keys, leaf in found if leaf.type in TIME_TYPES]):
        raise invalid_argument(
            f"Argument dated_by, {quoted(arguments.dated_by)}, is not a date element of this type.",
            "fhir_capabilities with topic=schema lists the elements.",
        )
    return lambda resource: first_time(resource, paths)
