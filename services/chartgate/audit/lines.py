"""Format 1: the keys, and how a line is sealed and checked. Logs on disk depend on every byte of this."""

import json
from codecs import BOM_UTF8
from hashlib import blake2b
from hmac import compare_digest
from typing import NamedTuple

import msgspec

from chartgate.audit.entry import Entry
from chartgate.secret import derive_key

VERSION = 1
_OPENING = b'{"v":%d,"key":"%b","chain":"%b","n":%d,"prev":"%b",%b'
_CLOSING = b',"mac":"%b"}'
_CLOSING_SIZE = len(_CLOSING % bytes(32))


class Head(NamedTuple):
    """How many records a chain has, and the seal of its last."""

    n: int = 0
    mac: str = ""


class Link(msgspec.Struct, gc=False):
    """The fields that tie a line into its chain."""

    v: int
    key: str
    chain: str
    n: int
    prev: str
    mac: str


class BadLine(Exception):
    """What is wrong with a line, in words that follow its file and number."""


class OtherKey(BadLine):
    pass


class _Versioned(msgspec.Struct):
    v: int


_decode_link = msgspec.json.Decoder(Link).decode


class Keys:
    def __init__(self, secret: bytes) -> None:
        self.id = derive_key(secret, "audit key id")[:4].hex()
        # Copying a keyed state is cheaper than keying a new one.
        self._names = blake2b(key=derive_key(secret, "audit names"), digest_size=8)
        self._lines = blake2b(key=derive_key(secret, "audit lines"), digest_size=16)

    def digest(self, text: str | bytes) -> str:
        state = self._names.copy()
        state.update(text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text)
        return state.hexdigest()

    def seal(self, chain: str, head: Head, entry: bytes) -> tuple[bytes, Head]:
        """The line that adds an encoded entry to a chain, and the chain's new head."""
        n = head.n + 1
        body = _OPENING % (VERSION, self.id.encode(), chain.encode(), n, head.mac.encode(), entry[1:-1])
        mac = self._mac(body)
        return body + _CLOSING % mac.encode() + b"\n", Head(n, mac)

    def check(self, line: bytes) -> Link:
        """The link of a bare line that these keys sealed, or BadLine."""
        try:
            link = _decode_link(line)
        except (ValueError, RecursionError):
            _check_version(_version_of(line))
            raise BadLine("it is not an audit record; it was edited or damaged") from None
        _check_version(link.v)
        if link.key != self.id:
            raise OtherKey("wrong key: it was written under a different secret")
        if not compare_digest(self._mac(line[:-_CLOSING_SIZE]).encode(), link.mac.encode()):
            raise BadLine("it does not match its seal; it was edited")
        return link

    def _mac(self, body: bytes) -> str:
        state = self._lines.copy()
        state.update(body)
        return state.hexdigest()


def encode(entry: Entry) -> bytes:
    try:
        return msgspec.json.encode(entry)
    except UnicodeEncodeError:
        # Half a surrogate pair in a client's name must not keep its call out of the log.
        return json.dumps(msgspec.to_builtins(entry), ensure_ascii=False).encode(errors="replace")


def bare(line: bytes) -> bytes:
    """A line without what copying and editors add around it."""
    return line.removeprefix(BOM_UTF8).strip()


def _version_of(line: bytes) -> int:
    try:
        return msgspec.json.decode(line, type=_Versioned).v
    except (ValueError, RecursionError):
        return VERSION


def _check_version(version: int) -> None:
    if version != VERSION:
        raise BadLine(f"unknown format version {version}; this release reads version {VERSION}")
