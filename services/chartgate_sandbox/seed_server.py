"""Finding and writing records on a server, under their own ids where it allows that.

A key is a record's `Type/id` in the source. Where the server picks the id, a tag keeps the source's.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from chartgate.errors import SetupError
from chartgate.fhir import exact_json
from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json
from chartgate_sandbox.seed_client import Answer, Client, explain, pause

SOURCE_ID_SYSTEM = "urn:chartgate:source-id"
IDS_PER_SEARCH = 50

# HAPI keeps ids of digits alone for itself.
_CHOOSABLE_ID = re.compile(r"(?!\d+$)[A-Za-z0-9.-]{1,64}")
_LOCATION = re.compile(r"([A-Za-z]+/[^/]+)(?:/_history/[^/]+)?$")


class Server:
    def __init__(self, client: Client, capabilities: Json) -> None:
        self._client = client
        names = texts(capabilities, "software", "name") + texts(capabilities, "publisher")
        self._is_medplum = "medplum" in " ".join(names).lower()

    def prepare(self, key: str, resource: Json) -> None:
        """Give a record the identity that it will have on this server."""
        if not self._keeps_id(key):
            meta = resource.setdefault("meta", {})
            others = [tag for tag in objects(meta, "tag") if tag.get("system") != SOURCE_ID_SYSTEM]
            meta["tag"] = [*others, {"system": SOURCE_ID_SYSTEM, "code": resource.pop("id")}]

    def digest(self, resource: Json) -> bytes:
        """Equal for a prepared record and its stored copy, if writing it again would change nothing."""
        # HAPI keeps these as sets, and Synthea repeats profiles.
        labels = {
            name: sorted({json.dumps(label, sort_keys=True) for label in select(resource, ["meta", name])})
            for name in ("profile", "security", "tag")
        }
        content = exact_json.dumps(resource | {"id": None, "meta": labels})
        # Medplum holds numbers as doubles, so there 7.0 comes back as 7.
        number = float if self._is_medplum else str
        plain = json.loads(content, parse_float=number, parse_int=number)
        return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).digest()

    def find(self, keys: Iterable[str]) -> Iterator[tuple[str, Json]]:
        """The stored copy of each record that has one."""
        groups: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for key in keys:
            resource_type, source_id = key.split("/")
            groups[resource_type, self._keeps_id(key)].append(source_id)
        for (resource_type, by_id), ids in groups.items():
            for start in range(0, len(ids), IDS_PER_SEARCH):
                yield from self._search(resource_type, ids[start : start + IDS_PER_SEARCH], by_id=by_id)

    def write(self, records: dict[str, Json]) -> dict[str, str]:
        """Create or replace prepared records, and return the `Type/id` of each on the server."""
        locations: dict[str, str] = {}
        pauses = 0
        while waiting := {key: resource for key, resource in records.items() if key not in locations}:
            answer = self._post(waiting)
            if answer.status in (400, 413, 422) and len(waiting) > 1:
                # The bundle is too large, or one record does not even parse. Halving finds out.
                items = list(waiting.items())
                return locations | self.write(dict(items[::2])) | self.write(dict(items[1::2]))
            written = _locations(list(waiting), answer)
            locations |= written
            if len(written) < len(waiting):
                pauses = 0 if written else pauses + 1
                pause(answer, pauses)
        return locations

    def _keeps_id(self, key: str) -> bool:
        # Medplum lets only a super admin choose ids, and then only UUIDs.
        return not self._is_medplum and _CHOOSABLE_ID.fullmatch(key.split("/")[1]) is not None

    def _search(self, resource_type: str, ids: list[str], *, by_id: bool) -> Iterator[tuple[str, Json]]:
        query = f"_id={','.join(ids)}" if by_id else _tag_query(ids)
        answer = self._client.send("GET", f"{self._client.url}/{resource_type}?{query}&_count={2 * len(ids)}")
        page = answer.expect_ok(f"look for {resource_type}/{ids[0]} on the server")
        if "next" in texts(page, "link", "relation") and len(ids) > 1:
            # Its pages are small. Asking for less is safer than following a link to an internal host name.
            for half in (ids[::2], ids[1::2]):
                yield from self._search(resource_type, half, by_id=by_id)
            return
        for stored in objects(page, "entry", "resource"):
            tags = [tag for tag in objects(stored, "meta", "tag") if tag.get("system") == SOURCE_ID_SYSTEM]
            for source_id in texts(stored, "id") if by_id else texts(tags[0] if tags else {}, "code"):
                if stored.get("resourceType") == resource_type and source_id in ids:
                    yield f"{resource_type}/{source_id}", stored

    def _post(self, records: dict[str, Json]) -> Answer:
        entries = [
            {"resource": resource, "request": {"method": "PUT", "url": self._address(key)}}
            for key, resource in records.items()
        ]
        bundle = {"resourceType": "Bundle", "entry": entries}
        # HAPI is much faster at transactions, but only a batch tells which record it refuses.
        # Medplum's transactions hold 8 conditional writes at most.
        if not self._is_medplum:
            answer = self._client.send("POST", self._client.url, bundle | {"type": "transaction"})
            if answer.ok:
                return answer
        return self._client.send("POST", self._client.url, bundle | {"type": "batch"})

    def _address(self, key: str) -> str:
        resource_type, source_id = key.split("/")
        return key if self._keeps_id(key) else f"{resource_type}?{_tag_query([source_id])}"


def _tag_query(ids: list[str]) -> str:
    return "_tag=" + ",".join(quote(f"{SOURCE_ID_SYSTEM}|{source_id}", safe=":") for source_id in ids)


def _locations(keys: list[str], answer: Answer) -> dict[str, str]:
    """Where each written record lies. Throttled ones are left out, and a refused one is an error."""
    responses = objects(answer.expect_ok(f"write {keys[0]}"), "entry", "response")
    if len(responses) != len(keys):
        raise SetupError(
            f"The server answered for {len(responses)} of {len(keys)} records, from {keys[0]} on."
        )
    locations, refusals = {}, []
    for key, response in zip(keys, responses, strict=True):
        status = str(response.get("status"))[:3]
        if status.startswith("2") and (location := _LOCATION.search(str(response.get("location")))):
            locations[key] = location[1]
        elif status != "429":
            refusals.append(f"The server refused {key}: {explain(status, response.get('outcome'))}.")
    if refusals:
        more = [f"It refused {len(refusals) - 5} more in the same bundle."] if len(refusals) > 5 else []
        raise SetupError("\n".join(refusals[:5] + more))
    return locations
