"""Asking OPA. Anything but a well-formed answer from a probed revision is PolicyUnavailable."""

import logging
import re
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar

import aiohttp
import msgspec
from opa_client.opa_async import AsyncOpaClient
from yarl import URL

from chartgate.errors import CallError
from chartgate.fhir.exact_json import Json
from chartgate.policy import probes
from chartgate.policy.facts import (
    DEIDENTIFICATION_REQUIRED,
    BadRule,
    CallDecision,
    Capabilities,
    Needs,
    QueryDecision,
    RecordDecision,
    RecordFacts,
    Verdict,
)

T = TypeVar("T")

TIMEOUT_S = 5
UNVERSIONED = "unversioned"
# Without strict errors, a failing built-in would silence the deny rule that uses it.
_OPTIONS = {"provenance": "true", "strict-builtin-errors": "true"}
_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)

log = logging.getLogger(__name__)


class PolicyUnavailable(CallError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            "policy_unavailable",
            f"Nothing was released, because {cause}.",
            "Try again shortly. If it lasts, tell the gateway's operator.",
        )
        self.cause = cause


class _BundleInfo(msgspec.Struct):
    revision: str = ""


class _Provenance(msgspec.Struct):
    bundles: dict[str, _BundleInfo] = {}


def reason_code(reason: str) -> str:
    """Reasons go into errors, the audit and metrics, so one that is not a plain name is replaced."""
    return reason if _NAME.fullmatch(reason) else "site_rule"


class Policy:
    """Each decision comes with the revision that made it."""

    def __init__(self, url: str, token: str = "") -> None:
        address = URL(url)
        self._opa = AsyncOpaClient(
            host=address.host_subcomponent,
            port=address.port,
            version=f"{address.path.rstrip('/')}/v1".lstrip("/"),
            ssl=address.scheme == "https",
            token=token,
            retries=0,
            timeout=TIMEOUT_S,
        )
        self._probed_at = 0.0
        self._needs = Needs()
        self._deidentifying: str | None = None  # A revision that was seen to require it of some call.
        self.revision: str | None = None
        self.changes = 0  # Goes up whenever the terms of a call that is under way may have changed.

    async def __aenter__(self) -> Self:
        await self._opa.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._opa.close_connection()

    @property
    def sets_terms(self) -> bool:
        """Whether `terms` must be asked before a call."""
        return self._needs.call or self._deidentifying == self.revision

    async def terms(self, call: Json) -> tuple[CallDecision, str]:
        """A replaced bundle need not have this decision."""
        decision, revision = await self._decide("call", call, CallDecision, default={})
        if not all(map(_NAME.fullmatch, decision.flags)):
            raise PolicyUnavailable("the policy sets a flag that is not a plain name")
        return decision, revision

    async def query(self, call: Json, query: Json) -> tuple[QueryDecision, str]:
        decision, revision = await self._decide("query", {**call, "query": query}, QueryDecision)
        # Rego cannot tell that a rule exists until its condition holds.
        if decision.reason == DEIDENTIFICATION_REQUIRED and not self.sets_terms:
            self._deidentifying = revision
            self.changes += 1
        return decision, revision

    async def records(
        self, call: Json, gather: Callable[[Needs], list[RecordFacts]]
    ) -> tuple[dict[RecordFacts, Verdict], str]:
        """The facts are gathered again if the revision that rules turns out to need others."""
        for _ in range(3):
            needs = self._needs
            distinct = dict.fromkeys(gather(needs.for_scopes(call["caller"]["scopes"])))
            facts = {**call, "records": [record._asdict() for record in distinct]}
            decision, revision = await self._decide("record", facts, RecordDecision)
            if len(decision.verdicts) != len(distinct):
                raise PolicyUnavailable("the policy did not rule on every record")
            if (revision, needs) == (self.revision, self._needs):
                return dict(zip(distinct, decision.verdicts, strict=True)), revision
        raise PolicyUnavailable("the policy keeps changing")

    async def capabilities(self, call: Json) -> tuple[Capabilities, str]:
        return await self._decide("capabilities", call, Capabilities)

    async def probe(self, tries: int = 3) -> str:
        """Check that the policy in force refuses another patient, and return its revision."""
        call = probes.probe_call()
        query, revision = await self._ask("query", {**call, "query": probes.STRANGERS_SEARCH}, QueryDecision)
        records, later = await self._ask(
            "record", {**call, "records": probes.STRANGERS_RECORDS}, RecordDecision
        )
        needs, last = await self._ask("facts", {}, Needs, {})
        if needs.call and revision == last:
            # So that a bad rule shows at start-up and in /readyz, where it holds for every caller.
            _, last = await self._ask("call", {**call, "tools": []}, CallDecision, {})
        if not revision == later == last:
            if tries == 1:
                raise PolicyUnavailable("the policy keeps changing")
            return await self.probe(tries - 1)
        if query.allow or [v.allow for v in records.verdicts] != [False] * len(probes.STRANGERS_RECORDS):
            self.revision = None
            raise PolicyUnavailable("the policy does not refuse another patient's records")
        if revision != self.revision:
            log.info("Policy revision %s is in force", revision)
            self.changes += 1
        self.revision, self._probed_at = revision, time.monotonic()
        self._needs = Needs(elements=needs.elements) if revision == UNVERSIONED else needs
        return revision

    async def _decide(
        self, gate: str, facts: Json, shape: type[T], default: Json | None = None
    ) -> tuple[T, str]:
        for _ in range(3):
            decision, revision = await self._ask(gate, facts, shape, default)
            # Policy loaded without a revision can change unnoticed, so its probes are repeated.
            stale = revision == UNVERSIONED and time.monotonic() - self._probed_at > 1
            if (revision == self.revision and not stale) or revision == await self.probe():
                return decision, revision
        raise PolicyUnavailable("the policy keeps changing")

    async def _ask(
        self, gate: str, facts: Json, shape: type[T], default: Json | None = None
    ) -> tuple[T, str]:
        try:
            body: Any = await self._opa.query_rule(facts, f"chartgate.{gate}", "decision", _OPTIONS)
            # An undefined rule still gets HTTP 200, with no "result".
            decision = msgspec.convert(body.get("result", default), shape)
            bundles = msgspec.convert(body.get("provenance", {}), _Provenance).bundles
        except aiohttp.ClientResponseError as error:
            refused = error.status in (401, 403)
            raise PolicyUnavailable(
                "OPA refused the gateway's token" if refused else "the policy failed"
            ) from None
        except (aiohttp.ClientError, TimeoutError):
            raise PolicyUnavailable("OPA did not answer") from None
        except BadRule as error:
            raise PolicyUnavailable(str(error)) from None
        except (AttributeError, ValueError, RecursionError):
            raise PolicyUnavailable(f"OPA gave no well-formed {gate} decision") from None
        revisions = [bundles[name].revision for name in sorted(bundles) if bundles[name].revision]
        return decision, "+".join(revisions)[:200] or UNVERSIONED
