"""The shipped rules and a site's rules as one OPA bundle."""

import hashlib
import io
import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import orjson

from chartgate.policy.folders import is_test, read_folder
from chartgate.settings import Settings

# A link to `policies/` in a checkout, and a copy of it in a wheel.
SHIPPED = Path(__file__).parent / "shipped"
ROOTS = ["chartgate", "site", "system/authz"]

_IN_BUNDLE = re.compile(r"(?<!\S)(?:bundle\.tar\.gz)?/?(site|chartgate)/([^\s:]*)")


@dataclass(frozen=True)
class Bundle:
    """`tests` are those of the editable folders. They are never served, and are no part of the revision."""

    files: dict[str, bytes]
    tests: dict[str, bytes] = field(default_factory=dict)

    @property
    def revision(self) -> str:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(orjson.dumps(digests, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]

    def archive(self) -> bytes:
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
            for name, content in self._members().items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

    def plus(self, files: Mapping[str, bytes]) -> "Bundle":
        return Bundle({**self.files, **files})

    def _members(self) -> dict[str, bytes]:
        return {".manifest": orjson.dumps({"revision": self.revision, "roots": ROOTS}), **self.files}


@dataclass(frozen=True)
class PolicySource:
    """`site` adds to the shipped rules. `replacement` stands in for `policies/chartgate`."""

    site: Path | None = None
    replacement: Path | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        names = (settings.policy_dir, settings.bundle_dir)
        return cls(*(Path(name).expanduser() if name else None for name in names))

    @property
    def editable(self) -> list[Path]:
        return [folder for folder in (self.site, self.replacement) if folder]

    def with_paths(self, text: str) -> str:
        """The text with the real path of each file that it names as a bundle does."""
        folders = {"site": self.site, "chartgate": self.replacement or (SHIPPED / "chartgate").resolve()}

        def real(found: re.Match[str]) -> str:
            path = Path(folders[found[1]] or found[1], found[2])
            was_renamed = path.stem == "data" and not path.exists()
            return f"{path.parent}{path.suffix}" if was_renamed else str(path)

        return _IN_BUNDLE.sub(real, text)

    def read(self) -> Bundle:
        """Unchecked: see `check.checked`."""
        shipped = read_folder(SHIPPED / "system", "system")
        own = read_folder(self.site, "site") if self.site else {}
        if self.replacement:
            own |= read_folder(self.replacement, "chartgate")
        else:
            shipped |= read_folder(SHIPPED / "chartgate", "chartgate")
        files = {name: content for name, content in (shipped | own).items() if not is_test(name)}
        files["chartgate/build/data.json"] = orjson.dumps({"shipped_rules": self.replacement is None})
        return Bundle(files, {name: content for name, content in own.items() if is_test(name)})
