"""The shipped rules and a site's rules as one checked OPA bundle."""

import asyncio
import hashlib
import io
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from chartgate.errors import SetupError

# A link to `policies/` in a checkout, and a copy of it in a wheel.
SHIPPED = Path(__file__).parent / "shipped"
ROOTS = ["chartgate", "site", "system/authz"]
# With these, a rule could send facts elsewhere or read OPA's configuration.
FORBIDDEN_BUILTINS = {"http.send", "net.lookup_ip_addr", "opa.runtime"}

_DATA_SUFFIXES = (".json", ".yaml", ".yml")
_SITE_PACKAGE = re.compile(r"(?:\s*#.*\n)*\s*package\s+chartgate\.site(?![\w\[])")


@dataclass(frozen=True)
class Bundle:
    files: dict[str, bytes]

    @property
    def revision(self) -> str:
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(orjson.dumps(digests, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]

    def archive(self) -> bytes:
        manifest = orjson.dumps({"revision": self.revision, "roots": ROOTS})
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
            for name, content in {".manifest": manifest, **self.files}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


@dataclass(frozen=True)
class PolicySource:
    """`site` adds to the shipped rules. `replacement` stands in for `policies/chartgate`."""

    site: Path | None = None
    replacement: Path | None = None

    @property
    def editable(self) -> list[Path]:
        return [folder for folder in (self.site, self.replacement) if folder]

    def read(self) -> Bundle:
        files = dict(_read_folder(SHIPPED / "system", "system"))
        files.update(_read_folder(self.replacement or SHIPPED / "chartgate", "chartgate"))
        files["chartgate/build/data.json"] = orjson.dumps({"shipped_rules": self.replacement is None})
        for name, content in _read_folder(self.site, "site") if self.site else ():
            # A module in one of the shipped packages could widen what they allow.
            if name.endswith(".rego") and not _SITE_PACKAGE.match(content.decode()):
                raise SetupError(f"Policy file {name} must begin with `package chartgate.site`.")
            files[name] = content
        return Bundle(files)

    async def checked(self, opa: Path) -> Bundle:
        bundle = await asyncio.to_thread(self.read)
        if self.editable:
            await asyncio.to_thread(_check, bundle, opa)
        return bundle


def policy_files(folder: Path) -> list[Path]:
    """Rules and data, without tests and hidden files."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in (".rego", *_DATA_SUFFIXES)
        and not path.stem.lower().endswith("_test")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _read_folder(folder: Path, root: str) -> Iterator[tuple[str, bytes]]:
    if not folder.is_dir():
        raise SetupError(f"The policy folder {folder} does not exist.")
    for path in policy_files(folder):
        name = Path(root, path.relative_to(folder)).with_suffix(path.suffix.lower())
        # OPA silently skips data that is not in a file named data.*, so panels.json becomes data.site.panels.
        if name.suffix in _DATA_SUFFIXES:
            parent = name.parent if name.stem.lower() == "data" else name.with_suffix("")
            name = parent / ("data.json" if name.suffix == ".json" else "data.yaml")
        try:
            yield name.as_posix(), path.read_text(encoding="utf-8-sig").encode()
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot read the policy file {path}: {error}") from None


def _check(bundle: Bundle, opa: Path) -> None:
    capabilities = orjson.loads(run_opa(opa, "capabilities", "--current"))
    capabilities["builtins"] = [b for b in capabilities["builtins"] if b["name"] not in FORBIDDEN_BUILTINS]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "capabilities.json").write_bytes(orjson.dumps(capabilities))
        Path(folder, "bundle.tar.gz").write_bytes(bundle.archive())
        run_opa(opa, "check", "--capabilities", "capabilities.json", "--bundle", "bundle.tar.gz", cwd=folder)


def run_opa(opa: Path, *arguments: str, cwd: str | None = None) -> str:
    done = subprocess.run(
        [opa, *arguments], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise SetupError(
            f"The policy does not pass `opa {arguments[0]}`:\n{(done.stderr or done.stdout).strip()}"
        )
    return done.stdout
