"""A record on its way through the record gate: its facts, and the enforcing of their verdicts."""

from chartgate.chart.redact import redact
from chartgate.chart.survey import Survey, Trail
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import ServerBase
from chartgate.policy.facts import RecordFacts, Verdict


class Case:
    """`via` is the subject of a released record that refers to this one."""

    def __init__(self, survey: Survey, via: str | None = None) -> None:
        self.survey = survey
        self.via = via
        self.parts = [survey, *survey.contained]
        self.drugs_named = [
            target for part in self.parts for target, _ in part.references if target.startswith("Medication/")
        ]
        self.drugs: dict[str, Case] = {}
        self.facts: list[RecordFacts] = []
        self.released: Json | None = None
        self.removed: dict[str, list[str]] = {}
        self.withheld: list[tuple[str, str]] = []  # The type and the reason, for it or for its parts.
        self._unresolved = False

    def link_drugs(self, fetched: dict[str, "Case"]) -> None:
        """Take the Medications that this record leads to, ingredients included."""
        waiting = list(self.drugs_named)
        for reference in waiting:
            if reference not in fetched:
                self._unresolved = True
            elif reference not in self.drugs:
                self.drugs[reference] = fetched[reference]
                waiting += fetched[reference].drugs_named

    def gather_facts(self) -> list[RecordFacts]:
        """The record's own, then those of each contained record."""
        survey = self.survey
        drugs = [part for drug in self.drugs.values() for part in drug.parts] if self.drugs else ()
        self.facts = [survey.facts(self.via, drugs, self._unresolved)]
        for part in survey.contained:
            self.facts.append(part.facts(survey.subject or self.via))
        return self.facts

    def enforce(self, verdicts: dict[RecordFacts, Verdict]) -> None:
        removals: list[tuple[str, Trail]] = []
        for part, facts in zip(self.parts, self.facts, strict=True):
            verdict = verdicts[facts]
            if verdict.allow:
                removals += part.removals
                if verdict.keep is not None:
                    unlisted = [key for key in part.resource if key not in verdict.keep]
                    removals += [
                        ("narrative" if key == "text" else "policy", (part.trail, key)) for key in unlisted
                    ]
                continue
            self.withheld.append((part.type, verdict.reason))
            if part is self.survey:
                return
            cause = "other_patient" if part.type == "Patient" else "contained"
            name = f"#{part.resource.get('id')}"
            removals.append((cause, part.trail))
            removals += [
                (cause, trail) for p in self.parts for target, trail in p.references if target == name
            ]
        resource = self.survey.resource
        self.released, self.removed = redact(resource, removals) if removals else (resource, {})

    def released_drugs(self, base: ServerBase) -> list[Json]:
        """The Medication that `medicationReference` names, then those of its ingredients."""
        if not self.released or "medicationReference" not in self.released:
            return []
        available = {key: drug.released for key, drug in self.drugs.items() if drug.released}
        available |= {f"#{part.get('id')}": part for part in objects(self.released, "contained")}
        found = []
        waiting = texts(self.released, "medicationReference", "reference")
        for literal in waiting:
            drug = available.pop(base.local(literal) or literal, None)
            if drug and drug.get("resourceType") == "Medication":
                found.append(drug)
                waiting += texts(drug, "ingredient", "itemReference", "reference")
        return found
