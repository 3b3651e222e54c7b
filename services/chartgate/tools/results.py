"""The shape that all results share."""

from collections.abc import Sequence

from chartgate.chart.chart import Chart
from chartgate.chart.coverage import NOTICE, Coverage
from chartgate.errors import CallError
from chartgate.fhir.exact_json import Json
from chartgate.tools.privacy import NOTE

OUTPUT_SCHEMA: Json = {
    "type": "object",
    "properties": {
        "columns": {"type": "array"},
        "rows": {"type": "array"},
        "records": {"type": "array"},
        "coverage": {"type": "object"},
        "cursor": {"type": "string"},
        "handle": {"type": "string"},
        "error": {"type": "object"},
    },
    "required": ["coverage"],
}


def result(chart: Chart, content: Json, coverage: Coverage, notes: Sequence[str] = ()) -> Json:
    notes = [*notes, *coverage.notes, *[NOTE] * chart.deidentified]
    return {
        **content,
        **({"notes": notes} if notes else {}),
        "coverage": coverage.as_json(),
        "source": {"name": chart.source_name, "fetched": coverage.fetched},
    }


def nothing_found(coverage: Coverage, *, others_exist: bool = False) -> str:
    if coverage.reasons:
        return "None found that you may see, but the search is partial: see coverage.reasons."
    return f"None on file that you may see{' meets these criteria' * others_exist}."


def failure(error: CallError) -> Json:
    return {
        "error": {"code": error.code, "message": error.message, "fix": error.fix},
        "coverage": {"state": "unknown", "evidence": "none", "notice": NOTICE},
    }
