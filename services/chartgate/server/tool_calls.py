"""Resources and completions are answered by tools, so they get the pipeline's limits, budget and audit."""

from collections.abc import Awaitable, Callable

from chartgate.fhir.exact_json import Json
from chartgate.server.pipeline import Reply

# Calls a tool, by name and with arguments, for the caller of the request in hand.
CallTool = Callable[[str, Json], Awaitable[Reply]]


def column(body: Json, name: str) -> list[str]:
    """A column's cells. A failure has none."""
    if name not in body.get("columns", ()):
        return []
    index = body["columns"].index(name)
    return [row[index] for row in body["rows"] if row[index]]
