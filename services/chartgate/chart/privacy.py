"""De-identification for one call: records on their way out, and pseudonyms on their way back in."""

from chartgate.chart.call import Call
from chartgate.chart.record import Record
from chartgate.chart.refusals import not_found
from chartgate.clinical.deidentify.ages import OVER_89
from chartgate.clinical.deidentify.parameters import shown_parameters
from chartgate.clinical.deidentify.pseudonyms import HIDDEN, pseudonyms_for
from chartgate.clinical.deidentify.vocabulary import LOCAL_SYSTEM, fixed_codes, is_public
from chartgate.clinical.deidentify.walker import MASKED, Walker
from chartgate.errors import CallError
from chartgate.fhir.definitions import RESOURCE_TYPES, SearchParameter
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param, invalid_param, split, unescape

_USE_PSEUDONYMS = "Records are de-identified, so give an id just as a result showed it."
# Removals that a reader could not assume. Narratives, displays and the like always go.
_NEWSWORTHY = ("other_patient", "contained", "policy")


class Privacy:
    def __init__(self, call: Call) -> None:
        self._pseudonyms = pseudonyms_for(call.secret)
        self._base = call.server.base
        self._walker = Walker(self._pseudonyms, self._base, int((call.settings.now or call.time)[:4]))

    def deidentified(self, record: Record) -> Record:
        identified = record.resource
        resource, pooled = self._walker.record(identified)
        removed = {OVER_89: pooled} if pooled else {}
        if record.removed:
            # A path can hold a server's own element names.
            removed |= {cause: ["(not named)"] for cause in _NEWSWORTHY if cause in record.removed}
        return Record(
            resource,
            [self._drug(drug, identified) for drug in record.medications] if record.medications else (),
            (LOCAL_SYSTEM,) if record.modifiers else (),
            removed,
            record.original,
            record.unresolved_medication,
            record.fetched,
            identified,
        )

    def pseudonym(self, resource_type: str, id_: str) -> str:
        return self._pseudonyms.of(resource_type, id_) if resource_type in RESOURCE_TYPES else ""

    def real_id(self, resource_type: str, pseudonym: str) -> str:
        """A real id is no pseudonym: accepting one would tell whose chart this is."""
        kind, id_ = self._pseudonyms.reveal(pseudonym) or ("", "")
        if kind != resource_type:
            error = not_found()
            raise CallError(error.code, error.message, _USE_PSEUDONYMS)
        return id_

    def real_param(self, resource_type: str, param: Param, definition: SearchParameter) -> Param:
        """As policy and the server must see it."""
        if param.modifier in ("missing", "identifier", "text") or param.name not in shown_parameters(
            resource_type
        ):
            return param
        if param.name == "_id":
            ids = [self._target(param, f"{resource_type}/{value}")[1] for value in param.alternatives]
            return param._replace(value=",".join(ids))
        if definition.type == "reference":
            targets = ["/".join(self._target(param, value)) for value in param.alternatives]
            return param._replace(value=",".join(targets))
        if definition.type == "token" and not all(map(_could_be_shown, param.alternatives)):
            fix = "Use a code as a result shows it. search_codes finds them."
            raise invalid_param(param, "names a local code system, whose codes are hidden", fix)
        return param

    def may_send(self, resource_type: str, param: Param, definition: SearchParameter) -> bool:
        """The server knows no stand-ins, and its answer must not tell one pooled year from another."""
        if definition.type == "date":
            return resource_type != "Patient" and int(param.value[2:6]) > self._walker.last_pooled_year
        return not any(word in param.value for word in (HIDDEN, LOCAL_SYSTEM, MASKED))

    def _drug(self, drug: Json, holder: Json) -> Json:
        contained = any(part is drug for part in objects(holder, "contained"))
        return self._walker.record(drug, contained=contained)[0]

    def _target(self, param: Param, value: str) -> tuple[str, str]:
        kind, _, pseudonym = (self._base.local(value) or value).rpartition("/")
        target = self._pseudonyms.reveal(pseudonym)
        if target is None or kind not in ("", target[0]):
            raise invalid_param(param, "is not the id of such a record", _USE_PSEUDONYMS)
        return target


def enter(call: Call, privacy: Privacy) -> None:
    """Turn a call that was made with pseudonyms into one for the real patient."""
    if call.grant.access == "clinician" and call.patient:
        call.patient = privacy.real_id("Patient", call.patient)
        call.patient_reference = f"Patient/{call.patient}"
        call.facts["patient"] = call.patient
    # Cursors and handles made with full records were selected and sorted by what is now hidden.
    call.owner += "/deidentified"


def _could_be_shown(token: str) -> bool:
    *systems, code = map(unescape, split(token, "|"))
    system = "".join(systems)
    is_fixed = system.startswith("http://hl7.org/fhir/") and code in fixed_codes()
    return is_fixed or system == LOCAL_SYSTEM or is_public(system)
