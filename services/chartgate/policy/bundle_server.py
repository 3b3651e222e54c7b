"""Serves the last good bundle over OPA's bundle API, and follows edits to the policy folders."""

import asyncio
import hmac
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from chartgate.errors import SetupError
from chartgate.listening import listening
from chartgate.policy.bundle import Bundle, PolicySource
from chartgate.policy.check import checked
from chartgate.policy.folders import visible_files

LOOK_EVERY_S = 0.25
LONG_POLL_S = 30

log = logging.getLogger(__name__)


class BundleServer:
    def __init__(self, source: PolicySource, opa: Path, token: str) -> None:
        self._source = source
        self._opa = opa
        self._authorization = f"Bearer {token}".encode()
        self._changed = asyncio.Event()
        self._archive = b""
        self.revision = ""
        self.last_edit_ok = True
        self.activated = False  # Whether an OPA has said that it runs a bundle of ours.

    @asynccontextmanager
    async def running(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
        """Yield the URL below which `bundle.tar.gz` and `metrics` are served."""
        state = self._folder_state()
        self._activate(await checked(self._source, self._opa))
        app = web.Application()
        app.router.add_get("/bundle.tar.gz", self._serve)
        app.router.add_get("/metrics", self._metrics)
        async with listening(app, host, port, grace_s=0.01) as url:
            following = asyncio.create_task(self._follow_edits(state))
            try:
                yield url
            finally:
                following.cancel()

    def _activate(self, bundle: Bundle) -> None:
        if bundle.revision != self.revision:
            self._archive, self.revision = bundle.archive(), bundle.revision
            self._changed.set()
            self._changed = asyncio.Event()
        self.last_edit_ok = True

    async def _serve(self, request: web.Request) -> web.Response:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, self._authorization):
            raise web.HTTPUnauthorized
        held = request.headers.get("If-None-Match")
        self.activated |= held == self.revision
        if held == self.revision and "wait=" in request.headers.get("Prefer", ""):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), LONG_POLL_S)
        # This content type tells OPA that it may wait here for the next change.
        headers = {"ETag": self.revision, "Content-Type": "application/vnd.openpolicyagent.bundles"}
        if held == self.revision:
            return web.Response(status=304, headers=headers)
        return web.Response(body=self._archive, headers=headers)

    async def _metrics(self, _: web.Request) -> web.Response:
        # Imported here, so that a gateway with its own OPA starts no slower for it.
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

        registry = CollectorRegistry()
        meaning = "1 while the policy folder holds an edit that failed its check and is not in force."
        Gauge("chartgate_policy_edit_refused", meaning, registry=registry).set(not self.last_edit_ok)
        return web.Response(
            body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    async def _follow_edits(self, loaded: object) -> None:
        # Polling also works on bind mounts and ConfigMaps, where file events get lost.
        previous = loaded
        while self._source.editable:
            await asyncio.sleep(LOOK_EVERY_S)
            state = await asyncio.to_thread(self._folder_state)
            # Wait for the folder to hold still: an editor may delete a file before writing it anew.
            if state == previous != loaded:
                loaded = state
                await self._reload()
            previous = state

    async def _reload(self) -> None:
        try:
            self._activate(await checked(self._source, self._opa))
            log.info("Policy revision %s passed its check", self.revision)
        except (SetupError, OSError) as error:
            self.last_edit_ok = False
            log.error("Policy edit refused; revision %s stays in force. %s", self.revision, error)
        except Exception:
            # Were this task to end, no later edit would apply, and nothing would say so.
            self.last_edit_ok = False
            log.exception("Policy edit refused; revision %s stays in force. Its check failed", self.revision)

    def _folder_state(self) -> object:
        try:
            stats = {path: path.stat() for folder in self._source.editable for path in visible_files(folder)}
        except OSError:
            return None
        return {path: (stat.st_ino, stat.st_ctime_ns, stat.st_size) for path, stat in stats.items()}
