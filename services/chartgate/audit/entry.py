"""What the audit log says about one call."""

from collections.abc import Sequence

import msgspec


class Entry(msgspec.Struct, kw_only=True):
    """No clinical values or search text. A keyed hash is what `AuditLog.digest` returns."""

    time: str  # ISO 8601, with a zone
    request: str
    caller: str
    client: str
    tool: str
    scopes: Sequence[str] = ()
    patient: str | None = None  # keyed hash of "Patient/<id>"
    released: dict[str, list[str]] = {}  # type -> keyed hash of each "Type/id"
    counted: dict[str, int] = {}  # type -> records that were aggregated or sorted, but not shown
    withheld: dict[str, dict[str, int]] = {}  # type -> reason code -> count
    result: str | None = None  # keyed hash of the result's bytes
    outcome: str  # "ok", or the code of an error or refusal
    flags: Sequence[str] = ()  # policy's marks, such as "emergency_access"
    duration_ms: float = 0.0
    revision: str | None = None
