"""Every date, number and text anywhere in a patient's records: what an answer may say without inventing."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

from msgspec import Struct

_DATE = re.compile(r"\d{4}-\d\d(-\d\d(T.*)?)?")
_PLUMBING = frozenset({"id", "reference", "system", "url", "profile", "div", "data", "resourceType"})


class Mentions(Struct):
    dates: set[str] = set()
    numbers: set[tuple[str, str]] = set()  # Each with its unit, or "".
    texts: set[str] = set()

    def add(self, record: dict[str, Any]) -> None:
        pending: list[tuple[dict[str, Any], str, Any]] = [({}, "", record)]
        while pending:
            parent, key, node = pending.pop()
            if type(node) is str:
                if _DATE.fullmatch(node):
                    self.dates.add(node[:10])
                else:
                    self.texts.add(node)
            elif type(node) is dict:
                pending += [(node, name, child) for name, child in node.items() if name not in _PLUMBING]
                if "data" in node and str(node.get("contentType")).startswith("text/"):
                    with suppress(ValueError):
                        self.texts.update(b64decode(node["data"]).decode(errors="replace").splitlines())
            elif type(node) is list:
                pending += [(parent, key, item) for item in node]
            elif node is not None and type(node) is not bool:
                self.numbers.add((str(node), str(parent.get("unit") or parent.get("code") or "")))

    def update(self, other: "Mentions") -> None:
        self.dates |= other.dates
        self.numbers |= other.numbers
        self.texts |= other.texts
