"""Where a login lies: a file for each FHIR server, which holds the tokens unless the keyring does."""

import asyncio
import fcntl
import hashlib
import os
import secrets
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from chartgate.identity.smart_tokens import SignIn, SmartError
from chartgate.secret import sync_folder
from chartgate.settings import Settings

KEYRING_SERVICE = "chartgate"
LOCK_WAIT_S = 60
LOG_IN = "Run `chartgate login`."


class Login(NamedTuple):
    client_id: str
    sign_in: SignIn
    in_keyring: bool


class Unreadable(SmartError):
    pass


class _File(msgspec.Struct, kw_only=True):
    version: Literal[1]
    fhir_url: str
    client_id: str
    # New at each write, so that the file changes even when the tokens are elsewhere.
    revision: str
    sign_in: SignIn | None


class LoginStore:
    """Hold `locked()` around `read`, `write` and `delete`. A keyring may wait for its user, so they use a thread."""

    def __init__(self, settings: Settings) -> None:
        self._fhir_url = settings.fhir_url.rstrip("/")
        name = hashlib.sha256(self._fhir_url.encode()).hexdigest()[:32]
        self.path = settings.state_path.resolve() / "logins" / f"{name}.json"
        # Two state folders have two locks, so they must not share a refresh token.
        self._account = f"{self._fhir_url} in {self.path.parent}"

    def snapshot(self) -> bytes:
        """Changes with each login, refresh and logout. Empty when nobody is logged in."""
        with _file_errors(), suppress(FileNotFoundError):
            return self.path.read_bytes()
        return b""

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        with _file_errors():
            self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.parent.mkdir(mode=0o700, exist_ok=True)
            lock = self.path.with_suffix(".lock").open("a")
        with lock:
            for _ in range(LOCK_WAIT_S * 50):
                with _file_errors(), suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(1 / 50)
            else:
                raise SmartError("Another Chartgate process holds the saved login.", "Stop it, or try again.")
            yield

    async def read(self) -> Login | None:
        return await asyncio.to_thread(self._read)

    async def write(self, login: Login) -> Login:
        """Returns the login as stored: in the file, if the keyring did not take it."""
        return await asyncio.to_thread(self._write, login)

    async def delete(self) -> None:
        await asyncio.to_thread(self._delete)

    def _read(self) -> Login | None:
        if not (content := self.snapshot()):
            return None
        try:
            file = msgspec.json.decode(content, type=_File)
            sign_in = file.sign_in or msgspec.json.decode(self._from_keyring(), type=SignIn)
        except ValueError:
            raise Unreadable("The saved login is damaged, or from a later release.", LOG_IN) from None
        return Login(file.client_id, sign_in, in_keyring=file.sign_in is None)

    def _write(self, login: Login) -> Login:
        if not login.in_keyring:
            with suppress(SmartError):
                self._clear_keyring()
        in_keyring = login.in_keyring and self._to_keyring(msgspec.json.encode(login.sign_in).decode())
        file = _File(
            version=1,
            fhir_url=self._fhir_url,
            client_id=login.client_id,
            revision=secrets.token_hex(8),
            sign_in=None if in_keyring else login.sign_in,
        )
        # A temporary file is private from its first moment.
        with _file_errors(), tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(msgspec.json.encode(file))
                draft.flush()
                os.fsync(draft.fileno())
            Path(draft.name).replace(self.path)
            sync_folder(self.path.parent)
        return login._replace(in_keyring=in_keyring)

    def _delete(self) -> None:
        self._clear_keyring()
        with _file_errors():
            self.path.unlink(missing_ok=True)

    def _clear_keyring(self) -> None:
        """Only if the file points there: a keyring may prompt its user."""
        with suppress(ValueError):
            if msgspec.json.decode(self.snapshot(), type=_File).sign_in is None and self._from_keyring():
                import keyring

                with _keyring_errors():
                    keyring.delete_password(KEYRING_SERVICE, self._account)

    def _from_keyring(self) -> str:
        import keyring

        with _keyring_errors():
            return keyring.get_password(KEYRING_SERVICE, self._account) or ""

    def _to_keyring(self, text: str) -> bool:
        import keyring

        with suppress(SmartError), _keyring_errors():
            keyring.set_password(KEYRING_SERVICE, self._account, text)
            return self._from_keyring() == text  # A keyring that is switched off takes anything.
        with suppress(SmartError), _keyring_errors():
            keyring.delete_password(KEYRING_SERVICE, self._account)
        return False


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SmartError(f"The saved login cannot be used: {error.strerror}.", "Check state_dir.") from None


@contextmanager
def _keyring_errors() -> Iterator[None]:
    try:
        yield
    except Exception:  # Each backend has errors of its own.
        raise SmartError(
            "The login is in the system keyring, which is locked or out of reach.",
            "Unlock it, or run `chartgate login --no-keyring`.",
        ) from None
