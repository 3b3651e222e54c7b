"""Load records into a FHIR server. The server itself is the only memory of what was loaded before."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tqdm import tqdm

from chartgate.errors import SetupError, quoted
from chartgate.fhir import exact_json
from chartgate.fhir.definitions import RESOURCE_TYPES
from chartgate.fhir.elements import select
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import ServerBase
from chartgate_sandbox.seed_client import Client, Credentials
from chartgate_sandbox.seed_order import in_rounds, references_in
from chartgate_sandbox.seed_server import Server

UNRESOLVED_URL = "urn:chartgate:unresolved-reference"
RECORDS_PER_BUNDLE = 200
BYTES_PER_BUNDLE = 5_000_000

_local = ServerBase().local


@dataclass(frozen=True)
class Seeded:
    locations: dict[str, str]
    """Each record's `Type/id` on the server, by its `Type/id` in the source."""
    written: int
    """How many were new or changed."""
    unresolved: list[str]
    """The targets of references that are neither in the source nor on the server."""

    @property
    def patients(self) -> dict[str, str]:
        """Each patient's id on the server, by its id in the source."""
        return {
            key.removeprefix("Patient/"): location.removeprefix("Patient/")
            for key, location in self.locations.items()
            if key.startswith("Patient/")
        }


def seed(
    resources: Iterable[Json],
    url: str,
    *,
    credentials: Credentials | None = None,
    wait_s: float = 0,
    progress: bool = False,
) -> Seeded:
    """Create or update `resources` on the server at `url`, or raise SetupError. Safe to repeat."""
    client = Client(url, credentials)
    load = _Load(resources, Server(client, client.capabilities(wait_s=wait_s)), progress=progress)
    try:
        return load.run()
    except SetupError as error:
        raise SetupError(f"{error}\nWhat was written stays. Run the same command again to go on.") from None


class _Load:
    def __init__(self, resources: Iterable[Json], server: Server, *, progress: bool) -> None:
        self._server = server
        self._hide_bars = None if progress else True  # None: shown on a terminal only.
        # Kept serialized, which takes a fraction of the memory and leaves the caller's objects alone.
        self._records: dict[str, bytes] = {}
        self._targets: dict[str, list[str]] = {}
        for resource in tqdm(resources, desc="Reading", unit=" records", disable=self._hide_bars):
            name = f"{resource.get('resourceType')}/{resource.get('id') or ''}"
            if _key(name) != name or type(resource.get("meta", {})) is not dict:
                raise SetupError(f"The record {quoted(name)} needs an R4 type, a valid id and a valid meta.")
            self._records[name] = exact_json.dumps(resource)
            named = (_key(reference["reference"]) for reference in references_in(resource))
            self._targets[name] = [target for target in dict.fromkeys(named) if target]
        if not self._records:
            raise SetupError("There are no records to load.")
        self._locations: dict[str, str] = {}
        self._stored_digests: dict[str, bytes] = {}
        self._written: set[str] = set()
        self._unresolved: set[str] = set()

    def run(self) -> Seeded:
        self._find_stored()
        in_cycles: list[str] = []
        with tqdm(total=len(self._records), desc="Loading", unit=" records", disable=self._hide_bars) as bar:
            for keys in in_rounds(self._targets):
                for bundle in self._bundles(keys):
                    early = [key for key in bundle if self._awaits_a_target(key)]
                    self._write(bundle)
                    in_cycles += early
                    bar.update(len(bundle) - len(early))
            for bundle in self._bundles(in_cycles):
                self._write(bundle)
                bar.update(len(bundle))
        locations = {key: self._locations[key] for key in self._records}
        return Seeded(locations, len(self._written), sorted(self._unresolved))

    def _find_stored(self) -> None:
        wanted = set(self._records).union(*self._targets.values())
        found = self._server.find(sorted(wanted))
        for key, stored in tqdm(found, desc="Already there", unit=" records", disable=self._hide_bars):
            self._locations[key] = f"{stored['resourceType']}/{stored['id']}"
            self._stored_digests[key] = self._server.digest(stored)

    def _awaits_a_target(self, key: str) -> bool:
        return any(target in self._records and target not in self._locations for target in self._targets[key])

    def _bundles(self, keys: list[str]) -> Iterator[list[str]]:
        bundle: list[str] = []
        size = 0
        for key in keys:
            if bundle and (
                len(bundle) == RECORDS_PER_BUNDLE or size + len(self._records[key]) > BYTES_PER_BUNDLE
            ):
                yield bundle
                bundle, size = [], 0
            bundle.append(key)
            size += len(self._records[key])
        if bundle:
            yield bundle

    def _write(self, keys: list[str]) -> None:
        changed = {}
        for key in keys:
            resource = exact_json.loads(self._records[key])
            for reference in references_in(resource):
                self._point(reference)
            self._server.prepare(key, resource)
            stored = self._stored_digests.pop(key, None)
            if stored is None or stored != self._server.digest(resource):
                changed[key] = resource
        self._locations |= self._server.write(changed)
        self._written.update(changed)

    def _point(self, reference: Json) -> None:
        """Point a reference at its target's place on the server, or set its text aside if it has none."""
        text = reference["reference"]
        key = _key(text)
        if key in self._locations:
            reference["reference"] = self._locations[key]
            return
        del reference["reference"]
        reference["extension"] = [
            *select(reference, ["extension"]),
            {"url": UNRESOLVED_URL, "valueString": text},
        ]
        if key not in self._records:
            self._unresolved.add(text)


def _key(reference: str) -> str:
    """`Type/id` for a relative reference to an R4 type, else nothing."""
    key = _local(reference) or ""
    return key if key.partition("/")[0] in RESOURCE_TYPES else ""
