"""Logs on stderr. Other libraries' messages and any exception's can quote a request, so neither is shown."""

import logging
import re
import select
import sys
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

# OPA's complaints quote the line of Rego at fault, behind a tab. A site rule can name a patient.
_QUOTED_SOURCE = re.compile(r"\n\t.*")

log = logging.getLogger(__name__)


def log_to_stderr(level: str, *, as_json: bool) -> None:
    handler = _JsonLines() if as_json else _Sentences()
    logging.basicConfig(level=logging.WARNING if as_json else logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("chartgate").setLevel(level)
    logging.captureWarnings(True)
    # Python's own hooks print an exception's message.
    sys.excepthook = lambda _, error, __: _log_uncaught(error)
    threading.excepthook = lambda caught: _log_uncaught(caught.exc_value)
    sys.unraisablehook = lambda caught: _log_uncaught(caught.exc_value)


def described(error: BaseException) -> dict[str, Any]:
    """An exception's type and place, as fields of a log line."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    stack = [
        f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return {"exception": type(error).__name__, "stack": stack[-20:]}


def _log_uncaught(error: BaseException | None) -> None:
    log.error("Uncaught exception", exc_info=error)


def _safe_fields(record: logging.LogRecord) -> dict[str, Any]:
    if record.name.partition(".")[0] == "chartgate":
        fields = {"message": _QUOTED_SOURCE.sub("", record.getMessage()), **getattr(record, "fields", {})}
    else:
        fields = {"message": "A library's message was left out", "place": f"{record.module}:{record.lineno}"}
    if record.exc_info and record.exc_info[1]:
        fields |= described(record.exc_info[1])
    return fields


class _Sentences(logging.StreamHandler):  # type: ignore[type-arg]
    def format(self, record: logging.LogRecord) -> str:
        fields = _safe_fields(record)
        said = [fields[name] for name in ("message", "place", "exception") if name in fields]
        return "\n  ".join([f"{record.levelname} {': '.join(said)}", *fields.get("stack", ())])


class _JsonLines(logging.Handler):
    """Lines are dropped, and counted, while nobody reads stderr: a full pipe must not halt every call."""

    _dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            **_safe_fields(record),
        }
        if self._dropped:
            line["lines_dropped"] = self._dropped
        try:
            if not select.select((), (sys.stderr,), (), 0)[1]:
                raise BlockingIOError
            sys.stderr.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))
            sys.stderr.buffer.flush()
            self._dropped = 0
        except (OSError, orjson.JSONEncodeError):
            self._dropped += 1
