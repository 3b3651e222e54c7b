"""Appending to a chain that this process alone holds. Everything here blocks."""

import fcntl
import logging
import os
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from chartgate.audit.files import chains_in, locked, part_path, tail_of
from chartgate.audit.lines import BadLine, Head, Keys, OtherKey
from chartgate.errors import SetupError
from chartgate.secret import sync_folder

logger = logging.getLogger(__name__)
sync_data = getattr(os, "fdatasync", os.fsync)


class Chain:
    """After a failed append, close this and claim a chain again: that starts from what is on disk."""

    def __init__(self, folder: Path, name: str, keys: Keys, part_bytes: int) -> None:
        self._folder, self._name, self._keys, self._part_bytes = folder, name, keys, part_bytes
        with ExitStack() as on_failure:
            self._lock = on_failure.enter_context(_open_private(folder / f"{name}.lock"))
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            numbers = chains_in(folder).get(name, [])
            self._head = _head_of(folder, name, numbers, keys)
            self._open_part(max(numbers, default=1))
            on_failure.pop_all()

    @classmethod
    def claim(cls, folder: Path, keys: Keys, part_bytes: int) -> "Chain":
        """Continue a chain that no other process holds, or else begin one."""
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)
        sound = [
            name for name, numbers in chains_in(folder).items() if _ends_well(folder, name, numbers, keys)
        ]
        for name in sound:
            try:
                return cls(folder, name, keys, part_bytes)
            except (BlockingIOError, PermissionError, BadLine):
                continue
        return cls(folder, secrets.token_hex(6), keys, part_bytes)

    def append(self, entries: Sequence[bytes]) -> None:
        """Make all of the encoded entries durable, or none."""
        if self._size >= self._part_bytes:
            self._file.close()
            self._open_part(self._number + 1)
        head, lines = self._head, []
        for entry in entries:
            line, head = self._keys.seal(self._name, head, entry)
            lines.append(line)
        self._write(b"".join(lines))
        self._head = head

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _open_part(self, number: int) -> None:
        self._number, self._path = number, part_path(self._folder, self._name, number)
        with ExitStack() as on_failure:
            self._file = on_failure.enter_context(_open_private(self._path))
            self._inode = os.fstat(self._file.fileno()).st_ino
            sync_folder(self._folder)
            tail = tail_of(self._path)
            self._size = tail.end
            if tail.torn:  # Its writer died before any call was answered on the strength of it.
                with locked(self._file, fcntl.LOCK_EX):
                    self._file.truncate(tail.end)
            if tail.end and os.pread(self._file.fileno(), 1, tail.end - 1) != b"\n":
                self._write(b"\n")
            on_failure.pop_all()

    def _write(self, data: bytes) -> None:
        with locked(self._file, fcntl.LOCK_EX):
            found = self._path.stat()
            if (found.st_ino, found.st_size) != (self._inode, self._size):
                raise OSError("another program changed or replaced the file")
            try:
                written = 0
                while written < len(data):
                    written += self._file.write(data[written:])
                sync_data(self._file.fileno())
            except OSError:
                self._file.truncate(self._size)
                raise
        self._size += len(data)


def _open_private(path: Path) -> BinaryIO:
    return open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def _head_of(folder: Path, name: str, numbers: Sequence[int], keys: Keys) -> Head:
    for number in reversed(numbers):
        if line := tail_of(part_path(folder, name, number)).line:
            link = keys.check(line)
            return Head(link.n, link.mac)
    return Head()


def _ends_well(folder: Path, name: str, numbers: Sequence[int], keys: Keys) -> bool:
    try:
        _head_of(folder, name, numbers, keys)
    except OtherKey:
        raise SetupError(
            f"The audit log in {folder} was written under a different secret. "
            "Restore that secret, or move the folder away to begin a new log."
        ) from None
    except BadLine as fault:
        logger.warning("Audit chain %s is left as it is, because of its last line: %s.", name, fault)
        return False
    except PermissionError:  # The chain of a gateway that runs as another user.
        return False
    return True
