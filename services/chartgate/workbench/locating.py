"""Which rules gave a verdict, from OPA's trace of the same decision."""

from pathlib import Path

from chartgate.policy import trial
from chartgate.policy.bundle import Bundle, PolicySource
from chartgate.policy.hooks import Hooks
from chartgate.policy.rego import terms
from chartgate.workbench.explaining import Ruling


class RuleFinder:
    def __init__(self, source: PolicySource, bundle: Bundle, opa: Path) -> None:
        self._source, self._bundle, self._opa = source, bundle, opa
        self._hooks = Hooks.of(bundle).names

    def places(self, ruling: Ruling) -> list[str]:
        """As file:line."""
        query = f"data.chartgate.{ruling.gate}.decision"
        events = trial.evaluate(self._bundle, self._opa, query, ruling.input, "--explain=full")["explanation"]
        reason = ruling.verdict.get("reason", "")
        site, shipped = [], []
        for event in events:
            if event["Op"] != "Exit" or "head" not in (rule := event["Node"]):
                continue
            place = "{file}:{row}".format_map(event["Location"])
            is_sites = place.removeprefix("bundle.tar.gz").lstrip("/").startswith("site/")
            hook = rule["head"]["ref"][0]["value"]
            if is_sites and hook in self._hooks:
                site.append(f"{place} ({hook})")
            elif not is_sites and any(
                term["value"] == reason for term in terms([rule["head"], rule["body"]])
            ):
                shipped.append(place)
        return [self._source.with_paths(place) for place in dict.fromkeys([*site, *shipped[:1]])]
