"""The login that `chartgate login` saved, shared by every gateway on this computer."""

import asyncio
import time
from contextlib import suppress

import msgspec

from chartgate.errors import SetupError
from chartgate.identity.grant import Grant
from chartgate.identity.refusals import NothingGranted
from chartgate.identity.saved_store import LOG_IN, Login, LoginStore, Unreadable
from chartgate.identity.smart import Send, SignIn, SignInEnded, SmartClient, SmartError
from chartgate.settings import Settings

REFRESH_EARLY_S = 60
REFRESH_AGAIN_S = 5


class NotRevoked(SetupError):
    def __init__(self, cause: SmartError) -> None:
        super().__init__(
            f"The login is deleted here, but it was not revoked. {cause.message} "
            "Withdraw the app's access in the health system's portal."
        )


async def saved_grant(settings: Settings, send: Send) -> Grant | None:
    """The grant of the login at `fhir_url`, with credentials that refresh. None if there is no login.

    Sends nothing. Raises SetupError if the login cannot be read, or does not suit the settings.
    """
    store = LoginStore(settings)
    try:
        if not store.snapshot():
            return None
        async with store.locked():
            login = await store.read()
        if login is None:
            return None
        return grant_of(login.sign_in, settings, SavedCredentials(settings, send, login.sign_in))
    except SmartError as error:
        raise SetupError(f"{error.message} {error.fix}") from None


def grant_of(sign_in: SignIn, settings: Settings, credentials: "SavedCredentials | None" = None) -> Grant:
    try:
        return Grant.from_sign_in(
            settings,
            patient=sign_in.patient,
            scopes=sign_in.scopes,
            caller=sign_in.caller,
            claims=sign_in.claims,
            credentials=credentials,
        )
    except NothingGranted as error:
        raise SmartError(str(error), LOG_IN) from None


async def log_out(settings: Settings, send: Send) -> bool:
    """Revoke and delete the login, and return whether there was one. Raises NotRevoked, after deleting."""
    store = LoginStore(settings)
    if not store.snapshot():
        return False
    async with store.locked():
        try:
            login = await store.read()
        except Unreadable as error:
            await store.delete()
            raise NotRevoked(error) from None
        await store.delete()
    if login:
        try:
            await _client(settings, send, login).revoke(login.sign_in)
        except SmartError as error:
            raise NotRevoked(error) from None
    return bool(login)


class SavedCredentials:
    """Gives out a token only while the saved login allows what it allowed when the gateway started."""

    def __init__(self, settings: Settings, send: Send, sign_in: SignIn) -> None:
        self._settings = settings
        self._send = send
        self._store = LoginStore(settings)
        self._allowance = _allowance(sign_in)
        self._token = self._rejected = ""
        self._seen = b""
        self._good_until = 0.0
        self._update: asyncio.Task[str] | None = None

    async def token(self) -> str:
        if time.time() < self._good_until and self._store.snapshot() == self._seen:
            return self._token
        if self._update is None or self._update.done():
            self._update = asyncio.create_task(self._updated())
            self._update.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A caller that gives up must not cancel a refresh: its answer holds the only good refresh token.
        return await asyncio.shield(self._update)

    def rejected(self, token: str) -> bool:
        if token == self._token:
            self._rejected, self._good_until = token, 0
        return True

    async def _updated(self) -> str:
        self._good_until = 0
        async with self._store.locked():
            # Another process may have refreshed while this one waited for the lock.
            login = self._unchanged(await self._store.read())
            old = login.sign_in
            rejected, self._rejected = old.access_token == self._rejected, ""
            if rejected or time.time() >= _refresh_at(old):
                try:
                    login = await self._refreshed(login)
                except SignInEnded as error:
                    raise SignInEnded(error.message, LOG_IN) from None
                except SmartError:
                    if rejected or time.time() >= old.expires_at:
                        raise
            current = self._unchanged(login).sign_in
            again_at = min(time.time() + REFRESH_AGAIN_S, current.expires_at)
            self._token, self._seen = current.access_token, self._store.snapshot()
            self._good_until = max(_refresh_at(current), again_at)
        return self._token

    async def _refreshed(self, login: Login) -> Login:
        client = _client(self._settings, self._send, login)
        new = await client.refresh(login.sign_in)
        if new.patient != login.sign_in.patient:
            # Kept, it would open a chart that the user never chose at the next start.
            await self._store.delete()
            with suppress(SmartError):
                await client.revoke(new)
            raise SignInEnded("The server moved the login to another patient, so it was ended.")
        try:
            return await self._store.write(login._replace(sign_in=new))
        except SmartError as error:
            raise SignInEnded(error.message) from None

    def _unchanged(self, login: Login | None) -> Login:
        if login is None:
            raise SignInEnded("The user has logged out.", LOG_IN)
        if _allowance(login.sign_in) != self._allowance:
            raise SignInEnded(
                "The login's user, patient or scopes have changed since the gateway started.",
                "Restart the gateway to use the login as it is now.",
            )
        return login


def _client(settings: Settings, send: Send, login: Login) -> SmartClient:
    return SmartClient(msgspec.structs.replace(settings, smart_client_id=login.client_id), send)


def _allowance(sign_in: SignIn) -> object:
    """Without scopes such as `launch/patient`, which a refresh may well leave out."""
    reading = {scope for scope in sign_in.scopes if scope.startswith(("patient/", "user/", "system/"))}
    return sign_in.caller, sign_in.patient, reading


def _refresh_at(sign_in: SignIn) -> float:
    if not sign_in.refresh_token:
        return float("inf")  # The server says when it is over.
    return sign_in.expires_at - min(REFRESH_EARLY_S, (sign_in.expires_at - sign_in.issued_at) / 4)
