"""Arguments that would give back what de-identification hides, and words for policy's like refusals."""

from collections.abc import Iterator
from contextlib import contextmanager

from chartgate.chart.chart import Chart
from chartgate.chart.refusals import QueryRefused
from chartgate.clinical.windows import Window

NOTE = "De-identified: dates are years, ids are pseudonyms. Free text and local codes are hidden, and match nothing."

# By their reasons in policies/chartgate/privacy.
_REFUSALS = {
    "hidden_element": (
        "Records are de-identified, so they cannot be filtered or sorted by a hidden element or by text.",
        "Leave it out, or use a code. fhir_capabilities(topic='search_parameter') lists what remains.",
    ),
    "date_too_fine": (
        "Records are de-identified, so a date must be a whole year.",
        "Write it like date=2024 or date=ge2020. _sort=-date still gives the true order.",
    ),
    "age_over_89": (
        "Records are de-identified, so ages over 89 cannot be told apart.",
        "Leave it out. get_patient_summary gives the age.",
    ),
}


@contextmanager
def explained() -> Iterator[None]:
    """Around a search with the agent's own parameters."""
    try:
        yield
    except QueryRefused as refusal:
        if refusal.code not in _REFUSALS:
            raise
        raise QueryRefused(refusal.code, *_REFUSALS[refusal.code]) from None


def check_window(chart: Chart, window: Window) -> None:
    if chart.deidentified and max(len(window.since), len(window.until)) > len("2024"):
        raise too_fine("since and until must be whole years", "Write them like 2024, this year or last year.")


def too_fine(what: str, fix: str) -> QueryRefused:
    return QueryRefused("date_too_fine", f"Records are de-identified, so {what}.", fix)
