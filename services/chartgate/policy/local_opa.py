"""The gateway's own OPA process: loopback, a random port and token, decisions only."""

import asyncio
import logging
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import orjson

from chartgate.errors import SetupError
from chartgate.policy.bundle import PolicySource
from chartgate.policy.bundle_server import LONG_POLL_S, BundleServer
from chartgate.policy.programs import find_opa

START_S = 20
RESTART_AFTER_S = 0.2
# One gateway cannot keep more than a core of OPA busy, and OPA's small heap needs collecting rarely.
_GO_RUNTIME = {"GOMAXPROCS": "1", "GOGC": "400"}
# The shell becomes OPA. Its child waits for our end of stdin to close, which even `kill -9` does.
_END_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; rm -rf "$CLEAN_UP"; kill -9 0) 2>/dev/null & exec "$@"'

log = logging.getLogger(__name__)


class LocalOpa:
    def __init__(self, opa: Path, bundles: BundleServer, bundles_url: str, bundles_token: str) -> None:
        self.bundles = bundles
        self.token = secrets.token_urlsafe()
        self.pid: int | None = None
        self.last_words = ""
        self._opa = opa
        self._port = _free_port()
        self._config = {
            "services": {
                "gateway": {"url": bundles_url, "credentials": {"bearer": {"token": bundles_token}}}
            },
            "bundles": {
                "chartgate": {
                    "service": "gateway",
                    "resource": "bundle.tar.gz",
                    "polling": {"long_polling_timeout_seconds": LONG_POLL_S},
                }
            },
        }

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}"

    async def until_active(self) -> None:
        try:
            async with asyncio.timeout(START_S):
                while not self.bundles.activated:
                    await asyncio.sleep(0.01)
        except TimeoutError:
            raise SetupError(f"OPA did not start. {self.last_words}".strip()) from None

    async def supervise(self) -> None:
        while True:
            await self._run_once()
            log.error("OPA stopped; starting it again")
            await asyncio.sleep(RESTART_AFTER_S)

    async def _run_once(self) -> None:
        # Tokens go in private files, because other users can read a command line.
        with tempfile.TemporaryDirectory(prefix="chartgate-opa-", ignore_cleanup_errors=True) as folder:
            Path(folder, "config.json").write_bytes(orjson.dumps(self._config))
            Path(folder, "token.json").write_bytes(orjson.dumps({"gateway": {"token": self.token}}))
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _END_WITH_PARENT, "sh", self._opa, "run", "--server"),
                *(f"--addr=127.0.0.1:{self._port}", "--authentication=token", "--authorization=basic"),
                *("--skip-version-check", "--log-level=error", "--config-file=config.json", "token.json"),
                cwd=folder,
                env={"PATH": "/usr/bin:/bin", "CLEAN_UP": folder, **_GO_RUNTIME},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
            assert process.stdin and process.stderr
            self.pid = process.pid
            try:
                while output := await process.stderr.read(4096):
                    self.last_words = output.decode(errors="replace")
            finally:
                process.stdin.close()
                await process.wait()


@asynccontextmanager
async def local_opa(source: PolicySource) -> AsyncIterator[LocalOpa]:
    opa, token = await find_opa(), secrets.token_urlsafe()
    bundles = BundleServer(source, opa, token)
    async with bundles.running() as url:
        local = LocalOpa(opa, bundles, url, token)
        supervising = asyncio.create_task(local.supervise())
        try:
            yield local
        finally:
            supervising.cancel()
            with suppress(asyncio.CancelledError):
                await supervising


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
