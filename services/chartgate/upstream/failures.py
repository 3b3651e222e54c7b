"""The FHIR server's failures in our own words. Its text can quote records, so none of it is passed on."""

import re
from collections.abc import Sequence
from typing import Any

import aiohttp

from chartgate.errors import CallError
from chartgate.fhir.elements import objects, texts

_RETRY = "Try again shortly. If it lasts, tell the gateway's operator."
_OPERATOR = "Tell the gateway's operator; changing the call will not help."
_NOT_THERE = "After fhir_page, search again. If every type fails, the operator should check fhir_url."
_NARROW = "Narrow the search with a code, a category or dates."
_INVALID = ("found the request invalid", "Correct that parameter, or leave it out.")
_NEEDS_MORE = (
    "wants further criteria",
    "Add a parameter such as category or code, as in category=laboratory for Observation.",
)
# By https://hl7.org/fhir/R4/valueset-issue-type.html
_COMPLAINTS = {
    "required": _NEEDS_MORE,
    "business-rule": _NEEDS_MORE,
    "not-supported": ("does not support this request", "Leave that parameter out, or use another."),
    "too-costly": ("found the request too costly", _NARROW),
    "too-long": ("found the request too long", "Give fewer values."),
    "code-invalid": ("does not know a code", "Check the code and its system."),
    **dict.fromkeys(("invalid", "value", "structure", "processing"), _INVALID),
}


class ServerFailure(CallError):
    def __init__(self, code: str, message: str, fix: str, status: int = 0) -> None:
        super().__init__(code, f"The FHIR server {message}.", fix)
        self.status = status
        self.problem = message

    @property
    def refuses_search(self) -> bool:
        """Whether the same search might be answered with other parameters."""
        return self.code == "server_refused"

    @property
    def hides_record(self) -> bool:
        """Whether a read got one of the answers that a missing, deleted or forbidden record gets."""
        return self.status in (403, 404, 410)


class SignInFailure(ServerFailure):
    """`remedy` is for the operator."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__("server_sign_in", f"could not be signed in to: {cause}", _OPERATOR)
        self.remedy = remedy


def for_status(status: int, body: Any, param_names: Sequence[str], retry_after_s: int) -> ServerFailure:
    if status in (400, 405, 412, 413, 414, 422):
        return complaint(body, param_names, status)
    wait = f"Try again in {retry_after_s} s." if retry_after_s else _RETRY
    code, message, fix = {
        401: ("server_sign_in", "did not accept the gateway's credentials", _OPERATOR),
        403: ("server_forbidden", "does not let the gateway make this request", _OPERATOR),
        404: ("server_unsupported", "does not offer this type, or has dropped the search", _NOT_THERE),
        410: ("server_page_expired", "has dropped this search", "Search again."),
        429: ("server_busy", "is limiting requests", wait),
        503: ("server_busy", "is unavailable", wait),
    }.get(status, ("server_error", "failed", _RETRY))
    if 300 <= status < 400:
        code, message, fix = "server_redirect", "sent a redirect, which is never followed", _OPERATOR
    return ServerFailure(code, f"{message} (HTTP {status})", fix, status)


def complaint(outcome: Any, param_names: Sequence[str], status: int = 200) -> ServerFailure:
    issues = objects(outcome, "issue")
    issues = [issue for issue in issues if issue.get("severity") in ("error", "fatal")] or issues
    issue_code = next(
        (code for code in texts({"issue": issues}, "issue", "code") if code in _COMPLAINTS), None
    )
    message, fix = _COMPLAINTS.get(issue_code or "", _INVALID)
    if name := _parameter_at_fault(issues, param_names):
        message += f", because of the parameter {name!r}"
    elif fix == _INVALID[1]:
        fix = f"Check the parameters. {_NEEDS_MORE[1]}"
    return ServerFailure("server_refused", f"{message} (issue code {issue_code or 'unknown'})", fix, status)


def _parameter_at_fault(issues: list[Any], names: Sequence[str]) -> str | None:
    """The first of our own parameters that the complaint names; one in quotes before any other."""
    paths = (("expression",), ("location",), ("diagnostics",), ("details", "text"))
    text = " ".join(part[:2000] for issue in issues[:10] for path in paths for part in texts(issue, *path))
    any_name = "|".join(map(re.escape, names))
    for pattern in (rf"[\"'`]({any_name})[\"'`:]", rf"(?<![\w-])({any_name})(?![\w-])"):
        if names and (match := re.search(pattern, text, re.IGNORECASE | re.ASCII)):
            return next(name for name in names if name.lower() == match[1].lower())
    return None


def invalid_reply(problem: str) -> ServerFailure:
    return ServerFailure("server_reply_invalid", f"sent a reply that {problem}", _RETRY)


def too_large(limit: int) -> ServerFailure:
    return ServerFailure("server_reply_too_large", f"sent more than {limit} bytes", _NARROW)


def unreachable(error: aiohttp.ClientError) -> ServerFailure:
    if isinstance(error, aiohttp.ClientSSLError):
        return ServerFailure("server_unreachable", "failed the TLS check", _OPERATOR)
    if isinstance(error, aiohttp.ClientConnectorError):
        return ServerFailure("server_unreachable", "could not be reached", _RETRY)
    return invalid_reply("broke off or is not HTTP")
