"""The record gate: gathers facts, asks OPA once for a page of records, and enforces the verdicts."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from chartgate.chart.call import Call
from chartgate.chart.case import Case
from chartgate.chart.medications import MedicationLookup
from chartgate.chart.privacy import Privacy
from chartgate.chart.record import Original, Record
from chartgate.chart.survey import Survey
from chartgate.fhir.definitions import RESOURCE_TYPES
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import reference_to
from chartgate.policy.client import reason_code

# A mixture's ingredients are Medications too.
MAX_INGREDIENT_DEPTH = 4

FindMedications = Callable[[Collection[str]], Awaitable[dict[str, Json]]]


class RecordGate:
    """Each method answers with one item for each resource: its Record, or the reason it is withheld."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.medications = MedicationLookup(call)
        self.privacy = Privacy(call) if call.deidentified else None

    async def admit(self, resources: Sequence[Json], via: Record | None = None) -> list[Record | str]:
        """`via` is a released record that refers to these."""
        return await self._rule(resources, self.medications.find, via)

    async def readmit(self, originals: Sequence[Original]) -> list[Record | str]:
        """Rule again on retained records, under the policy of now and without the server."""
        retained = {key: found for original in originals for key, found in original.medications.items()}

        async def find(references: Collection[str]) -> dict[str, Json]:
            return {reference: retained[reference] for reference in references if reference in retained}

        via = None
        if len(originals) == 1 and originals[0].via:
            (outcome,) = await self.readmit([Original(*originals[0].via)])
            if isinstance(outcome, str) or not self.refers_to(outcome, reference_to(originals[0].resource)):
                return ["via_required"]
            via = outcome
        return await self._rule([original.resource for original in originals], find, via)

    async def _rule(
        self, resources: Sequence[Json], find: FindMedications, via: Record | None
    ) -> list[Record | str]:
        if not resources:
            return []
        call, ledger = self._call, self._call.ledger
        own = call.patient_reference
        with ledger.stage("record_gate"):
            cases = [Case(self._survey(resource), own if via else None) for resource in resources]
        # A stranger's record is no reason to fetch anything.
        drugs = await self._find_drugs(
            [c for c in cases if c.drugs_named and own in (c.survey.subject, c.via)], find
        )
        with ledger.stage("record_gate"):
            verdicts, ledger.revision = await call.policy.records(
                call.facts,
                lambda needs: [fact for case in (*cases, *drugs) for fact in case.gather_facts(needs)],
            )
            # Ingredients first, since what refers to a withheld drug must not name it.
            for case in (*reversed(drugs), *cases):
                case.enforce(verdicts)
                for kind, reason in case.withheld:
                    ledger.withheld[kind if kind in RESOURCE_TYPES else "unknown", reason_code(reason)] += 1
            return [self._outcome(case, via) for case in cases]

    def refers_to(self, record: Record, reference: str) -> bool:
        """Whether the record does so as it is released: what was removed leads nowhere."""
        if self.privacy:
            kind, _, id_ = reference.partition("/")
            reference = f"{kind}/{self.privacy.pseudonym(kind, id_)}"
        parts = Case(self._survey(record.resource)).parts
        return any(target == reference for part in parts for target, _ in part.references)

    def _survey(self, resource: Json) -> Survey:
        call = self._call
        return Survey(
            resource, call.patient_reference, call.server.base, call.settings.patient_identifier_systems
        )

    async def _find_drugs(self, cases: list[Case], find: FindMedications) -> list[Case]:
        drugs: dict[str, Case] = {}
        wanted = {reference for case in cases for reference in case.drugs_named}
        for _ in range(MAX_INGREDIENT_DEPTH):
            if not wanted:
                break
            found = await find(wanted)
            drugs |= {key: Case(self._survey(found[key]), self._call.patient_reference) for key in found}
            wanted = {reference for key in found for reference in drugs[key].drugs_named} - drugs.keys()
        for case in cases:
            case.link_drugs(drugs)
        return list(drugs.values())

    def _outcome(self, case: Case, via: Record | None) -> Record | str:
        if case.released is None:
            return reason_code(case.withheld[0][1])
        drugs = (
            {reference: drug.survey.resource for reference, drug in case.drugs.items()} if case.drugs else {}
        )
        fetched = case.survey.resource
        record = Record(
            case.released,
            case.released_drugs(self._call.server.base) if "medicationReference" in fetched else (),
            case.survey.modifiers,
            case.removed,
            Original(case.packed, drugs, via.original if via else None),
            case.unresolved,
            fetched,
        )
        return self.privacy.deidentified(record) if self.privacy else record
