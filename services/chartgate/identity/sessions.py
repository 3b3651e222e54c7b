"""Hosted sign-ins: the gateway's own tokens, and the FHIR server's tokens that stay behind them."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from chartgate.errors import CallError
from chartgate.identity.grant import Grant
from chartgate.identity.refusals import NothingGranted, ProviderDown
from chartgate.identity.smart import TIMEOUT_S, SignIn, SignInEnded, SmartClient, SmartError
from chartgate.identity.vault import Vault, digest
from chartgate.settings import Settings

ACCESS_LIFE_S = 3600
SESSION_LIFE_S = 30 * 86_400
RENEW_EARLY_S = 10
# Hosts refresh from several windows at once, and repeat a request whose answer was lost.
REFRESH_GRACE_S = 30
# Longer than discovery and a token request can take together.
LOCK_LIFE_S = 2 * TIMEOUT_S + 5
LOCK_POLL_S = 0.02

log = logging.getLogger(__name__)


class Session(msgspec.Struct, frozen=True):
    """Written once, so that nothing can bring an ended session back."""

    id: str
    client_id: str
    ends_at: float
    scopes: list[str]
    renewable: bool
    # What the client asked for. It grants nothing, but some clients repeat it when they refresh.
    asked_scopes: list[str] = []

    @property
    def life_s(self) -> float:
        return self.ends_at - time.time()


class Tokens(NamedTuple):
    access: str
    expires_at: float
    refresh: str | None


class Sessions:
    def __init__(self, settings: Settings, vault: Vault, smart: SmartClient) -> None:
        self._settings = settings
        self._vault = vault
        self._smart = smart
        self._renewals: set[asyncio.Task[SignIn]] = set()

    async def close(self) -> None:
        """A renewal that is cut off would lose the only refresh token."""
        await asyncio.gather(*self._renewals, return_exceptions=True)

    async def open(
        self, session_id: str, client_id: str, sign_in: SignIn, asked_scopes: Sequence[str] = ()
    ) -> Session:
        renewable = bool(sign_in.refresh_token)
        ends_at = min(time.time() + SESSION_LIFE_S, float("inf") if renewable else sign_in.expires_at)
        session = Session(session_id, client_id, ends_at, list(sign_in.scopes), renewable, list(asked_scopes))
        await self._vault.put("upstream", session.id, msgspec.to_builtins(sign_in), session.life_s)
        await self._vault.put("session", session.id, msgspec.to_builtins(session), session.life_s)
        return session

    async def end(self, session_id: str) -> None:
        await self._vault.take("session", session_id)
        if upstream := await self._vault.take("upstream", session_id):
            await self.give_back(msgspec.convert(upstream, SignIn))

    async def give_back(self, sign_in: SignIn) -> None:
        try:
            await self._smart.revoke(sign_in)
        except SmartError as error:
            log.warning("An ended sign-in was forgotten, but not revoked at the server: %s", error.message)

    async def issue(self, session: Session, last_access: str = "", last_refresh: str = "") -> Tokens:
        """The last tokens are given as digests."""
        access, life_s = secrets.token_urlsafe(32), min(ACCESS_LIFE_S, session.life_s)
        await self._vault.put("access", digest(access), session.id, life_s)
        # It names its session, so that a spent one is recognised without a record of each.
        refresh = f"{session.id}.{secrets.token_urlsafe(32)}" if session.renewable else None
        if refresh:
            lineage = [last_access, last_refresh, digest(access)]
            await self._vault.put("refresh", digest(refresh), lineage, session.life_s)
        return Tokens(access, time.time() + life_s, refresh)

    async def rotate(self, session: Session, refresh_token: str) -> Tokens | None:
        """A prompt repeat gets the same tokens. A later one means that two parties hold it, and ends the session."""
        spent = digest(refresh_token)
        if lineage := await self._vault.get("refresh", spent):
            older_access, older_refresh, last_access = lineage
            # They are stored before they are offered, so that they work for whoever gets them first.
            tokens = await self.issue(session, last_access, spent)
            if not await self._vault.put_if_absent("successor", spent, list(tokens), REFRESH_GRACE_S):
                await self._vault.take("access", digest(tokens.access))
                await self._vault.take("refresh", digest(tokens.refresh or ""))
            elif await self._vault.take("refresh", spent):
                # The last access token stays good for calls in flight. Older ones go, which bounds a session.
                await self._vault.take("access", older_access)
                await self._vault.take("successor", older_refresh)
                return tokens
            else:  # It was spent, and its successor too, while this request was under way.
                await self._vault.take("successor", spent)
        if successor := await self._vault.get("successor", spent):
            return Tokens(*successor)
        log.warning("A spent refresh token was used, so its sign-in was ended")
        await self.end(session.id)
        return None

    async def of_access_token(self, token: str) -> Session | None:
        session_id = await self._vault.get("access", digest(token))
        return await self._session(session_id) if session_id else None

    async def of_refresh_token(self, token: str) -> Session | None:
        """Also of one that is spent."""
        return await self._session(token.partition(".")[0])

    async def grant_for(self, token: str) -> Grant | None:
        try:
            if not (session := await self.of_access_token(token)):
                return None
            sign_in = await self.upstream(session)
        except SignInEnded:
            return None
        except CallError as error:  # Of the FHIR server's sign-in, or of the store.
            raise ProviderDown(error.message) from None
        return self.grant_of(sign_in, session.client_id, _Credentials(self, session))

    def grant_of(self, sign_in: SignIn, client_id: str, credentials: Any = None) -> Grant:
        """Raises NothingGranted."""
        return Grant.from_sign_in(
            self._settings,
            caller=sign_in.caller,
            issuer=self._settings.fhir_url,
            patient=sign_in.patient,
            scopes=sign_in.scopes,
            claims={**sign_in.claims, "client_id": client_id},
            credentials=credentials,
        )

    async def upstream(self, session: Session, rejected: str = "") -> SignIn:
        """The FHIR server's tokens, renewed if they are about to expire or the server `rejected` them."""
        sign_in = await self._stored(session)
        early_s = min(RENEW_EARLY_S, (sign_in.expires_at - sign_in.issued_at) / 4) if session.renewable else 0
        if sign_in.access_token != rejected and time.time() < sign_in.expires_at - early_s:
            return sign_in
        # A caller that gives up must not cancel it: the old refresh token may be spent by then.
        renewal = asyncio.create_task(self._renew_in_turn(session, sign_in))
        self._renewals.add(renewal)
        renewal.add_done_callback(self._renewals.discard)
        renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(renewal)

    async def _renew_in_turn(self, session: Session, old: SignIn) -> SignIn:
        """The lock is in the store, so that replicas too have one request in flight."""
        if await self._vault.put_if_absent("renewing", session.id, True, LOCK_LIFE_S):
            try:
                stored = await self._stored(session)
                return await self._renew(session, old) if stored == old else stored
            finally:
                await self._vault.take("renewing", session.id)
        while await self._vault.get("renewing", session.id):
            await asyncio.sleep(LOCK_POLL_S)
        if (stored := await self._stored(session)) == old:
            raise SmartError("The sign-in could not be renewed.", "Try again shortly.")
        return stored

    async def _renew(self, session: Session, old: SignIn) -> SignIn:
        try:
            new = await self._smart.refresh(old)
            await self._vault.put("upstream", session.id, msgspec.to_builtins(new), session.life_s)
            self.grant_of(new, session.client_id)
            if new.patient == old.patient and await self._session(session.id):
                return new
        except (SignInEnded, NothingGranted):
            pass
        except SmartError as error:
            log.warning("A sign-in could not be renewed: %s", error.message)
            raise
        await self.end(session.id)
        raise SignInEnded("The sign-in has expired, was revoked, or is no longer for the same chart.")

    async def _session(self, session_id: str) -> Session | None:
        stored = await self._vault.get("session", session_id)
        return msgspec.convert(stored, Session) if stored else None

    async def _stored(self, session: Session) -> SignIn:
        if not (stored := await self._vault.get("upstream", session.id)):
            raise SignInEnded("The sign-in has ended.")
        return msgspec.convert(stored, SignIn)


class _Credentials:
    """An upstream.credentials.Credentials for the length of one request."""

    def __init__(self, sessions: Sessions, session: Session) -> None:
        self._sessions = sessions
        self._session = session
        self._rejected = ""

    async def token(self) -> str:
        return (await self._sessions.upstream(self._session, self._rejected)).access_token

    def rejected(self, token: str) -> bool:
        self._rejected = token
        return True
