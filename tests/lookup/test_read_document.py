import asyncio
import base64
import gzip
import io
import json
import subprocess

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from chartgate.chart import conversion, converter
from chartgate.policy.bundle import SHIPPED
from chartgate.policy.programs import find_opa
from tests.harness import code_of, labelled, reasons, record, ref
from tests.real_data import FHIR_DATA, needs_real_data

RECORD_RULE = """deny_record contains {"index": i, "reason": "hiv_test"} if {
	"http://loinc.org|7917-8" in input.records[i].codes
}"""


def inline(content, content_type="text/plain"):
    data = content.encode() if type(content) is str else content
    return {"contentType": content_type, "data": base64.b64encode(data).decode()}


def note(*attachments, id_="d", patient="p", **elements):
    content = [{"attachment": attachment} for attachment in attachments]
    return record("DocumentReference", id_, patient, status="current", content=content, **elements)


def binary(**elements):
    return {"resourceType": "Binary", "id": "b", **inline("From the Binary"), **elements}


def pdf(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), ContentStream(None, None)
        page[NameObject("/Resources")] = names(Font=names(F=font))
        stream.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file)
    return inline(file.getvalue(), "application/pdf")


def texts(result):
    return [row[2] for row in result["rows"]]


async def read(agent, **arguments):
    return await agent.call("read_document", **{"id": "d"} | arguments)


async def test_each_format_becomes_text(agent, fhir):
    page = "<style>p{}</style><script>x()</script><p>WBC 7 10<sup>9</sup>/L &lt;11, <s>septic</s></p>"
    fhir.add(
        note(
            inline("\ufeffLine one\r\nµg"),
            inline("café".encode("cp1252"), 'Text/Plain; Charset="Windows-1252"'),
            inline("naïve".encode("utf-16"), "text/plain;charset=utf-16"),
            inline(page, "text/html"),
            inline("<font>" * 300 + "deep", "text/html"),
            inline(r"{\rtf1\ansi Temp 37\'b0C\par 10{\super 3}}", "text/rtf"),
            pdf("First", "Second"),
            inline("<p>café</p>", "text/html"),
        )
    )
    result = await read(agent)
    assert texts(result) == [
        "Line one\nµg",
        "café",
        "naïve",
        "WBC 7 10^9/L <11, [struck out: septic]",
        "deep",
        "Temp 37°C\n10^3",
        "[page 1]\nFirst\n\n[page 2]\nSecond",
    ]
    assert (reasons(result), result["notes"]) == ([], ["Attachment 8: the same text as attachment 2."])


async def test_what_cannot_be_read_is_said_and_the_rest_is_given(agent, fhir):
    cases = {
        "may be a scan": pdf(""),
        "some pages hold no text": pdf("Cover", ""),
        "needs a password": pdf("Secret", password="x"),
        "damaged": inline("not a PDF", "application/pdf"),
        "its type is not": {"contentType": "image/jpeg", "url": "Binary/b"},
        "charset is unknown": inline("x", "text/plain; charset=klingon"),
        "not valid base64": {"contentType": "text/plain", "data": "%%%"},
        "never called": {"contentType": "text/plain", "url": fhir.url + "-other/Binary/b"},
        "holds no content": {"contentType": "text/plain"},
        "past the limits": inline("x" * (converter.MAX_CHARACTERS + 1)),
    }
    fhir.add(note(*cases.values(), inline("Readable")))
    result = await read(agent)
    for number, (words, said) in enumerate(zip(cases, result["notes"], strict=True), 1):
        assert said.startswith(f"Attachment {number}:") and words in said
    assert (texts(result)[-1], reasons(result)) == ("Readable", ["attachment_unread"])
    assert fhir.asked("Binary") == []


async def test_a_converter_that_runs_away_is_killed(monkeypatch, tmp_path):
    (endless := tmp_path / "endless.py").write_text("import time; time.sleep(600)")
    started, create = [], asyncio.create_subprocess_exec

    async def watched(*command, **options):
        started.append(await create(*command, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    monkeypatch.setattr(converter, "__file__", str(endless))
    monkeypatch.setattr(converter, "MAX_SECONDS", 0.1)
    with pytest.raises(conversion.Unreadable, match="limits"):
        await conversion.text_of("eA==", "text/plain")
    assert [process.returncode for process in started] == [-9]


async def test_pages_add_up_to_the_whole(agent, fhir):
    first, second = (" ".join(f"{word}{n}.50" for n in range(900)) for word in ("é", "b"))
    fhir.add(note(inline(first), inline(second)))
    pages = [await read(agent, max_bytes=4096)]
    while "next_offset" in pages[-1]:
        assert reasons(pages[-1]) == ["more_pages"]
        pages.append(await read(agent, max_bytes=4096, offset=pages[-1]["next_offset"]))
    pieces = [text for page in pages for text in texts(page)]
    assert "".join(pieces) == first + second
    assert all(piece.rstrip().endswith(".50") for piece in pieces)
    assert code_of(await read(agent, offset=10**6)) == "invalid_argument"


async def test_only_matching_passages_are_given(agent, fhir):
    filler = "Nothing of note. " * 100
    whole = f"{filler}No history of\nMénière’s disease. {filler}Heart disease. {filler}"
    fhir.add(note(inline(whole)))
    ((_, offset, passage),) = (await read(agent, text="DISEASE meniere's"))["rows"]
    assert "No history of\nMénière" in passage and len(passage) < 600
    assert whole[int(offset) :].startswith(passage)
    assert len(texts(await read(agent, text="disease"))) == 2
    assert (await read(agent, text=".*"))["notes"] == ["No passage has all the words."]


async def test_a_binary_is_released_unless_it_says_otherwise(agent, fhir):
    fhir.add(record("Encounter", "own"), record("Encounter", "theirs", "q"))
    fhir.add(record("DiagnosticReport", "r", presentedForm=[{"url": f"{fhir.url}/Binary/b"}]))
    contexts = ["Patient/p", "DiagnosticReport/r", "Encounter/own"]
    for elements in [{}, *({"securityContext": ref(context)} for context in contexts)]:
        fhir.add(binary(**elements))
        assert texts(await read(agent, id="r", resource_type="diagnosticreport")) == ["From the Binary"]
    entry = agent.audit()[-1]
    assert (entry["tool"], sorted(entry["released"])) == ("read_document", ["Binary", "DiagnosticReport"])

    del fhir.records["Binary/b"]
    missing = await read(agent, id="DiagnosticReport/r")
    contexts = [ref("Patient/q"), ref("Encounter/theirs"), ref("Encounter/gone"), {"display": "Someone"}]
    for elements in [{"meta": labelled("R")}, *({"securityContext": context} for context in contexts)]:
        fhir.add(binary(**elements))
        assert await read(agent, id="DiagnosticReport/r") | {"source": 0} == missing | {"source": 0}
        assert "Binary" in agent.audit()[-1]["withheld"]
    assert texts(missing) == []
    assert code_of(await agent.read("Binary", "b", via="DiagnosticReport/r")) == "via_mismatch"
    assert code_of(await agent.read("Binary", "b")) == "type_not_allowed"


async def test_a_contained_binary_is_ruled_on_too(agent, fhir):
    fhir.add(note({"url": "#b"}, contained=[binary()]))
    assert texts(await read(agent)) == ["From the Binary"]
    fhir.add(note({"url": "#b"}, contained=[binary(meta=labelled("V"))]))
    assert texts(await read(agent)) == []


async def test_a_withheld_note_reads_like_a_missing_one(agent, fhir):
    missing = await read(agent)
    for elements in ({"patient": "q"}, {"securityLabel": [{"coding": labelled("R")["security"]}]}):
        fhir.add(note({"url": "Binary/b"}, **elements), binary())
        assert await read(agent) == missing
    assert (code_of(missing), fhir.asked("Binary")) == ("not_found", [])


async def test_record_rules_refuse_text_unless_the_site_allows_it(start, fhir, site):
    fhir.add(note(inline("Text")))
    assert code_of(await read(await start(policy_dir=site(RECORD_RULE)))) == "documents_not_allowed"
    assert fhir.asked("DocumentReference") == []
    allowing = await start(policy_dir=site(f"{RECORD_RULE}\nallow_documents := true"))
    assert texts(await read(allowing)) == ["Text"]


async def test_a_site_can_refuse_the_text_and_allow_the_record(start, fhir, site):
    fhir.add(note(inline("Text")))
    agent = await start(
        policy_dir=site('deny_query contains "no_notes" if input.query.interaction == "document"')
    )
    assert code_of(await read(agent)) == "no_notes"
    assert code_of(await agent.read("DocumentReference", "d")) is None


@pytest.mark.parametrize(("rules", "allowed"), [("", True), (RECORD_RULE, False)])
async def test_record_rules_show_in_an_opa_that_loads_plain_files(site, rules, allowed):
    query = {"interaction": "document", "type": "DocumentReference"}
    facts = {
        "caller": {"access": "clinician", "scopes": ["user/*.rs"]},
        "patient": "p",
        "privacy": "full",
        "query": query,
    }
    command = [
        await find_opa(),
        "eval",
        "-I",
        "-f",
        "raw",
        "-d",
        SHIPPED.resolve(),
        "--ignore",
        "examples",
        "-d",
        site(rules),
    ]
    decision = subprocess.check_output(
        [*command, "data.chartgate.query.decision"], input=json.dumps(facts).encode()
    )
    assert json.loads(decision)["allow"] is allowed


@needs_real_data
async def test_real_notes_read_as_they_were_written(start, fhir):
    lines = gzip.decompress(
        (FHIR_DATA / "bulk-export/DocumentReference.000.ndjson.gz").read_bytes()
    ).splitlines()
    agent = await start(access="clinician")
    for real in map(json.loads, sorted(lines, key=len)[:: len(lines) // 8]):
        fhir.add(real)
        result = await read(agent, id=real["id"], patient=real["subject"]["reference"])
        written = base64.b64decode(real["content"][0]["attachment"]["data"]).decode()
        assert (texts(result)[0].split(), reasons(result)) == (written.split(), [])


@needs_real_data
async def test_a_real_pdf_report_is_searched(agent, fhir):
    file = FHIR_DATA / "us-core-examples/DocumentReference-polst.json.gz"
    fhir.add(json.loads(gzip.decompress(file.read_bytes())) | {"id": "d", "subject": ref("Patient/p")})
    assert "National POLST Model Form" in texts(await read(agent, text="polst model"))[0]
