"""What `chartgate doctor --qualify` saw one version of one server do, and the file that keeps it."""

import hashlib
import logging
from pathlib import Path
from typing import Literal

import msgspec

from chartgate.errors import SetupError
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json
from chartgate.settings import Settings

log = logging.getLogger(__name__)


class Qualification(msgspec.Struct, frozen=True, kw_only=True):
    """By type. `unsafe` filters lost a matching record or were refused, and are no longer sent."""

    format: Literal[1] = 1
    fhir_url: str = ""
    software: str = ""
    time: str = ""
    filters: dict[str, list[str]] = {}
    unsafe: dict[str, list[str]] = {}
    sorts: dict[str, list[str]] = {}


def software_of(statement: Json) -> str:
    """The software's name and version, or nothing if it states no version."""
    name, version = ("".join(texts(statement, "software", key))[:100] for key in ("name", "version"))
    return "".join(filter(str.isprintable, f"{name} {version}")).strip() if version else ""


def qualification_path(settings: Settings) -> Path:
    name = hashlib.sha256(settings.fhir_url.encode()).hexdigest()[:16]
    return settings.state_path / "profiles" / f"{name}.json"


def load_qualification(settings: Settings) -> Qualification | None:
    try:
        saved = msgspec.json.decode(qualification_path(settings).read_bytes(), type=Qualification)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError):
        log.warning("The qualified profile cannot be read, and is ignored. Run chartgate doctor --qualify")
        return None
    return saved if saved.fhir_url == settings.fhir_url and saved.software else None


def save_qualification(settings: Settings, qualification: Qualification) -> Path:
    path = qualification_path(settings)
    try:
        settings.state_path.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(qualification)) + b"\n")
        return draft.replace(path)
    except OSError as error:
        raise SetupError(f"Cannot save {path}: {error.strerror}. Check the setting state_dir.") from None
