"""A caller's name and scopes without the ids of patients, for the audit."""

import re
from collections.abc import Callable

Digest = Callable[[str], str]

_REFERENCE = re.compile(r"(?<=\bPatient/)[A-Za-z0-9.-]+", re.IGNORECASE)
_RESOURCE_SCOPE = re.compile(r"(patient|user|system)/(\*|[A-Za-z]+)\.(read|write|\*|[cruds]+)")
# These name kinds of records. Any other filter may hold an id or an identifier.
_PLAIN_FILTERS = {"category", "class", "code", "status", "type", "_security"}
# An id this long is not part of a name by chance.
_DISTINCTIVE_LENGTH = 6


def masked_name(name: str, patient: str | None, digest: Digest) -> str:
    """An id becomes the hash that the audit has for that patient, so their own calls can be told."""
    if _REFERENCE.search(name):
        return _REFERENCE.sub(lambda found: digest(f"Patient/{found[0]}"), name)
    if not patient or patient.lower() not in name.lower():
        return name
    pattern = re.escape(patient)
    if len(patient) < _DISTINCTIVE_LENGTH:
        pattern = f"(?<![a-z0-9]){pattern}(?![a-z0-9])"
    return re.sub(pattern, digest(f"Patient/{patient}"), name, flags=re.IGNORECASE)


def masked_scope(scope: str, patient: str | None, digest: Digest) -> str:
    head, mark, query = scope.partition("?")
    if not _RESOURCE_SCOPE.fullmatch(head):
        head = masked_name(head, patient, digest)
    return head + mark + "&".join(_masked_filter(part, digest) for part in query.split("&") if part)


def _masked_filter(part: str, digest: Digest) -> str:
    name, equals, value = part.partition("=")
    if name in _PLAIN_FILTERS:
        return part
    return f"{name}={digest(value)}" if equals else digest(part)
