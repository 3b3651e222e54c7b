"""The deployment's one secret, and the keys that are derived from it."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from chartgate.errors import SetupError
from chartgate.settings import Settings

SHORTEST = 16


def deployment_secret(settings: Settings, *, create: bool) -> bytes:
    """The `secret` setting, else what `<state_dir>/secret` holds. `create` generates a missing file."""
    if settings.secret:
        return settings.secret.encode(errors="surrogateescape")
    path = settings.state_path / "secret"
    try:
        if not path.exists():
            if not create:
                raise SetupError(f"There is no secret in {path}. Set state_dir or secret as on the gateway.")
            _generate(path)
        secret = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot use the secret in {path}: {error}. Check the setting state_dir.") from None
    if len(secret) < SHORTEST:
        raise SetupError(f"The secret in {path} has fewer than {SHORTEST} characters. Restore it.")
    return secret.encode()


def derive_key(secret: bytes, purpose: str) -> bytes:
    """A 32-byte key that tells nothing about the secret, or about the key for another purpose."""
    return hmac.digest(secret, f"chartgate/{purpose}".encode(), "sha256")


def sync_folder(folder: Path) -> None:
    """Make the names of new files outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _generate(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".secret-") as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        # A link appears whole and never replaces: of gateways that start together, the first wins.
        with suppress(FileExistsError):
            os.link(draft.name, path)
    sync_folder(path.parent)
