"""The gateway, put together from its settings."""

import asyncio
import logging
import os
import pwd
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

from chartgate.audit.log import AuditLog
from chartgate.chart.call import Backends
from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json
from chartgate.identity.grant import Grant
from chartgate.identity.saved import saved_grant
from chartgate.listening import listening
from chartgate.policy.bundle import PolicySource
from chartgate.policy.client import Policy, PolicyUnavailable
from chartgate.policy.local_opa import LocalOpa, local_opa
from chartgate.secret import deployment_secret
from chartgate.server.admin import admin_app
from chartgate.server.pipeline import Pipeline, Reply, Request
from chartgate.settings import MIB, NO_PATIENT, Settings
from chartgate.store.opening import open_state
from chartgate.upstream.client import FhirServer

OPA_START_S = 20
# The most that hosted sign-in keeps for those who have not yet signed in, and for those who have.
VISITOR_BYTES = 32 * MIB
MEMBER_BYTES = 128 * MIB

log = logging.getLogger(__name__)


class Gateway:
    """`async with Gateway(settings) as gateway`, then `call` it or serve it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings.checked()
        self.local_opa: LocalOpa | None = None
        self._grant: Grant | None = None

    async def __aenter__(self) -> Self:
        settings = self.settings
        async with AsyncExitStack() as stack:
            self._secret = secret = deployment_secret(settings, create=True)
            self._state = state = await stack.enter_async_context(open_state(settings, secret))
            self.audit = await stack.enter_async_context(AuditLog(settings.state_path / "audit", secret))
            self._server = server = await stack.enter_async_context(FhirServer(settings))
            if not settings.signs_callers_in:
                await self._local_grant()
            self.policy = await self._open_policy(stack)
            retained = state.store("retained", settings.retention_bytes)
            backends = Backends(settings, server, self.policy, retained, secret)
            self._pipeline = Pipeline(backends, self.audit, state)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def call(self, tool: str, /, **arguments: Any) -> Json:
        """A tool's result, as `structuredContent` has it. A failure is a result with `error`."""
        return (await self.reply(tool, arguments)).body

    async def reply(self, tool: str, arguments: Json, client: str = "library") -> Reply:
        return await self._pipeline.call(Request(await self._local_grant(), tool, arguments, client))

    @asynccontextmanager
    async def serve_admin(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
        """Yield the origin of /healthz, /readyz and /metrics."""
        bundles = self.local_opa.bundles if self.local_opa else None
        app = admin_app(self._pipeline.metrics, self.policy, self.audit, self._state, bundles)
        async with listening(app, host, port, grace_s=0.1) as origin:
            yield origin

    # The SDK takes most of a second to import, so only serving pays for it.

    async def serve_stdio(self) -> None:
        from chartgate.server.stdio import serve_stdio

        await serve_stdio(self._pipeline, await self._local_grant())

    @asynccontextmanager
    async def serve_http(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
        """Yield the URL of the MCP endpoint."""
        from chartgate.server.http import serve_http
        from chartgate.server.ways_in import open_door

        async with (
            open_door(
                self.settings,
                self._secret,
                visitors=self._state.store("visitors", VISITOR_BYTES),
                members=self._state.store("members", MEMBER_BYTES),
            ) as door,
            serve_http(self._pipeline, door, host, port) as url,
        ):
            yield url

    async def _local_grant(self) -> Grant:
        self._grant = self._grant or await local_grant(self.settings, self._server, f"local:{_user_name()}")
        return self._grant

    async def _open_policy(self, stack: AsyncExitStack) -> Policy:
        settings = self.settings
        if settings.opa_url:
            policy = await stack.enter_async_context(Policy(settings.opa_url, settings.opa_token))
            try:
                await policy.probe()
            except PolicyUnavailable as error:
                # A sidecar may start after us.
                log.warning("Not ready, and nothing is released, while %s", error.cause)
            return policy
        self.local_opa = await stack.enter_async_context(local_opa(PolicySource.from_settings(settings)))
        policy = await stack.enter_async_context(Policy(self.local_opa.url, self.local_opa.token))
        await _first_probe(policy, self.local_opa)
        return policy


async def local_grant(settings: Settings, server: FhirServer, caller: str) -> Grant:
    """For whoever runs this process: what the settings name, or else what `chartgate login` saved."""
    if settings.names_access:
        return Grant.from_settings(settings, caller)
    if grant := await saved_grant(settings, server.transport.send):
        return grant
    raise SetupError(NO_PATIENT)


async def _first_probe(policy: Policy, opa: LocalOpa) -> None:
    cause = "OPA did not answer"
    with suppress(TimeoutError):
        async with asyncio.timeout(OPA_START_S):
            while True:
                loaded = opa.bundles.activated
                try:
                    await policy.probe()
                    return
                except PolicyUnavailable as error:
                    cause = error.cause
                if loaded:
                    break
                await asyncio.sleep(0.01)
    raise SetupError(f"Cannot start, because {cause}. {opa.last_words}".strip())


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container's user need not have a name.
        return str(os.getuid())
