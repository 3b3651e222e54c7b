"""MCP resources: a record of any readable type, the summary, and the page that draws a trend."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import unquote

import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.exact_json import Json
from chartgate.identity.grant import Grant
from chartgate.server.tool_calls import CallTool

APPS_EXTENSION = "io.modelcontextprotocol/ui"
APP_TYPE = "text/html;profile=mcp-app"
TREND_URI = "ui://chartgate/trend.html"
JSON_TYPE = "application/json"

_BASES = {"patient": "chartgate://chart", "clinician": "chartgate://patients/{patient}"}
_URI = re.compile(
    r"chartgate://(?:chart|patients/(?P<patient>[^/?]+))"
    r"/(?:summary|(?P<resource_type>[A-Za-z]+)/(?P<id>[^/?]+)(?:\?via=(?P<via>[^&]*))?)"
)
_SUMMARY = "Demographics, problems, medications, allergies, latest results and recent visits"
# Failures that mean that the URI leads to nothing.
_MISSING = {"not_found", "invalid_argument", "type_not_allowed", "via_required", "via_mismatch"}
_LEGACY_NOT_FOUND = -32002


class Target(NamedTuple):
    tool: str
    arguments: dict[str, str]


def target_of(uri: str, grant: Grant) -> Target | None:
    """The call that a URI, or a template, stands for."""
    match = _URI.fullmatch(uri)
    if not match or bool(match["patient"]) != (grant.access == "clinician"):
        return None
    arguments = {name: unquote(value) for name, value in match.groupdict().items() if value}
    return Target("fhir_read" if match["id"] else "get_patient_summary", arguments)


def listed(grant: Grant) -> types.ListResourcesResult:
    resources = [types.Resource(uri=TREND_URI, name="trend_chart", mime_type=APP_TYPE)]
    if grant.access == "patient":
        uri = f"{_BASES[grant.access]}/summary"
        resources.append(types.Resource(uri=uri, name="summary", description=_SUMMARY, mime_type=JSON_TYPE))
    return types.ListResourcesResult(resources=resources)


async def templates(grant: Grant, call: CallTool) -> types.ListResourceTemplatesResult:
    # Policy is asked without a patient, so a rule about a clinician's panel would leave no types.
    access = dict.fromkeys(PATIENT_LINKS if grant.access == "clinician" else (), "read")
    arguments: Json = {"topic": "resource"}
    while True:
        body = (await call("fhir_capabilities", arguments)).body
        if "error" in body:
            raise _failure(body["error"])
        access |= dict(body["rows"])
        if "cursor" not in body:
            break
        arguments = {"cursor": body["cursor"]}
    paths = {"summary": ("summary", _SUMMARY)}
    for kind, how in sorted(access.items()):
        paths[kind] = (
            (f"{kind}/{{id}}{{?via}}", f"A {kind}, by way of the record (Type/id) that refers to it")
            if "via" in how
            else (f"{kind}/{{id}}", f"One {kind} of the patient's")
        )
    return types.ListResourceTemplatesResult(
        resource_templates=[
            types.ResourceTemplate(
                uri_template=f"{_BASES[grant.access]}/{path}",
                name=name,
                description=about,
                mime_type=JSON_TYPE,
            )
            for name, (path, about) in paths.items()
        ]
    )


async def read(uri: str, grant: Grant, call: CallTool, protocol_version: str) -> types.ReadResourceResult:
    if uri == TREND_URI:
        return _contents(uri, APP_TYPE, _trend_page())
    if target := target_of(uri, grant):
        reply = await call(*target)
        if not reply.is_error:
            return _contents(uri, JSON_TYPE, reply.text.decode())
        if reply.body["error"]["code"] not in _MISSING:
            raise _failure(reply.body["error"])
    code = types.INVALID_PARAMS if protocol_version in MODERN_PROTOCOL_VERSIONS else _LEGACY_NOT_FOUND
    raise MCPError(code, "No such resource is on file that you may see.", {"uri": uri[:500]})


def _contents(uri: str, mime_type: str, text: str) -> types.ReadResourceResult:
    contents = types.TextResourceContents(uri=uri, mime_type=mime_type, text=text)
    return types.ReadResourceResult(contents=[contents], cache_scope="private", ttl_ms=0)


def _failure(error: Json) -> MCPError:
    return MCPError(types.INTERNAL_ERROR, f"{error['message']} {error['fix']}", {"code": error["code"]})


@cache
def _trend_page() -> str:
    return files("chartgate.tools.overview").joinpath("trend.html").read_text(encoding="utf-8")
