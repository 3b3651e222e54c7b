"""Reading the log. Every line is checked against its seal and its place before anyone sees it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from chartgate.audit.entry import Entry
from chartgate.audit.files import PART_NAME, chains_in, part_path, tail_of
from chartgate.audit.lines import BadLine, Head, Keys, Link, bare
from chartgate.errors import SetupError

# Told the bytes read so far, and the bytes in all.
Progress = Callable[[int, int], None]
PROGRESS_LINES = 4096


@dataclass
class Summary:
    heads: dict[str, Head] = field(default_factory=dict)  # of the chains that hold records
    torn: list[Path] = field(default_factory=list)  # files that end in a write which never finished

    @property
    def records(self) -> int:
        return sum(head.n for head in self.heads.values())

    @property
    def chains(self) -> int:
        return len(self.heads)


def verify(
    folder: Path,
    secret: bytes,
    *,
    checkpoint: Mapping[str, Head] | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Check the whole log, or raise SetupError that names the first bad line."""
    reading = _Reading(folder, Keys(secret), checkpoint or {}, progress)
    for _ in reading.lines():
        pass
    return reading.summary


def verified_entries(
    folder: Path, secret: bytes, *, mentioning: str = "", progress: Progress | None = None
) -> Iterator[tuple[Link, Entry]]:
    """The entries, chain by chain, up to SetupError at a bad line. `mentioning` spares decoding the rest."""
    decode, wanted = msgspec.json.Decoder(Entry).decode, mentioning.encode()
    for link, line in _Reading(folder, Keys(secret), {}, progress).lines():
        if wanted in line:
            yield link, decode(line)


@dataclass
class _Reading:
    folder: Path
    keys: Keys
    checkpoint: Mapping[str, Head]
    progress: Progress | None
    summary: Summary = field(default_factory=Summary)
    done_bytes: int = 0
    total_bytes: int = 0

    def lines(self) -> Iterator[tuple[Link, bytes]]:
        try:
            chains = chains_in(self.folder)
            for path in self.folder.glob("*.jsonl"):
                if not PART_NAME.fullmatch(path.name):
                    raise SetupError(f"{path} is not named like a chain's file. Rename it or move it away.")
                self.total_bytes += path.stat().st_size
            for chain, numbers in chains.items():
                yield from self._chain(chain, numbers)
        except OSError as error:
            raise SetupError(f"Cannot read the audit log: {error}. Check the setting state_dir.") from None
        self._check_nothing_is_cut_off(chains)

    def _chain(self, chain: str, numbers: list[int]) -> Iterator[tuple[Link, bytes]]:
        n, mac = Head()
        kept = self.checkpoint.get(chain, Head())
        for expected, number in enumerate(numbers, 1):
            path = part_path(self.folder, chain, expected)
            if number != expected:
                raise SetupError(f"{path} is missing: it was deleted or renamed.")
            for line_number, line in self._whole_lines(path):
                try:
                    link = self.keys.check(line)
                    if link.n != n + 1 or link.prev != mac or link.chain != chain:
                        raise BadLine(_misplacement(link, chain, n + 1))
                    if link.n == kept.n and link.mac != kept.mac:
                        raise BadLine(
                            "it differs from the checkpoint; the chain was cut off and then continued"
                        )
                except BadLine as fault:
                    raise SetupError(f"{path}, line {line_number}: {fault}.") from None
                n, mac = link.n, link.mac
                yield link, line
        if n:
            self.summary.heads[chain] = Head(n, mac)

    def _whole_lines(self, path: Path) -> Iterator[tuple[int, bytes]]:
        tail = tail_of(path)
        if tail.torn:
            self.summary.torn.append(path)
        stop = self.done_bytes + tail.end  # A running gateway may append past it.
        with path.open("rb", buffering=1024 * 1024) as file:
            for number, raw in enumerate(file, 1):
                if self.done_bytes >= stop:
                    break
                self.done_bytes += len(raw)
                if self.progress and number % PROGRESS_LINES == 0:
                    self.progress(self.done_bytes, self.total_bytes)
                if line := bare(raw):
                    yield number, line

    def _check_nothing_is_cut_off(self, chains: Mapping[str, list[int]]) -> None:
        for chain, kept in self.checkpoint.items():
            if chain not in chains:
                raise SetupError(
                    f"{part_path(self.folder, chain, 1)} is missing: its chain, "
                    f"which had reached record {kept.n} at the checkpoint, was deleted."
                )
            if (n := self.summary.heads.get(chain, Head()).n) < kept.n:
                raise SetupError(
                    f"{part_path(self.folder, chain, chains[chain][-1])} ends at record {n}, but the "
                    f"checkpoint has {kept.n}: its tail was cut off, or a later file was deleted."
                )


def _misplacement(link: Link, chain: str, expected: int) -> str:
    if link.chain != chain:
        return f"it was moved here from chain {link.chain}"
    if link.n > expected:
        return f"record {link.n} stands where {expected} belongs; lines were deleted or reordered"
    if link.n < expected:
        return f"record {link.n} stands where {expected} belongs; it was repeated or reordered"
    return "it does not follow the line before; two copies of the chain were spliced"
