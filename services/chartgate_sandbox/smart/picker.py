"""The page on which a user picks a patient and what to share."""

from collections.abc import Iterable
from html import escape

from aiohttp import web

from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate_sandbox.smart.http import NO_STORE
from chartgate_sandbox.smart.ledger import Asked

_HEADERS = NO_STORE | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
}
_COMMON_TYPES = "Patient AllergyIntolerance Condition Encounter Medication MedicationRequest Observation"
_MEANINGS = {
    "openid": "Know that it is you",
    "fhirUser": "Know your name in this system",
    "offline_access": "Stay signed in",
    "online_access": "Stay signed in",
    "launch": "Know which chart is open",
    "launch/patient": "Know which patient you chose",
}
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in to the Chartgate sandbox</title>
<style>
:root {{ color-scheme: light dark; font: 16px/1.4 system-ui, sans-serif }}
body {{ max-width: 38rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.4rem }}
fieldset {{ border: 1px solid #8886; border-radius: .5rem; margin: 1rem 0 }}
legend {{ font-weight: 600; padding: 0 .4rem }}
.list {{ max-height: 16rem; overflow: auto }}
label {{ display: block; padding: .2rem 0 }}
small {{ opacity: .75; margin-left: .4rem }}
details {{ margin-left: 1.6rem }}
button {{ font: inherit; padding: .5rem 1.4rem; margin-right: .5rem }}
</style>
<h1>{client} asks to read health records</h1>
<p>This is the Chartgate sandbox. It holds test data and asks for no password.</p>
<form method="post" action="/auth/decide"><input type="hidden" name="request" value="{request}">
{patients}<fieldset><legend>Allow it to</legend>{scopes}</fieldset>
<button name="decision" value="allow">Allow</button><button name="decision" value="deny" formnovalidate>Deny</button>
</form></html>"""


def picker(request_id: str, asked: Asked, patients: list[Json], total: int) -> web.Response:
    choices = "".join(
        _choice("radio", "patient", patient["id"], _name(patient), _born(patient), checked=not index)
        for index, patient in enumerate(patients)
    )
    other = '<label>Or another, by id: <input name="other"></label>' if total > len(patients) else ""
    fieldset = f'<fieldset><legend>Patient</legend><div class="list">{choices}</div>{other}</fieldset>'
    page = _PAGE.format(
        client=escape(asked.client_id),
        request=request_id,
        patients=fieldset if patients else "",
        scopes="".join(map(_scope, asked.scopes)),
    )
    return web.Response(text=page, content_type="text/html", headers=_HEADERS)


def _scope(scope: str, checked: bool = True) -> str:
    resource_type = scope.partition("/")[2].partition(".")[0]
    records = "all records" if resource_type == "*" else f"{resource_type} records"
    meaning = _MEANINGS.get(scope) or (f"Read {records}" if "." in scope and resource_type else "Use")
    box = _choice("checkbox", "scope", scope, meaning, [scope], checked=checked)
    if "/*." not in scope:
        return box
    narrower = (_scope(scope.replace("/*.", f"/{name}."), False) for name in _COMMON_TYPES.split())
    return f"{box}<details><summary>Or clear that box, and pick types</summary>{''.join(narrower)}</details>"


def _choice(kind: str, name: str, value: str, label: str, notes: Iterable[str], *, checked: bool) -> str:
    field = f'<input type="{kind}" name="{name}" value="{escape(value)}"{" checked" * checked}>'
    return f"<label>{field} {escape(label)} <small>{escape(', '.join(notes))}</small></label>"


def _name(patient: Json) -> str:
    name = next(iter(objects(patient, "name")), {})
    return " ".join([*texts(name, "given"), *texts(name, "family")] or texts(name, "text")) or "No name"


def _born(patient: Json) -> list[str]:
    return [*(f"born {date}" for date in texts(patient, "birthDate")), patient["id"]]
