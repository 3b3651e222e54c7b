"""The admin listener: /healthz, /readyz and /metrics. It asks for no token and knows nothing of patients."""

import asyncio

from aiohttp import web

from chartgate.audit.log import AuditLog
from chartgate.policy.bundle_server import BundleServer
from chartgate.policy.client import Policy, PolicyUnavailable
from chartgate.server.metrics import Metrics
from chartgate.store.interface import State, StoreUnavailable

# Short, so that a scrape still succeeds while OPA hangs.
PROBE_S = 2
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def admin_app(
    metrics: Metrics, policy: Policy, audit: AuditLog, state: State, bundles: BundleServer | None
) -> web.Application:
    """`bundles` is None with a sidecar, whose edits the gateway does not see."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="Alive.\n")

    async def readyz(_: web.Request) -> web.Response:
        if cause := await _why_not_ready(policy, audit, state):
            return web.Response(status=503, text=f"Not ready, because {cause}.\n")
        return web.Response(text="Ready.\n")

    async def scrape(_: web.Request) -> web.Response:
        body = metrics.exposition(
            ready=not await _why_not_ready(policy, audit, state),
            revision=policy.revision,
            edit_refused=bundles is not None and not bundles.last_edit_ok,
        )
        return web.Response(body=body, headers={"Content-Type": _METRICS_TYPE})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return app


async def _why_not_ready(policy: Policy, audit: AuditLog, state: State) -> str | None:
    try:
        async with asyncio.timeout(PROBE_S):
            await policy.probe()
    except PolicyUnavailable as error:
        return error.cause
    except TimeoutError:
        return f"OPA did not answer within {PROBE_S} s"
    try:
        await state.probe()
    except StoreUnavailable as error:
        return error.cause
    return None if audit.healthy else "the audit log cannot be written"
