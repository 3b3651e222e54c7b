"""A record on its way through the record gate: its facts, and the enforcing of their verdicts."""

from msgspec import Raw

from chartgate.chart.redact import UNLISTED, emptied, redact
from chartgate.chart.survey import Survey, Trail
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json, dumps
from chartgate.fhir.paths import places
from chartgate.fhir.references import ServerBase
from chartgate.policy.facts import INSUFFICIENT_SCOPE, Needs, RecordFacts, Verdict

# A contained record that goes for any other reason is a hidden record, so its removal is not listed.
_STRUCTURAL_REASONS = ("other_patient", "subject_unverified", "type_not_allowed")
_NAMING_KEYS = ("display", "_display", "identifier")


class Case:
    """`via` is the subject of a released record that refers to this one."""

    def __init__(self, survey: Survey, via: str | None = None) -> None:
        self.survey = survey
        self.via = via
        self.parts = [survey, *survey.contained]
        self.drugs_named = []
        for part in self.parts:
            for target, _ in part.references:
                if target.startswith("Medication/"):
                    self.drugs_named.append(target)
        # For retention, where attachment data would fill the room. Now is several times cheaper than
        # after OPA has answered, because the record is still in the processor's cache.
        plain = not (survey.removals or survey.contained)
        self.packed = Raw(dumps(survey.resource if plain else self._without_attachment_data()))
        self.drugs: dict[str, Case] = {}
        self.facts: list[RecordFacts] = []
        self.released: Json | None = None
        self.nameless = False  # A Medication that policy withheld, or whose code it removed.
        self.removed: dict[str, list[str]] = {}
        self.withheld: list[tuple[str, str]] = []  # The type and the reason, for it or for its parts.
        self.unresolved = "medicationReference" in survey.resource and self._names_drug_elsewhere()

    def _names_drug_elsewhere(self) -> bool:
        """Whether `medicationReference` leads neither to this server nor to a contained record."""
        contained = set(map(_local_name, self.survey.contained))
        literals = texts(self.survey.resource, "medicationReference", "reference")
        return not self.drugs_named and not contained.issuperset(literals)

    def link_drugs(self, fetched: dict[str, "Case"]) -> None:
        """Take the Medications that this record leads to, ingredients included."""
        waiting = list(self.drugs_named)
        for reference in waiting:
            if reference not in fetched:
                self.unresolved = True
            elif reference not in self.drugs:
                self.drugs[reference] = fetched[reference]
                waiting += fetched[reference].drugs_named

    def gather_facts(self, needs: Needs) -> list[RecordFacts]:
        """The record's own, then those of each contained record."""
        survey = self.survey
        drugs = [part for drug in self.drugs.values() for part in drug.parts] if self.drugs else ()
        self.facts = [survey.facts(needs, self.via, drugs, self.unresolved)]
        for part in survey.contained:
            self.facts.append(part.facts(needs, survey.subject or self.via))
        return self.facts

    def enforce(self, verdicts: dict[RecordFacts, Verdict]) -> None:
        survey, verdict = self.survey, verdicts[self.facts[0]]
        if (
            verdict.allow
            and verdict.keep is None
            and not (verdict.remove or survey.removals or survey.contained or self.drugs)
        ):
            self.released = survey.resource
            return
        removals: list[tuple[str, Trail]] = []
        nameless = set()
        gone: list[Survey] = []
        for part, facts in zip(self.parts, self.facts, strict=True):
            verdict = verdicts[facts]
            if verdict.allow:
                removals += part.removals
                for path in verdict.remove:
                    found = places(part.resource, part.type, path.split("."), part.trail)
                    removals += [("policy", trail) for trail, _ in found]
                    if part.type == "Medication" and path.partition(".")[0] == "code":
                        nameless.add(_local_name(part) if part.trail else "")
                if verdict.keep is not None:
                    unlisted = [key for key in part.resource if key not in verdict.keep]
                    removals += [
                        ("narrative" if key == "text" else "policy", (part.trail, key)) for key in unlisted
                    ]
                continue
            self.withheld.append((part.type, verdict.reason))
            if part is self.survey:
                self.nameless = verdict.reason != INSUFFICIENT_SCOPE
                return
            cause = "other_patient" if part.type == "Patient" else "contained"
            cause = cause if verdict.reason in _STRUCTURAL_REASONS else UNLISTED
            name = _local_name(part)
            gone.append(part)
            removals.append((cause, part.trail))
            removals += [
                (cause, trail) for p in self.parts for target, trail in p.references if target == name
            ]
        if gone:
            removals += [(UNLISTED, part.trail) for part in self._left_behind_by(gone)]
        self.nameless = "" in nameless
        for key, drug in self.drugs.items():
            if drug.nameless:
                nameless.add(key)
            elif drug.withheld and drug.released is None:
                self.unresolved = True  # Out of scope, so as if the server had not sent it.
        if nameless:
            naming = [trail for part in self.parts for target, trail in part.references if target in nameless]
            removals += [(UNLISTED, (trail, key)) for trail in naming for key in _NAMING_KEYS]
        resource = self.survey.resource
        self.released, self.removed = redact(resource, removals) if removals else (resource, {})

    def _left_behind_by(self, gone: list[Survey]) -> set[Survey]:
        """Contained records with no subject that belong to withheld ones alone, such as an order's drug."""
        named = {_local_name(part): part for part in self.survey.contained} | {"#": self.survey}
        leads_to = {part: {named[t] for t, _ in part.references if t in named} for part in self.parts}
        rest = set(self.parts).difference(gone)
        own = [p for p in rest if p is self.survey or p.subject or self.survey in leads_to[p]]
        unclaimed = rest - _reached(own, leads_to, rest)
        linked = {part: set(targets) for part, targets in leads_to.items()}
        for part, targets in leads_to.items():
            for target in targets:
                linked[target].add(part)
        return _reached(gone, linked, unclaimed) & unclaimed

    def _without_attachment_data(self) -> Json:
        data = [trail for part in self.parts for cause, trail in part.removals if cause == "attachment"]
        return emptied(self.survey.resource, data) if data else self.survey.resource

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


def _local_name(part: Survey) -> str:
    return f"#{part.resource.get('id')}"


def _reached(starts: list[Survey], links: dict[Survey, set[Survey]], within: set[Survey]) -> set[Survey]:
    reached, waiting = set(starts), list(starts)
    for part in waiting:
        new = (links[part] & within) - reached
        reached |= new
        waiting += new
    return reached
