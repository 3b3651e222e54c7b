"""The grammar of a search parameter: `name:modifier=a,b`."""

import re
from typing import NamedTuple

from chartgate.errors import CallError, quoted

_PREFIX = re.compile(r"(eq|ne|gt|lt|ge|le|sa|eb|ap)?(.*)", re.DOTALL | re.IGNORECASE)


class Param(NamedTuple):
    """`value` is as FHIR writes it: commas mean OR, and a backslash escapes `\\ , $ |`."""

    name: str
    modifier: str
    value: str

    @classmethod
    def of(cls, key: str, value: str) -> "Param":
        name, _, modifier = key.strip().partition(":")
        param = cls(name, modifier, value.strip())
        # Servers ignore an empty parameter, which would turn a narrow search into a wide one.
        if not (name and all(param.alternatives)):
            raise invalid_param(param, "has an empty name or value", "Give it a value, or leave it out.")
        return param

    @classmethod
    def parse(cls, text: str) -> "Param":
        key, _, value = text.partition("=")
        return cls.of(key, value)

    @property
    def key(self) -> str:
        return f"{self.name}:{self.modifier}" if self.modifier else self.name

    @property
    def alternatives(self) -> list[str]:
        """The values between commas, still escaped."""
        return [value.strip() for value in split(self.value, ",")]


def invalid_param(param: Param, problem: str, fix: str) -> CallError:
    return CallError("invalid_param", f"Parameter {quoted(param.key)} {problem}.", fix)


def split(text: str, separator: str) -> list[str]:
    """Split at each separator that is not escaped, and keep the escapes."""
    if "\\" not in text:
        return text.split(separator)
    parts, start = [], 0
    for match in re.finditer(rf"\\.|{re.escape(separator)}", text, re.DOTALL):
        if match[0] == separator:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def unescape(text: str) -> str:
    return re.sub(r"\\([\\,$|])", r"\1", text) if "\\" in text else text


def escape(text: str) -> str:
    return re.sub(r"([\\,$|])", r"\\\1", text)


def split_prefix(text: str) -> tuple[str, str]:
    """`ge2024` as ("ge", "2024"). No prefix means eq."""
    match = _PREFIX.fullmatch(text)
    assert match  # Every part of the pattern is optional.
    return (match[1] or "eq").lower(), match[2].strip()
