"""How one kind of server differs from the others. docs/servers.md describes the keys."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from chartgate.errors import SetupError, did_you_mean
from chartgate.fhir.definitions import PATIENT_LINKS, search_parameters
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json

GENERIC = "generic"
_SHIPPED = {path.stem: path for path in sorted((Path(__file__).parent / "profiles").glob("*.toml"))}

Size = Annotated[int, Meta(ge=1, le=1000)]
ByType = dict[str, tuple[str, ...]]


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_ .-]{1,40}$")]
    recognise: dict[str, str] = {}
    page_size: Size
    page_sizes: dict[str, Size] = {}
    page_order: str = ""
    next_link: str
    estimates_totals: bool = False
    ids_per_search: Size
    bare_ids: bool = True
    benign_outcome_codes: tuple[str, ...]
    required: ByType = {}
    categories: ByType
    not_sent: ByType = {}
    only_sent: ByType = {}
    date_bounds: tuple[Literal["ge", "le"], ...] = ("ge", "le")

    def recognises(self, statement: Json) -> bool:
        return any(
            re.search(rf"\b(?:{pattern})\b", text[:200], re.IGNORECASE)
            for path, pattern in self.recognise.items()
            for text in texts(statement, *path.split("."))
        )

    def sends(self, resource_type: str, name: str) -> bool:
        if name in (*self.not_sent.get("*", ()), *self.not_sent.get(resource_type, ())):
            return False
        listed = self.only_sent.get(resource_type, self.only_sent.get("*"))
        return listed is None or name in listed


@cache
def shipped_profiles() -> dict[str, Profile]:
    return {name: _read(path) for name, path in _SHIPPED.items()}


def profile_for(statement: Json) -> Profile:
    profiles = shipped_profiles()
    return next(
        (profile for profile in profiles.values() if profile.recognises(statement)), profiles[GENERIC]
    )


def named_profile(setting: str) -> Profile:
    """A shipped profile, or the one in a .toml file."""
    if setting.lower().endswith(".toml"):
        return _read(Path(setting).expanduser())
    return shipped_profiles()[_shipped_name(setting)]


def _shipped_name(name: str) -> str:
    if name.lower() not in _SHIPPED:
        raise SetupError(
            f"Setting fhir_profile: there is no profile {name!r}. {did_you_mean(name, _SHIPPED)}"
            f"Give a .toml file, or one of {', '.join(_SHIPPED)}."
        )
    return name.lower()


def _read(path: Path) -> Profile:
    try:
        profile = msgspec.convert(_table(path), Profile)
        _check_names(profile)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise SetupError(f"Setting fhir_profile: cannot use {path}: {error}. See docs/servers.md.") from None
    return profile


def _table(path: Path) -> dict[str, Any]:
    """The file's keys over those of the profile that it extends. Tables are merged, type by type."""
    own = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if path == _SHIPPED[GENERIC]:
        return own
    table = _table(_SHIPPED[_shipped_name(str(own.pop("extends", GENERIC)))])
    for key, value in own.items():
        inherited = table.get(key)
        table[key] = inherited | value if type(inherited) is dict and type(value) is dict else value
    return table


def _check_names(profile: Profile) -> None:
    """A misspelt type or parameter would otherwise have no effect."""
    parameters = (profile.required, profile.not_sent, profile.only_sent)
    for kind in (kind for table in (*parameters, profile.categories, profile.page_sizes) for kind in table):
        if kind != "*" and kind not in PATIENT_LINKS:
            raise ValueError(
                f"{kind!r} is not a type in a chart. {did_you_mean(kind, PATIENT_LINKS)}".strip(" .")
            )
    for kind, names in (item for table in parameters for item in table.items() if item[0] != "*"):
        if unknown := set(names) - search_parameters(kind).keys():
            raise ValueError(f"{kind} has no parameter {min(unknown)!r}")
