"""Finding data files, and parsing them into JSON documents that know where they came from."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import loads

_DATA_FILE = re.compile(r".*\.(json|ndjson|jsonl)(\.gz)?", re.IGNORECASE)
_ONE_A_LINE = re.compile(r".*\.(ndjson|jsonl)(\.gz)?", re.IGNORECASE)
# What other records refer to, as Synthea and bulk exports name the files.
_SHARED = ("hospitalinformation", "organization", "location", "practitioner")


class Document(NamedTuple):
    place: str
    value: Any


def data_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once, in a fixed order that starts with the shared records."""
    found = {file.resolve(): file for path in paths for file in _files_at(path)}
    return sorted(found.values(), key=lambda file: not file.name.lower().startswith(_SHARED))


def _files_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise SetupError(f"{path}: there is no such file or folder.")
    files = [
        file
        for file in sorted(path.rglob("*"))
        if _DATA_FILE.fullmatch(file.name)
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise SetupError(f"{path}: this folder has no .json, .ndjson or .jsonl file, gzipped or not.")
    return files


def documents(file: Path) -> Iterator[Document]:
    """The file's one document, or one for each line of NDJSON."""
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            if not _ONE_A_LINE.fullmatch(file.name):
                yield Document(str(file), _parse(stream.read(), file, 1))
                return
            for number, line in enumerate((line for chunk in stream for line in chunk.splitlines()), 1):
                if line.removeprefix(codecs.BOM_UTF8).strip():
                    yield Document(f"{file}, line {number}", _parse(line, file, number))
    except (OSError, EOFError, zlib.error) as error:
        raise SetupError(f"{file}: cannot be read: {error}.") from None


def _parse(data: bytes, file: Path, first_line: int) -> Any:
    try:
        text = data.decode("utf-8-sig")
        return loads(text)
    except UnicodeDecodeError as error:
        position, cause = error.start, "not UTF-8, which FHIR requires. Save it as UTF-8"
    except ValueError as error:
        at_byte = re.search(r" \(byte (\d+)\)", str(error))
        position = int(at_byte[1]) if at_byte else len(data.rstrip())
        cause = f"not valid JSON: {str(error).partition(' (byte')[0].removeprefix('JSON is malformed: ')}"
        if "trailing characters" in cause or ("truncated" in cause and _ONE_A_LINE.fullmatch(file.name)):
            cause += ". A .json file holds one document, and an .ndjson file one on each line"
    line = first_line + data.count(b"\n", 0, position)
    raise SetupError(f"{file}, line {line}: {cause}.")
