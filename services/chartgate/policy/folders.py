"""A policy folder's files, under the names that they have in a bundle."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from chartgate.errors import SetupError

_DATA_NAMES = {".json": "data.json", ".yaml": "data.yaml", ".yml": "data.yaml"}
# What editors and `patch` leave behind, and prose that may quote a rule.
_LEFT_ALONE = re.compile(r"(~|#|\.bak|\.orig|\.rej|\.swp|\.tmp|\.md|\.rst)$", re.IGNORECASE)
_PACKAGE_LINE = re.compile(rb"^\W*package\s+chartgate\b", re.MULTILINE)


def visible_files(folder: Path) -> list[Path]:
    """Links are followed, and a folder that cannot be listed is an OSError: its rules must not go missing."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if not _LEFT_ALONE.search(path.name))


def is_test(name: str) -> bool:
    return name.lower().endswith("_test.rego")


def read_folder(folder: Path, root: str) -> dict[str, bytes]:
    """Rules, tests and data."""
    if not folder.is_dir():
        raise SetupError(f"The policy folder {folder} does not exist, or is not a folder.")
    files: dict[str, bytes] = {}
    try:
        for path, name in _named(folder, root):
            if name in files:
                raise SetupError(f"Policy file {path} and another are both loaded as {name}. Rename one.")
            files[name] = _text(path)
    except OSError as error:
        raise SetupError(f"Cannot read the policy folder {folder}: {error}") from None
    return files


def _named(folder: Path, root: str) -> Iterator[tuple[Path, str]]:
    for path in visible_files(folder):
        name, suffix = Path(root, path.relative_to(folder)), path.suffix.lower()
        if suffix == ".rego":
            yield path, name.with_suffix(suffix).as_posix()
        elif suffix in _DATA_NAMES:
            # OPA silently skips data that is not in a file named data.*, so panels.json becomes data.site.panels.
            parent = name.parent if name.stem.lower() == "data" else name.with_suffix("")
            yield path, (parent / _DATA_NAMES[suffix]).as_posix()
        elif _looks_like_rules(path):
            raise SetupError(
                f"Policy file {path} looks like rules, but would not be loaded. "
                "Let its name end in .rego, or move it out of the folder."
            )


def _looks_like_rules(path: Path) -> bool:
    if ".rego" in path.name.lower():
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_PACKAGE_LINE.search(file.read(65536)))


def _text(path: Path) -> bytes:
    try:
        return path.read_text(encoding="utf-8-sig").encode()
    except ValueError:
        raise SetupError(f"Policy file {path} is not UTF-8 text. Save it as UTF-8.") from None


def _raise(error: OSError) -> None:
    raise error
