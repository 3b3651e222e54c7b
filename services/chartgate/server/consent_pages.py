"""The pages that a user sees while signing in. Whatever a client supplied stays text."""

from html import escape
from urllib.parse import urlsplit

from aiohttp import web

from chartgate.fhir.exact_json import Json
from chartgate.settings import is_loopback

# There is no form-action: browsers apply it to every redirect that follows the form.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_STYLE = """:root { color-scheme: light dark; font: 17px/1.5 system-ui, sans-serif }
body { max-width: 34rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem } dt { font-weight: 600 } dd { margin: 0 0 .7rem }
button { font: inherit; padding: .5rem 1.6rem; margin-right: .6rem }"""


def notice(title: str, text: str, status: int = 400) -> web.Response:
    return _page(title, f"<p>{escape(text)}</p>", status)


def consent_form(asked: Json, fhir_url: str, fields: dict[str, str], *, from_ehr: bool) -> web.Response:
    facts = {"The app calls itself (not verified)": (asked["client_name"] or "Unnamed app")[:80]}
    if asked["client_id"].startswith("https://"):
        facts["It is published by"] = urlsplit(asked["client_id"]).netloc
    facts["Access will be handed to"] = _destination(asked["redirect_uri"])
    facts["The records come from"] = urlsplit(fhir_url).netloc
    if from_ehr:
        facts["The chart"] = "The one that you opened Chartgate from in your EHR"
    listed = "".join(f"<dt>{term}</dt><dd><bdi>{escape(text)}</bdi></dd>" for term, text in facts.items())
    hidden = "".join(
        f'<input type="hidden" name="{name}" value="{escape(value)}">' for name, value in fields.items()
    )
    body = f"""<dl>{listed}</dl>
<p>The app, and the AI service behind it, will be able to read the health records that you share on the next
page, for up to 30 days. It cannot change them. Allow this only if you have just asked that app to connect.</p>
<form method="post" action="/consent">{hidden}
<button name="decision" value="deny">Deny</button><button name="decision" value="allow">Allow</button></form>"""
    return _page("Let this app read health records?", body, 200)


def _destination(redirect_uri: str) -> str:
    parts = urlsplit(redirect_uri)
    if parts.scheme not in ("http", "https"):
        return f"The program on this device that opens {parts.scheme}: links"
    return f"A program on this device ({parts.netloc})" if is_loopback(parts.hostname or "") else parts.netloc


def _page(title: str, body: str, status: int) -> web.Response:
    text = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Chartgate</title><style>{_STYLE}</style>
<main><h1>{escape(title)}</h1>{body}</main></html>"""
    return web.Response(text=text, content_type="text/html", status=status, headers=_HEADERS)
