"""What Prometheus is told. docs/operation.md lists every series."""

from collections.abc import Iterable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from chartgate.audit.entry import Entry
from chartgate.chart.call import Ledger

MAX_NAMES = 64
BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 45)
TURNED_AWAY = (401, 403, 421)
# Series that alerts rest on start at zero: Prometheus sees no increase in one that is born at 1.
_ALERTED_OUTCOMES = ("ok", "internal_error", "busy")
_SHIPPED_REASONS = {
    "query": (
        *("query_not_allowed", "patient_not_allowed", "other_patient", "type_not_allowed", "via_required"),
        *("param_not_listed", "modifier_not_listed", "insufficient_scope", "element_removed"),
    ),
    "record": (
        "other_patient",
        "security_label",
        "subject_unverified",
        "type_not_allowed",
        "insufficient_scope",
    ),
}


class _Names:
    """Keeps a label bounded: a name that comes after the first MAX_NAMES is "other"."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._seen = set(reserved)

    def label(self, name: str) -> str:
        if len(self._seen) < MAX_NAMES:
            self._seen.add(name)
        return name if name in self._seen else "other"


class Metrics:
    def __init__(self, tools: Iterable[str]) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"chartgate_{name}", about, labels, registry=registry)

        def seconds(name: str, about: str, label: str) -> Histogram:
            return Histogram(f"chartgate_{name}", about, [label], buckets=BUCKETS_S, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(f"chartgate_{name}", about, labels, registry=registry)

        # Looking a series up costs more than adding to it, hence the caches.
        self._calls = cache(counter("calls", "Tool calls", "tool", "outcome").labels)
        self._call_seconds = cache(seconds("call_seconds", "Duration of a call", "tool").labels)
        self._stage_seconds = cache(seconds("stage_seconds", "A call's time in a stage", "stage").labels)
        self._denials = cache(counter("denials", "Queries and records refused", "gate", "reason").labels)
        self._turned_away = cache(counter("http_refusals", "HTTP requests turned away", "status").labels)
        self._released = counter("records_released", "Records shown to an agent")
        self._withheld = counter("records_withheld", "Records that the record gate kept back")
        self._fetched = counter("fetched_bytes", "Bytes read from the FHIR server")
        self._sent = counter("result_bytes", "Bytes of results, as JSON text")
        self._revision = gauge("policy_info", "The policy revision in force", "revision")
        self._edit_refused = gauge("policy_edit_refused", "1 if the last policy edit failed its check")
        self._ready = gauge("ready", "1 if /readyz would answer 200")

        self._outcomes = _Names(_ALERTED_OUTCOMES)
        self._reasons = {gate: _Names(reasons) for gate, reasons in _SHIPPED_REASONS.items()}
        for tool in tools:
            for outcome in _ALERTED_OUTCOMES:
                self._calls(tool, outcome)
        for gate, reasons in _SHIPPED_REASONS.items():
            for reason in reasons:
                self._denials(gate, reason)
        for status in TURNED_AWAY:
            self._turned_away(status)

    def count_call(self, entry: Entry, outcome: str, ledger: Ledger, seconds: float, size: int) -> None:
        """`outcome` is what the agent was told, or "denied" where the query gate refused."""
        self._calls(entry.tool, self._outcomes.label(outcome)).inc()
        self._call_seconds(entry.tool).observe(seconds)
        for stage, spent in ledger.seconds.items():
            self._stage_seconds(stage).observe(spent)
        if outcome == "ok":
            self._released.inc(len(ledger.released))
        for (_, reason), count in ledger.withheld.items():
            self._withheld.inc(count)
            self.count_denial("record", reason, count)
        self._fetched.inc(ledger.bytes_fetched)
        self._sent.inc(size)

    def count_denial(self, gate: str, reason: str, count: int = 1) -> None:
        self._denials(gate, self._reasons[gate].label(reason)).inc(count)

    def count_response(self, status: int) -> None:
        if status in TURNED_AWAY:
            self._turned_away(status).inc()

    def exposition(self, *, ready: bool, revision: str | None, edit_refused: bool) -> bytes:
        self._ready.set(ready)
        self._edit_refused.set(edit_refused)
        self._revision.clear()
        if revision:
            self._revision.labels(revision).set(1)
        return generate_latest(self._registry)
