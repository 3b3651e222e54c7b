"""Running `opa` on a bundle or a module, and reading the syntax trees that it prints."""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"|`[^`]*`|(?<=ref: ).+')


def run_opa(opa: Path, *arguments: str, files: Mapping[str, bytes] = {}) -> subprocess.CompletedProcess[str]:
    """Run it in a private folder that holds `files`."""
    with tempfile.TemporaryDirectory(prefix="chartgate-policy-") as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        command = [str(opa.absolute()), *arguments]
        return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def opa_output(opa: Path, *arguments: str, files: Mapping[str, bytes] = {}) -> str:
    done = run_opa(opa, *arguments, files=files)
    if done.returncode:
        raise complaint(f"The policy does not pass `opa {arguments[0]}`", done.stderr or done.stdout)
    return done.stdout


def complaint(lead: str, output: str) -> SetupError:
    """A rule's text can name a patient. Logs drop lines that begin with a tab, so only those may quote it."""
    lines = []
    for line in output.strip().splitlines():
        masked = line if line.startswith("\t") else _QUOTED.sub("…", line)
        lines += [masked] if masked == line else [masked, f"\t{', '.join(_QUOTED.findall(line))}"]
    return SetupError("\n".join([f"{lead}:", *lines]))


@lru_cache(maxsize=256)
def parse(opa: Path, name: str, source: bytes) -> Json:
    arguments = ("parse", "--format=json", "--json-include=locations,-comments", name)
    done = run_opa(opa, *arguments, files={name: source})
    if done.returncode:
        # The same again, as sentences.
        opa_output(opa, "check", name, files={name: source})
    module: Json = orjson.loads(done.stdout)
    return module


def terms(node: Any, *, skip_negated: bool = False) -> Iterator[Json]:
    """Every term in a syntax tree, outermost first."""
    if type(node) is dict and not (skip_negated and node.get("negated")):
        if "type" in node:
            yield node
        node = [value for key, value in node.items() if key not in ("location", "annotations")]
    if type(node) is list:
        for item in node:
            yield from terms(item, skip_negated=skip_negated)


def fixed_path(parts: list[Json]) -> list[str]:
    """The parts of a reference, up to the first that is only known at run time."""
    path = [parts[0]["value"]] if parts[0]["type"] == "var" else []
    for part in parts[1:] if path else ():
        if part["type"] != "string":
            break
        path.append(part["value"])
    return path
