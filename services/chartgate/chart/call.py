"""One call: whose it is, what it may use, and the tally that its audit record is made from."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from chartgate.chart.turns import Turns
from chartgate.fhir.dates import utc_now
from chartgate.identity.grant import Grant
from chartgate.policy.client import Policy
from chartgate.policy.facts import call_facts
from chartgate.settings import Settings
from chartgate.store.interface import Store
from chartgate.upstream.client import FhirServer
from chartgate.upstream.profile import GENERIC


@dataclass(frozen=True)
class Backends:
    settings: Settings
    server: FhirServer
    policy: Policy
    store: Store
    secret: bytes = b""
    turns: Turns = field(default_factory=Turns)


class Ledger:
    def __init__(self) -> None:
        self.released: set[str] = set()  # As Type/id.
        self.counted: Counter[str] = Counter()
        self.withheld: Counter[tuple[str, str]] = Counter()  # By type and reason.
        self.refusal: str | None = None  # The true reason, where the agent is told less.
        self.revision: str | None = None
        self.flags: tuple[str, ...] = ()
        self.requests = 0
        self.bytes_fetched = 0
        self.seconds: dict[str, float] = {}
        self.on_progress: Callable[[int], Awaitable[None]] | None = None

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start


class Call:
    def __init__(
        self, backends: Backends, grant: Grant, patient: str | None, tool: str, ledger: Ledger
    ) -> None:
        self.settings = backends.settings
        self.server = backends.server
        self.policy = backends.policy
        self.store = backends.store
        self.grant = grant
        self.patient = patient or ""
        self.patient_reference = f"Patient/{self.patient}"
        self.ledger = ledger
        self.time = utc_now()
        self.turns = backends.turns
        self.secret = backends.secret
        self.facts = call_facts(grant.facts, patient, tool, self.time, self.settings.privacy)
        self.missing_scopes: dict[str, str] = {}  # By type, of the queries that were refused for it.
        # Nothing in the store can be reached with another grant, or for another patient.
        # The first part says whose share of the store it takes up.
        self.owner = f"{grant.caller_key}/{grant.key}/{self.patient}"

    @property
    def deidentified(self) -> bool:
        """By the operator's setting, or because policy requires it of this caller."""
        return bool(self.facts["privacy"] != "full")

    @property
    def source_name(self) -> str:
        profile = self.server.dialect.profile.name
        return self.settings.source_name or ("fhir" if profile == GENERIC else profile)

    async def report_progress(self) -> None:
        """Tell a client that asked for it how many allowed records have been scanned."""
        if self.ledger.on_progress:
            await self.ledger.on_progress(self.ledger.counted.total())
