"""Signed chain heads. Kept elsewhere, they show what a chain alone cannot: that its end is gone."""

import hmac
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from chartgate.audit.lines import Head
from chartgate.errors import SetupError
from chartgate.secret import derive_key

VERSION = 1


class Checkpoint(msgspec.Struct):
    v: int
    time: str
    heads: dict[str, Head]
    signature: str = ""


def sign_checkpoint(heads: Mapping[str, Head], secret: bytes) -> str:
    checkpoint = Checkpoint(VERSION, datetime.now(UTC).isoformat(timespec="seconds"), dict(heads))
    checkpoint.signature = _signature(checkpoint, secret)
    return msgspec.json.encode(checkpoint).decode()


def read_checkpoint(path: Path, secret: bytes) -> dict[str, Head]:
    try:
        checkpoint = msgspec.convert(json.loads(path.read_bytes()), Checkpoint)
    except (OSError, ValueError, RecursionError) as error:
        raise SetupError(
            f"{path} does not hold one checkpoint from `chartgate audit checkpoint`: {error}"
        ) from None
    if checkpoint.v != VERSION:
        raise SetupError(f"{path} has unknown format version {checkpoint.v}; this release reads {VERSION}.")
    if not hmac.compare_digest(
        _signature(checkpoint, secret).encode(), checkpoint.signature.encode(errors="replace")
    ):
        raise SetupError(f"{path} does not match its signature: it was edited, or made under another secret.")
    return checkpoint.heads


def _signature(checkpoint: Checkpoint, secret: bytes) -> str:
    signed = json.dumps([checkpoint.v, checkpoint.time, checkpoint.heads], sort_keys=True).encode()
    return hmac.digest(derive_key(secret, "audit checkpoint"), signed, "sha256").hex()
