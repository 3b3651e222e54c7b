"""One page of a search, as the server sent it."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urljoin, urlsplit

from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import ServerBase, is_id
from chartgate.upstream.failures import invalid_reply

MAX_LINK_LENGTH = 16_000


@dataclass
class Searchset:
    matches: list[Json] = field(default_factory=list)
    included: list[Json] = field(default_factory=list)
    nameless: list[Json] = field(default_factory=list)  # Without a valid id.
    next_link: str | None = None
    total: int | None = None
    warns_of_omission: bool = False
    has_unreadable_entry: bool = False


def read_searchset(bundle: Json, resource_type: str, benign_codes: Sequence[str] = ()) -> Searchset:
    if bundle.get("resourceType") != "Bundle" or bundle.get("type", "searchset") != "searchset":
        raise invalid_reply("is not a search result")
    total = bundle.get("total")
    page = Searchset(total=total if type(total) is int else None)
    page.next_link = _next_link(bundle)
    for entry in select(bundle, ("entry",)):
        resource = entry.get("resource") if type(entry) is dict else None
        if type(resource) is not dict:
            page.has_unreadable_entry = True
        elif resource.get("resourceType") == "OperationOutcome":
            page.warns_of_omission |= any(
                _omits_records(issue, benign_codes) for issue in objects(resource, "issue")
            )
        elif type(resource.get("resourceType")) is not str:
            page.has_unreadable_entry = True
        elif not is_id(resource.get("id")):
            page.nameless.append(resource)
        # An included record of the searched type faces the same gate and filters as a match.
        elif resource["resourceType"] == resource_type:
            page.matches.append(resource)
        else:
            page.included.append(resource)
    return page


def _next_link(bundle: Json) -> str | None:
    """Empty if it cannot be read: taking that for the last page would pass a part off as the whole."""
    found = None
    for link in select(bundle, ("link",)):
        if not (relations := texts(link, "relation")):
            found = found or ""
        elif relations[0].lower() == "next":
            found = next(iter(texts(link, "url")), "")
    return found


def _omits_records(issue: Json, benign_codes: Sequence[str]) -> bool:
    codes = texts(issue, "details", "coding", "code")
    if issue.get("code") == "not-found" or any(code in benign_codes for code in codes):
        return False
    return issue.get("severity") != "information" or issue.get("code") in ("suppressed", "incomplete")


def link_target(link: str, page_url: str, base: ServerBase) -> str | None:
    """A next link as a target below our own base URL, or None if it leads elsewhere."""
    if not 0 < len(link) <= MAX_LINK_LENGTH:
        return None
    try:
        url = urljoin(page_url, link)
        if link.startswith("/") and not link.startswith("//") and base.path_below(url) is None:
            url = base.url + link
        query = urlsplit(url).query
    except ValueError:
        return None
    if (path := base.path_below(url)) is None or not query:
        return None
    if {".", ".."} & set(re.split(r"[/\\;]", unquote(path))):
        return None  # The server would resolve these, perhaps to a place outside its base.
    # Continuation tokens go back byte for byte. Only what cannot stand in a request line is escaped.
    return quote(f"{path}?{query}", safe=string.punctuation)
