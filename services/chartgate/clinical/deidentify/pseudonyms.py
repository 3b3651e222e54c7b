"""Keyed stand-ins for ids, which the gateway can reverse, and for text, which nobody can."""

import base64
import hmac
import re
from functools import lru_cache
from uuid import UUID

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from chartgate.fhir.definitions import RESOURCE_TYPES
from chartgate.secret import derive_key

HIDDEN = "hidden-"
_TYPES = sorted(RESOURCE_TYPES)
_TYPE_BYTES = {name: bytes([index]) for index, name in enumerate(_TYPES)}
_ID_CHARACTERS = b"-."
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PACKED_UUID = b"\xff"  # No UTF-8 text starts with it.
# Padding hides the length of a serial number, which tells how old a record is.
_SHORTEST, _STEP = 20, 12


class Pseudonyms:
    """AES-SIV (RFC 5297) of the type and id: the same on every replica, with nothing stored."""

    def __init__(self, secret: bytes) -> None:
        self._cipher = AESSIV(derive_key(secret, "pseudonyms"))
        self._text_key = derive_key(secret, "hidden text")

    def of(self, resource_type: str, id_: str) -> str:
        if len(id_) == 36 and _UUID.fullmatch(id_):
            # Packed, so that its pseudonym stays within FHIR's 64 characters.
            plain = _TYPE_BYTES[resource_type] + _PACKED_UUID + bytes.fromhex(id_.replace("-", ""))
        else:
            plain = _TYPE_BYTES[resource_type] + id_.encode()
        size = max(len(plain) + (_SHORTEST - len(plain)) % _STEP, _SHORTEST)
        return base64.b64encode(self._cipher.encrypt(plain.ljust(size, b"\0"), None), _ID_CHARACTERS).decode()

    def reveal(self, pseudonym: str) -> tuple[str, str] | None:
        """The real type and id, or None for anything that this secret did not make."""
        try:
            plain = self._cipher.decrypt(base64.b64decode(pseudonym, _ID_CHARACTERS, validate=True), None)
        except (ValueError, InvalidTag):
            return None
        id_ = str(UUID(bytes=plain[2:18])) if plain[1:2] == _PACKED_UUID else plain[1:].rstrip(b"\0").decode()
        return _TYPES[plain[0]], id_

    def hidden(self, text: str) -> str:
        """Equal for equal text, so that unlike things are not counted or averaged as one."""
        return HIDDEN + hmac.digest(self._text_key, text.encode(errors="replace"), "sha256")[:6].hex()


pseudonyms_for = lru_cache(maxsize=8)(Pseudonyms)
