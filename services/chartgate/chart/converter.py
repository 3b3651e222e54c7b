"""A program that turns the document on its standard input into text: `converter.py FORMAT CHARSET`.

It runs in a process of its own, under limits, because parsers can be made to run away.
"""

import io
import re
import resource
import sys
import unicodedata

MAX_MEMORY_BYTES = 1024**3
MAX_SECONDS = 20
MAX_PDF_PAGES = 1000
MAX_CHARACTERS = 5_000_000
# Exit statuses. Any other failure means that the document is damaged.
TOO_LARGE, ENCRYPTED = 10, 11
EMPTY_PAGE = "[no text on this page]"

# Plain text would turn 10⁹ into 109, and a struck-out finding into a finding.
_HTML_MARKS = (
    (r"(<sup\b[^<>]*>)", r"\1^"),
    (r"(<(?:s|del|strike)(?:\s[^<>]*)?>)", r"\1[struck out: "),
    (r"(</(?:s|del|strike)\s*>)", r"]\1"),
)
_RTF_MARKS = ((r"(?<!\\)\\super\b ?", r"\\super ^"), (r"(?<!\\)\\strike1?\b ?", r"\\strike [struck out] "))
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def from_plain(data: bytes, charset: str) -> str:
    return data.decode(charset, errors="replace").removeprefix("\ufeff")


def from_html(data: bytes, charset: str) -> str:
    from inscriptis.css_profiles import CSS_PROFILES  # type: ignore[import-untyped]
    from inscriptis.html_engine import Inscriptis  # type: ignore[import-untyped]
    from inscriptis.model.config import ParserConfig  # type: ignore[import-untyped]
    from lxml import html  # type: ignore[import-untyped]

    # Without huge_tree, whatever follows 256 unclosed tags is dropped.
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
    tree = html.document_fromstring(_marked(from_plain(data, charset), _HTML_MARKS).encode(), parser)
    return str(Inscriptis(tree, ParserConfig(css=CSS_PROFILES["strict"])).get_text())


def from_rtf(data: bytes, charset: str) -> str:
    from striprtf.striprtf import rtf_to_text

    return str(rtf_to_text(_marked(from_plain(data, charset), _RTF_MARKS), errors="replace"))  # type: ignore[no-untyped-call]


def from_pdf(data: bytes, _: str) -> str:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    try:
        pages = list(PdfReader(io.BytesIO(data)).pages)
    except FileNotDecryptedError:
        sys.exit(ENCRYPTED)
    if len(pages) > MAX_PDF_PAGES:
        sys.exit(TOO_LARGE)
    texts = [page.extract_text().strip().translate(_LIGATURES) for page in pages]
    if not any(texts):
        return ""
    return "\n\n".join(f"[page {number}]\n{text or EMPTY_PAGE}" for number, text in enumerate(texts, 1))


def _marked(text: str, marks: tuple[tuple[str, str], ...]) -> str:
    for pattern, replacement in marks:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def main(kind: str, charset: str) -> None:
    # The gateway kills this process in time. The CPU limit is for when the gateway itself has been killed.
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS + 1, MAX_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS refuses this limit.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    convert = {"plain": from_plain, "html": from_html, "rtf": from_rtf, "pdf": from_pdf}[kind]
    try:
        text = convert(sys.stdin.buffer.read(), charset)
    except (MemoryError, RecursionError):
        sys.exit(TOO_LARGE)
    if len(text) > MAX_CHARACTERS:
        sys.exit(TOO_LARGE)
    text = "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).splitlines())
    sys.stdout.buffer.write(re.sub(r"\n{3,}", "\n\n", text).strip().encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
