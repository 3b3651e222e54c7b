"""read_document."""

import asyncio
from typing import Annotated, NamedTuple

from msgspec import Meta

from chartgate.chart.chart import Chart
from chartgate.chart.converter import EMPTY_PAGE
from chartgate.chart.coverage import Coverage
from chartgate.chart.documents import Document
from chartgate.clinical.passages import passages, word_start
from chartgate.clinical.rows import COLUMNS, row
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments, invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.records import id_argument, type_argument
from chartgate.tools.results import result
from chartgate.tools.tool import Tool

TYPES = ("DocumentReference", "DiagnosticReport")


class DocumentArguments(Arguments, kw_only=True):
    id: str
    resource_type: Annotated[str, Meta(description="Or DiagnosticReport")] = TYPES[0]
    text: Annotated[str, Meta(description="Only passages with these words", max_length=200)] = ""
    offset: Annotated[int, Meta(ge=0)] = 0


class Piece(NamedTuple):
    """`offset` counts characters through the attachments laid end to end."""

    attachment: int
    offset: int
    text: str


async def read_document(chart: Chart, arguments: DocumentArguments, budget: Budget) -> Json:
    named_type, _, id_ = arguments.id.rpartition("/")
    if (kind := type_argument(named_type or arguments.resource_type)) not in TYPES:
        raise invalid_argument("That type has no documents.", f"Use {' or '.join(TYPES)}.")
    document = await chart.document(kind, id_argument("id", id_))
    record = document.record
    chart.cite([record])
    coverage = Coverage(chart.time)
    wholes, notes = _distinct_texts(document, coverage)
    length = sum(len(whole.text) for whole in wholes)
    if arguments.offset >= length > 0:
        raise invalid_argument(f"The text has only {length} characters.", "Give a smaller offset.")
    pieces = await asyncio.to_thread(_select, wholes, arguments.text, arguments.offset)
    if arguments.text and wholes:
        notes.append(
            "Only passages with all the words are shown." if pieces else "No passage has all the words."
        )
    cells = dict(zip(COLUMNS, row(record.resource, (), record.modifiers), strict=True))
    about = {name: cells[name] for name in ("id", "time", "name", "status")} | {"characters": length}
    if name := cells["name"]:
        (about["name"],) = Budget(budget.max_bytes // 2).shortened([name])

    def build(count: int) -> Json:
        shown, following = _first(pieces, count)
        rows = [[str(piece.attachment), str(piece.offset), piece.text] for piece in shown]
        content = {"document": about, "columns": ["attachment", "offset", "text"], "rows": rows}
        if following is None:
            return result(chart, content, coverage, notes)
        more = f"For the rest, repeat the call with offset={following}."
        return result(
            chart, content | {"next_offset": following}, coverage.plus("more_pages"), [*notes, more]
        )

    count = min(sum(len(piece.text) for piece in pieces), budget.max_bytes)
    # At least one character: a page that cannot move on is over budget, and the pipeline says so.
    return build(budget.most(count, build) or 1)


def _distinct_texts(document: Document, coverage: Coverage) -> tuple[list[Piece], list[str]]:
    """Servers often attach one note in several formats."""
    wholes: dict[str, Piece] = {}
    remarks: dict[str, list[str]] = {}
    offset = 0
    for number, (_, text, problem) in enumerate(document.attachments, 1):
        key, said = " ".join(text.split()), []
        if problem:
            said.append(f"not read, because {problem}")
            coverage.add("attachment_unread")
        elif key in wholes:
            said.append(f"the same text as attachment {wholes[key].attachment}")
        else:
            wholes[key] = Piece(number, offset, text)
            offset += len(text)
            if EMPTY_PAGE in text:
                said.append("some pages hold no text, and may be scans")
                coverage.add("attachment_unread")
            if "\ufffd" in text:
                said.append("\ufffd stands for bytes that are not valid in its charset")
        for remark in said:
            remarks.setdefault(remark, []).append(str(number))
    notes = [f"Attachment {', '.join(numbers)}: {remark}." for remark, numbers in remarks.items()]
    if document.unopened:
        notes.append(f"Its last {document.unopened} attachments were not read.")
        coverage.add("attachment_unread")
    if not document.attachments:
        notes.append("This record has no attachment. fhir_read gives the record itself.")
    return list(wholes.values()), notes


def _select(wholes: list[Piece], wanted: str, offset: int) -> list[Piece]:
    pieces = []
    for number, base, text in wholes:
        for start, stop in passages(text, wanted) if wanted else [(0, len(text))]:
            if (start := max(start, offset - base)) < stop:
                pieces.append(Piece(number, base + start, text[start:stop]))
    return pieces


def _first(pieces: list[Piece], count: int) -> tuple[list[Piece], int | None]:
    """Up to `count` characters, and the offset of what follows."""
    shown: list[Piece] = []
    for piece in pieces:
        if len(piece.text) > count:
            cut = word_start(piece.text, count) or (0 if shown else count)
            return shown + ([piece._replace(text=piece.text[:cut])] if cut else []), piece.offset + cut
        shown.append(piece)
        count -= len(piece.text)
    return shown, None


READ_DOCUMENT = Tool(
    "read_document",
    "The text of a note or report.",
    DocumentArguments,
    read_document,
)
