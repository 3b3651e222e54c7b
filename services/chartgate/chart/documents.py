"""The attachments of a released note or report: inline, or a Binary on this server."""

import hashlib
from typing import NamedTuple

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.conversion import Unreadable, format_of, text_of
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.survey import Survey
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import reference_to
from chartgate.policy.client import reason_code
from chartgate.policy.facts import UNVERIFIED, Needs
from chartgate.upstream.failures import ServerFailure

MAX_ATTACHMENTS = 20
# Long enough to page through a document without converting it again.
REMEMBER_S = 120
_NOT_ON_FILE = "its content is not on file that you may see"


class Attachment(NamedTuple):
    content_type: str
    text: str = ""
    problem: str = ""  # Why it has no text.


class Document(NamedTuple):
    record: Record
    attachments: list[Attachment]
    unopened: int  # How many more it has.


class Documents:
    def __init__(self, call: Call, gate: RecordGate) -> None:
        self._call = call
        self._gate = gate

    async def open(self, record: Record) -> Document:
        source = record.fetched or {}
        listed = objects(source, "content", "attachment") + objects(source, "presentedForm")
        attachments = [await self._read(attachment, source) for attachment in listed[:MAX_ATTACHMENTS]]
        return Document(record, attachments, len(listed) - len(attachments))

    async def _read(self, attachment: Json, source: Json) -> Attachment:
        content_type, data = _text(attachment, "contentType"), _text(attachment, "data")
        try:
            if data:
                return Attachment(content_type, await self._converted(data, content_type))
            if content_type:
                format_of(content_type)  # An image is not worth fetching.
            binary = await self._binary(_text(attachment, "url"), source)
            if "charset" in _text(binary, "contentType").lower() or not content_type:
                content_type = _text(binary, "contentType")
            text = await self._converted(_text(binary, "data"), content_type)
        except Unreadable as problem:
            return Attachment(content_type, problem=str(problem))
        if not _text(attachment, "url").startswith("#"):
            self._call.ledger.released.add(reference_to(binary))
        return Attachment(content_type, text)

    async def _converted(self, data: str, content_type: str) -> str:
        """The text is kept under a hash of the data, so only a call that has passed the gates finds it."""
        call = self._call
        key = "text " + hashlib.sha256(f"{content_type} {data}".encode()).hexdigest()
        if (kept := await call.store.get(call.owner, key)) is not None:
            return kept.decode()
        text = await text_of(data, content_type)
        if len(encoded := text.encode()) <= call.settings.retention_bytes // 8:
            await call.store.put(call.owner, key, encoded, min(REMEMBER_S, call.settings.retention_s))
        return text

    async def _binary(self, url: str, source: Json) -> Json:
        call = self._call
        if not url:
            raise Unreadable("the record holds no content for it")
        if url.startswith("#"):
            binary = next((part for part in objects(source, "contained") if part.get("id") == url[1:]), None)
        else:
            kind, _, id_ = (call.server.base.local(url) or "").partition("/")
            if kind != "Binary":
                raise Unreadable(
                    "it lies at an address other than a Binary on this server, which is never called"
                )
            binary = await self._fetch(Query("attachment", kind, id_, via=call.patient_reference))
        if (
            not binary
            or binary.get("resourceType") != "Binary"
            or not await self._is_released(binary, source)
        ):
            raise Unreadable(_NOT_ON_FILE)
        return binary

    async def _fetch(self, query: Query) -> Json | None:
        try:
            return await query_gate.fetch_record(self._call, query)
        except QueryRefused:
            return None
        except ServerFailure as failure:
            raise Unreadable(f"the FHIR server did not deliver it ({failure.code})") from None

    async def _is_released(self, binary: Json, source: Json) -> bool:
        call = self._call
        survey = Survey(binary, call.patient_reference, call.server.base, ())
        facts = survey.facts(Needs(), call.patient_reference)._replace(
            subject=await self._owner(binary, source)
        )
        verdicts, call.ledger.revision = await call.policy.records(call.facts, lambda _: [facts])
        if not verdicts[facts].allow:
            call.ledger.withheld["Binary", reason_code(verdicts[facts].reason)] += 1
        return verdicts[facts].allow

    async def _owner(self, binary: Json, source: Json) -> str | None:
        """A securityContext names the record whose access rules hold for the Binary too."""
        call = self._call
        if "securityContext" not in binary:
            return None
        context = call.server.base.local(_text(binary, "securityContext", "reference"))
        if context in (reference_to(source), call.patient_reference):
            return call.patient_reference
        if context is None or context.startswith("Patient/"):
            return context or UNVERIFIED
        kind, _, id_ = context.partition("/")
        resource = await self._fetch(Query("read", kind, id_))
        is_own = resource and isinstance((await self._gate.admit([resource]))[0], Record)
        return call.patient_reference if is_own else UNVERIFIED


def _text(node: Json, *path: str) -> str:
    return "".join(texts(node, *path))
