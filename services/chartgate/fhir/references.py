"""Literal references, and which of them point into our server."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from chartgate.fhir.definitions import RESOURCE_TYPES, canonical_type
from chartgate.fhir.exact_json import Json

# R4 allows 64 characters and no underscore, but Epic and others exceed that. Dots alone would be a path.
_ID = r"(?!\.+(?:/|$))[A-Za-z0-9._-]{1,256}"
_WHOLE_ID = re.compile(_ID)
_RELATIVE = re.compile(rf"/?([A-Z][A-Za-z]+/{_ID})(?:/_history/{_ID})?")


def is_id(text: object) -> bool:
    return type(text) is str and _WHOLE_ID.fullmatch(text) is not None


def reference_to(resource: Json) -> str:
    return f"{resource.get('resourceType')}/{resource.get('id')}"


def type_named(reference: str) -> str | None:
    """The type that a literal or conditional reference names, on whatever server."""
    path, conditional, _ = reference.strip().partition("?")
    *before, last = re.sub(r"/_history/[^/]*$", "", path.rstrip("/")).split("/")
    candidates = [*before[-1:], *([last] if conditional else [])]
    return next((name for name in map(canonical_type, candidates) if name in RESOURCE_TYPES), None)


class ServerBase:
    """A server's base URL, and the other spellings that the operator lists for it."""

    def __init__(self, url: str = "", aliases: Iterable[str] = ()) -> None:
        self.url = url
        self._spellings = [_origin_and_path(spelling.rstrip("/")) for spelling in (url, *aliases) if spelling]

    def path_below(self, url: str) -> str | None:
        """What follows the base in an absolute URL's path, or None if the URL leads elsewhere."""
        try:
            origin, path = _origin_and_path(url)
        except ValueError:
            return None
        for known_origin, base_path in self._spellings:
            if origin == known_origin and (path + "/").startswith(base_path + "/"):
                return path[len(base_path) + 1 :]
        return None

    def local(self, reference: object) -> str | None:
        """`Type/id` for a reference to a record on this server, else None."""
        if type(reference) is not str:
            return None
        if "://" in reference:
            reference = self.path_below(reference) or ""
        match = _RELATIVE.fullmatch(reference)
        return match[1] if match else None


def _origin_and_path(url: str) -> tuple[tuple[object, ...], str]:
    parts = urlsplit(url)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    return (parts.scheme, parts.username, parts.hostname, port), parts.path
