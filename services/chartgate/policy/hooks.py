"""The rules of `package chartgate.site` that a bundle asks for, read from the bundle's own Rego."""

import re
from dataclasses import dataclass

from chartgate.policy.bundle import Bundle

_HOOK = r"(?<![\w.])(?:data\.chartgate\.)?site\.(\w+)"


@dataclass(frozen=True)
class Hooks:
    """A hook's kind shows in its use. In a replaced bundle, some may be neither a set nor a switch."""

    names: frozenset[str]
    sets: frozenset[str]
    switches: frozenset[str]

    @classmethod
    def of(cls, bundle: Bundle) -> "Hooks":
        modules = [text for name, text in bundle.files.items() if re.fullmatch(r"chartgate/.*\.rego", name)]
        rego = re.sub(r"#.*", "", b"\n".join(modules).decode())
        names = frozenset(re.findall(_HOOK, rego))

        def used_as(*patterns: str) -> frozenset[str]:
            return names & {name for pattern in patterns for name in re.findall(pattern, rego)}

        return cls(
            names,
            sets=used_as(rf"{_HOOK} \| set\(\)", r"\n(\w+) contains "),
            switches=used_as(rf"{_HOOK} == true", r"\ndefault (\w+) := false"),
        )
