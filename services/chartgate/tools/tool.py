"""What every tool consists of."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from chartgate.chart.chart import Chart
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments
from chartgate.tools.budget import Budget


@dataclass(frozen=True)
class Tool:
    """The pipeline adds the arguments `max_bytes` and, with clinician access, `patient`."""

    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[Chart, Any, Budget], Awaitable[Json]]
    needs_patient: bool = True
    clinician_only: bool = False
    meta: Json | None = None
