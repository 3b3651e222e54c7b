"""What is known of this server so far: its profile, and what it is qualified for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from chartgate.fhir.exact_json import Json
from chartgate.settings import Settings
from chartgate.upstream.profile import GENERIC, named_profile, profile_for
from chartgate.upstream.qualification import Qualification, load_qualification, software_of

ASK_AGAIN_S = 60

log = logging.getLogger(__name__)


class Dialect:
    """Until the CapabilityStatement is in, the profile is the named or generic one, and nothing is qualified."""

    def __init__(self, settings: Settings) -> None:
        self.profile = named_profile(settings.fhir_profile or GENERIC)
        self.qualified = Qualification()
        self.saved = load_qualification(settings)
        self._named = bool(settings.fhir_profile)
        self._known = self._named and self.saved is None
        self._ask_at = 0.0
        self._one_at_a_time = asyncio.Lock()

    @property
    def wants_statement(self) -> bool:
        return not self._known and time.monotonic() >= self._ask_at

    async def settle(self, fetch_statement: Callable[[], Awaitable[Json | None]]) -> None:
        async with self._one_at_a_time:
            if not self.wants_statement:
                return
            if statement := await fetch_statement():
                self.learn(statement)
            else:
                self._ask_at = time.monotonic() + ASK_AGAIN_S
                log.warning("No CapabilityStatement; using the %s profile for now", self.profile.name)

    def learn(self, statement: Json) -> None:
        self._known = True
        if not self._named:
            self.profile = profile_for(statement)
            log.info("Using the %s server profile", self.profile.name)
        if self.saved and self.saved.software == software_of(statement):
            self.qualified = self.saved
        elif self.saved:
            log.warning(
                "The qualified profile is for another version of the server, and is ignored. "
                "Run chartgate doctor --qualify"
            )

    def distrust_sorts(self, resource_type: str) -> None:
        if self.qualified.sorts.pop(resource_type, None):
            log.warning(
                "The server sorted %s against its qualified profile; the gateway sorts it now", resource_type
            )
