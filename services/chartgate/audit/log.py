"""The gateway's side of the audit: queue an entry, and learn when it is durable."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self
from uuid import uuid4

from chartgate.audit.chain import Chain
from chartgate.audit.entry import Entry
from chartgate.audit.lines import Keys, encode
from chartgate.errors import CallError, SetupError

PART_BYTES = 64 * 1024 * 1024
RETRY_S = 5.0
GATHER_S = 0.002

logger = logging.getLogger(__name__)


class AuditLog:
    """Entries that arrive while the disk is busy go out together, with one sync."""

    def __init__(self, folder: Path, secret: bytes, *, part_bytes: int = PART_BYTES) -> None:
        keys = Keys(secret)
        self.digest = keys.digest
        self.healthy = True  # whether the last write worked
        self._folder = folder
        self._claim = partial(Chain.claim, folder, keys, part_bytes)
        self._chain: Chain | None = None  # touched on the disk thread only
        self._entries: list[bytes] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._open = False
        self._busy = False
        self._retry: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        # One thread keeps the order, and never queues behind name lookups in the default pool.
        self._disk = ThreadPoolExecutor(1, thread_name_prefix="audit")
        try:
            await self._loop.run_in_executor(self._disk, self._held_chain)
        except BaseException as error:
            await self.__aexit__()
            if isinstance(error, OSError):
                raise SetupError(
                    f"Cannot write the audit log in {self._folder}: {error}. Check the setting state_dir."
                ) from None
            raise
        self._open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        if self._retry:
            self._retry.cancel()
        self._flush()
        released = self._loop.run_in_executor(self._disk, self._release)
        self._disk.shutdown(wait=False)
        await asyncio.shield(released)

    def write(self, entry: Entry) -> asyncio.Future[None]:
        """Queue the entry. It is written whether or not the future is awaited, or cancelled."""
        waiter = self._loop.create_future()
        if not self._open:
            _refuse(waiter)
            return waiter
        self._entries.append(encode(entry))
        self._waiters.append(waiter)
        if not self._busy:
            self._flush()
        return waiter

    def _flush(self) -> None:
        self._busy = bool(self._entries)
        if self._busy:
            appended = self._loop.run_in_executor(self._disk, self._append, self._entries)
            appended.add_done_callback(partial(self._answer, self._waiters))
            self._entries, self._waiters = [], []

    def _answer(self, waiters: list[asyncio.Future[None]], appended: asyncio.Future[None]) -> None:
        error = appended.exception()
        self._note_health(error)
        for waiter in waiters:
            if waiter.done():
                continue
            if error:
                _refuse(waiter)
            else:
                waiter.set_result(None)
        if self._open and (self._entries or len(waiters) > 1):
            # Others are calling too. A short wait lets them share the next sync; a lone caller never waits.
            self._loop.call_later(GATHER_S, self._flush)
        else:
            self._flush()

    def _note_health(self, error: BaseException | None) -> None:
        if error and self.healthy:
            logger.error("Calls are refused, because the audit log cannot be written: %s", error)
        elif not error and not self.healthy:
            logger.warning("The audit log is being written again.")
        self.healthy = not error
        if self._retry:
            self._retry.cancel()
        # A gateway that is not ready gets no calls, so recovery cannot wait for one.
        self._retry = self._loop.call_later(RETRY_S, self._write_resumed) if error and self._open else None

    def _write_resumed(self) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.write(
            Entry(
                time=now,
                request=uuid4().hex,
                caller="chartgate",
                client="",
                tool="audit_resumed",
                outcome="ok",
            )
        )

    def _held_chain(self) -> Chain:
        self._chain = self._chain or self._claim()
        return self._chain

    def _append(self, entries: list[bytes]) -> None:
        try:
            self._held_chain().append(entries)
        except OSError:
            self._release()
            raise

    def _release(self) -> None:
        chain, self._chain = self._chain, None
        if chain:
            chain.close()


def _refuse(waiter: asyncio.Future[None]) -> None:
    waiter.set_exception(
        CallError(
            "audit_unavailable",
            "The call could not be recorded in the audit log, so nothing is released.",
            "Try again shortly. If it persists, ask the operator to check the gateway's disk.",
        )
    )
    waiter.exception()  # Marks it as retrieved: a cancelled call never looks.
