"""How chains lie in the audit folder, for the writer and for readers."""

import fcntl
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from chartgate.audit.lines import bare

PART_NAME = re.compile(r"([0-9a-f]{12})-([0-9]{6,})\.jsonl")


class Tail(NamedTuple):
    line: bytes  # the last whole line, bare; empty if there is none
    end: int  # where whole lines end
    torn: bool  # whether the beginning of a line follows


def part_path(folder: Path, chain: str, number: int) -> Path:
    return folder / f"{chain}-{number:06d}.jsonl"


def chains_in(folder: Path) -> dict[str, list[int]]:
    """Each chain, with the numbers of its files in order."""
    chains: dict[str, list[int]] = {}
    for path in folder.iterdir():
        if name := PART_NAME.fullmatch(path.name):
            chains.setdefault(name[1], []).append(int(name[2]))
    return {chain: sorted(numbers) for chain, numbers in sorted(chains.items())}


@contextmanager
def locked(file: BinaryIO, how: int) -> Iterator[None]:
    fcntl.flock(file, how)
    try:
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)


def tail_of(path: Path) -> Tail:
    """How a file ends. Waits out a write in progress, which might yet be taken back."""
    with path.open("rb") as file, locked(file, fcntl.LOCK_SH):
        if not (size := os.fstat(file.fileno()).st_size):
            return Tail(b"", 0, torn=False)
        with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as content:
            unended = content.rfind(b"\n") + 1
            torn = _is_torn(bare(content[unended:]))
            end = stop = unended if torn else size
            line = b""
            while stop and not line:
                start = content.rfind(b"\n", 0, stop - 1) + 1
                line, stop = bare(content[start:stop]), start
            return Tail(line, end, torn)


def _is_torn(unended: bytes) -> bool:
    """A whole object that lacks only its line end is a line like any other."""
    try:
        msgspec.json.decode(unended, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return bool(unended)
    return False
