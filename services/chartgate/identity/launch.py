"""A standalone launch that comes back to this computer's loopback address (RFC 8252)."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from chartgate.identity.saved import grant_of
from chartgate.identity.saved_store import Login, LoginStore
from chartgate.identity.smart import Attempt, Send, SmartClient, SmartError
from chartgate.listening import listening
from chartgate.settings import Settings


async def log_in(
    settings: Settings,
    send: Send,
    visit: Callable[[str], Awaitable[object]],
    *,
    port: int = 0,
    timeout_s: float = 300,
    use_keyring: bool = True,
) -> Login:
    """Sign in and save the login. `visit` gets the URL for the browser. A failure leaves an earlier login."""
    client, store = SmartClient(settings, send), LoginStore(settings)
    attempt: Attempt | None = None
    outcome: asyncio.Task[Login] | None = None
    answered = asyncio.Event()

    async def finish(attempt: Attempt, query: dict[str, str]) -> Login:
        sign_in = await client.finish(attempt, query)
        grant_of(sign_in, settings)  # A login that no gateway would accept fails now.
        async with store.locked():
            return await store.write(Login(settings.smart_client_id, sign_in, use_keyring))

    async def callback(request: web.Request) -> web.Response:
        nonlocal outcome
        # A stale tab or another program must not end the wait.
        if not (attempt and attempt.answered_by(request.query)):
            return _page("This answer belongs to another sign-in. Use the link that was printed last.", 400)
        outcome = outcome or asyncio.create_task(finish(attempt, dict(request.query)))
        answered.set()
        try:
            await asyncio.shield(outcome)
        except SmartError as error:
            return _page(f"Chartgate is not signed in. {error.message} {error.fix}", 400)
        return _page("Chartgate is signed in. You can close this tab.", 200)

    app = web.Application()
    app.router.add_get("/callback", callback, allow_head=False)
    async with listening(app, port=port, grace_s=1) as origin:
        attempt = await client.begin(f"{origin}/callback")
        try:
            async with asyncio.timeout(timeout_s):
                await visit(attempt.url)
                await answered.wait()
        except TimeoutError:
            raise SmartError(
                f"The browser did not come back within {timeout_s:g} s.",
                f"Try again, and check that {attempt.redirect_uri} is registered for the app.",
            ) from None
        assert outcome
        return await outcome


def _page(text: str, status: int) -> web.Response:
    return web.Response(text=text, status=status, headers={"Cache-Control": "no-store"})
