"""An attachment's data as text, by way of the converter's process."""

import asyncio
import base64
import codecs
import os
import sys
from email.message import Message
from subprocess import DEVNULL, PIPE
from weakref import WeakKeyDictionary

from chartgate.chart import converter

MAX_BYTES = 32 * 1024**2
AT_ONCE = 4
FORMATS = {
    **dict.fromkeys(("text/plain", "text/markdown", "text/csv"), "plain"),
    **dict.fromkeys(("text/html", "application/xhtml+xml", "application/xhtml"), "html"),
    **dict.fromkeys(("text/rtf", "application/rtf"), "rtf"),
    "application/pdf": "pdf",
}

_TOO_LARGE = "it is past the limits on size, pages, time or memory"
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class Unreadable(Exception):
    """Its message ends the sentence "The attachment was not read, because …"."""


def format_of(content_type: str) -> tuple[str, str]:
    """The converter's name for the type, and the charset."""
    header = Message()
    header["Content-Type"] = " ".join(content_type[:200].split())
    if (kind := FORMATS.get(content_type.partition(";")[0].strip().lower())) is None:
        raise Unreadable("its type is not plain text, HTML, RTF or PDF")
    try:
        return kind, codecs.lookup(header.get_content_charset() or "utf-8").name
    except (LookupError, ValueError):
        raise Unreadable("its charset is unknown") from None


async def text_of(encoded: str, content_type: str) -> str:
    kind, charset = format_of(content_type)
    if len(encoded) > MAX_BYTES * 4 // 3:
        raise Unreadable(_TOO_LARGE)
    async with _turns.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(AT_ONCE)):
        text = await _convert(await asyncio.to_thread(_decoded, encoded), kind, charset)
    if not text:
        raise Unreadable("it holds no text, and may be a scan" if kind == "pdf" else "it is empty")
    return text


def _decoded(encoded: str) -> bytes:
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise Unreadable("its data is not valid base64") from None


async def _convert(data: bytes, kind: str, charset: str) -> str:
    # The gateway's environment holds credentials, and a parser's warnings can quote the document.
    environment = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    command = (sys.executable, "-P", converter.__file__, kind, charset)
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
    )
    try:
        async with asyncio.timeout(converter.MAX_SECONDS):
            output, _ = await process.communicate(data)
    except TimeoutError:
        raise Unreadable(_TOO_LARGE) from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        causes = {converter.TOO_LARGE: _TOO_LARGE, converter.ENCRYPTED: "it needs a password"}
        raise Unreadable(causes.get(process.returncode, "it is damaged, too complex, or of another type"))
    return output.decode()
