"""One walk over a record, for the facts that policy needs and the parts that must go.

It goes by shape and not by definition, so elements that R4 does not have are treated like the rest.
"""

from collections.abc import Collection
from typing import Any

from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json, Number
from chartgate.fhir.references import ServerBase, type_named
from chartgate.policy.facts import UNVERIFIED, RecordFacts
from chartgate.upstream.failures import invalid_reply

MAX_DEPTH = 64
# A JavaScript host cannot hold a larger integer.
MAX_SAFE_INTEGER = 2**53 - 1

# The way to an element, as (way to its parent, key or index). The record itself is ().
Trail = tuple[Any, ...]

_NOTABLE = frozenset(
    {"reference", "type", "identifier", "valueIdentifier", "resourceType"}
    | {"div", "data", "valueBase64Binary", "url", "valueUri", "valueUrl", "source"}
)
_PERSONAL_IDENTIFIER_TYPES = {"MR", "MRT", "PI", "PT", "SS", "DL", "PPN", "MA", "MC", "MB"}
_SOCIAL_SECURITY = "http://hl7.org/fhir/sid/us-ssn"
_CONFIDENTIALITY = "http://terminology.hl7.org/CodeSystem/v3-Confidentiality"


class Survey:
    def __init__(
        self,
        resource: Json,
        patient: str,
        base: ServerBase,
        identifier_systems: Collection[str],
        trail: Trail = (),
    ) -> None:
        self.resource = resource
        self.trail = trail
        self.type = str(resource.get("resourceType"))
        self.codes: set[str] = set()
        self.other_patients: set[str] = set()
        self.modifiers: list[str] = []
        self.removals: list[tuple[str, Trail]] = []
        self.references: list[tuple[str, Trail]] = []  # As Type/id or #id.
        self.contained: list[Survey] = []
        self._base = base
        self._identifier_systems = identifier_systems
        self._patient = patient
        self._has_patient = self.type in PATIENT_LINKS
        self.subject = self._subject()
        self._walk(resource, "", trail, 0)

    def facts(
        self, via: str | None = None, drugs: Collection["Survey"] = (), unresolved: bool = False
    ) -> RecordFacts:
        resource, codes = self.resource, self.codes
        for part in (*self.contained, *drugs):
            codes = codes | part.codes
        status = resource.get("status")
        return RecordFacts(
            self.type,
            self.subject,
            tuple(sorted(self.other_patients - {self.subject})) if self.other_patients else (),
            self._labels(),
            _tokens(select(resource, ("category",))),
            status if type(status) is str else None,
            tuple(sorted(codes)),
            via,
            bool(self.trail),
            unresolved,
        )

    def _subject(self) -> str | None:
        if not self._has_patient:
            return None
        if self.type == "Patient":
            return UNVERIFIED if self.trail else f"Patient/{self.resource.get('id')}"
        element = PATIENT_LINKS[self.type].element
        named = self.resource.get(element)
        if type(named) is dict and named.get("reference") == self._patient:
            return self._patient
        if named is None:
            return None
        # An Account or a Contract can have several subjects.
        subjects = [self._base.local(text) for text in texts(self.resource, element, "reference")]
        if self._patient in subjects and self.type in ("Account", "Contract"):
            return self._patient
        return (subjects[0] if len(subjects) == 1 else None) or UNVERIFIED

    def _labels(self) -> tuple[str, ...]:
        resource = self.resource
        labels = select(resource, ("meta", "security"))
        if self.type == "DocumentReference":
            labels += select(resource, ("securityLabel",))
        elif self.type == "Composition":
            labels += [
                {"system": _CONFIDENTIALITY, "code": code} for code in texts(resource, "confidentiality")
            ]
        return _tokens(labels) if labels else ()

    def _walk(self, node: Json, name: str, trail: Trail, depth: int) -> None:
        code = node.get("code")
        if type(code) is str and "value" not in node and "unit" not in node:
            self.codes.add(f"{node.get('system') or ''}|{code}")
        if not _NOTABLE.isdisjoint(node):
            self._note(node, name, trail, depth)
        for key, value in node.items():
            kind = type(value)
            if kind is str:
                continue
            if kind is dict and depth < MAX_DEPTH:
                self._walk(value, key, (trail, key), depth + 1)
            elif kind is list and depth < MAX_DEPTH:
                self._walk_list(value, key, (trail, key), depth + 1)
            elif kind is not Number:
                node[key] = _leaf(value)

    def _walk_list(self, items: list[Any], name: str, trail: Trail, depth: int) -> None:
        for index, item in enumerate(items):
            kind = type(item)
            if kind is dict:
                if name == "contained" and trail == ((), name):
                    self.contained.append(
                        Survey(item, self._patient, self._base, self._identifier_systems, (trail, index))
                    )
                else:
                    self._walk(item, name, (trail, index), depth + 1)
            elif kind is list and depth < MAX_DEPTH:
                self._walk_list(item, name, (trail, index), depth + 1)
            elif kind is not str:
                items[index] = _leaf(item)

    def _note(self, node: Json, name: str, trail: Trail, depth: int) -> None:
        if name == "modifierExtension":
            self.modifiers.append(str(node.get("url")))
        for key in _NOTABLE.intersection(node):
            value = node[key]
            match key:
                case "reference" if depth and type(value) is str:
                    self._note_reference(value, node, name, trail)
                case "type" if depth and "reference" not in node and _declared_type(node) == "Patient":
                    self._note_other_patient(None, trail)
                case "resourceType" if depth:
                    # Only `contained` may hold a record. One anywhere else has not been ruled on.
                    self.removals.append(("contained", trail))
                case "identifier" | "valueIdentifier" if depth:
                    self._note_logical_reference(key, node, trail)
                case "identifier" if not self._has_patient:
                    self._note_own_identifiers(value, (trail, key))
                case "div":
                    self.removals.append(("narrative", trail if depth else (trail, key)))
                case "data" | "valueBase64Binary" if type(value) is str and name != "valueSampledData":
                    self.removals.append(("attachment", (trail, key)))
                case "url" if name not in ("extension", "modifierExtension"):
                    self.removals.append(("link", (trail, key)))
                case "valueUri" | "valueUrl" | "reference" | "source" if type(value) is str:
                    if value.startswith("data:") or type_named(value) in ("Patient", "Binary"):
                        self.removals.append(("link", (trail, key)))

    def _note_reference(self, literal: str, node: Json, name: str, trail: Trail) -> None:
        if literal == self._patient and self._has_patient:
            return
        local = self._base.local(literal)
        kind = local.partition("/")[0] if local else type_named(literal) or _declared_type(node)
        if kind == "Patient":
            if local != self._patient or not self._has_patient:
                self._note_other_patient(local, trail)
        elif local or literal.startswith("#"):
            self.references.append((local or literal, trail))
        # The text could name a record that policy withholds.
        if "display" in node and kind != "Patient":
            could_be_anything = not kind and not literal.startswith("#") and name != "medicationReference"
            if kind in PATIENT_LINKS or could_be_anything:
                self.removals.append(("display", (trail, "display")))

    def _note_logical_reference(self, key: str, node: Json, trail: Trail) -> None:
        if not any(map(self._is_personal, objects(node, key))):
            return
        if key == "identifier" and node.keys() <= {"identifier", "display", "type", "extension", "id"}:
            self._note_other_patient(None, trail)
        elif self._base.local(node.get("reference")) != self._patient:
            self.removals.append(("identity", (trail, key)))

    def _note_own_identifiers(self, identifiers: Any, trail: Trail) -> None:
        if type(identifiers) is list:
            personal = [index for index, item in enumerate(identifiers) if self._is_personal(item)]
            self.removals += [("identity", (trail, index)) for index in personal]
        elif self._is_personal(identifiers):
            self.removals.append(("identity", trail))

    def _note_other_patient(self, reference: str | None, trail: Trail) -> None:
        self.other_patients.add(reference or UNVERIFIED)
        self.removals.append(("other_patient", trail))

    def _is_personal(self, identifier: Any) -> bool:
        systems = texts(identifier, "system")
        if any(system == _SOCIAL_SECURITY or system in self._identifier_systems for system in systems):
            return True
        return not _PERSONAL_IDENTIFIER_TYPES.isdisjoint(texts(identifier, "type", "coding", "code"))


def _leaf(value: Any) -> Any:
    if type(value) in (dict, list):
        raise invalid_reply(f"holds a record nested more than {MAX_DEPTH} levels deep")
    return Number(value) if type(value) is int and abs(value) > MAX_SAFE_INTEGER else value


def _declared_type(reference: Json) -> str | None:
    declared = reference.get("type")
    return declared.rpartition("/")[2] if type(declared) is str else None


def _tokens(values: list[Any]) -> tuple[str, ...]:
    """Codes, Codings and CodeableConcepts as `system|code`."""
    tokens = []
    for value in values:
        if type(value) is str:
            tokens.append(f"|{value}")
        elif type(value) is dict:
            codings = objects(value, "coding") if "coding" in value else [value]
            tokens += [
                f"{coding.get('system') or ''}|{coding['code']}" for coding in codings if "code" in coding
            ]
    return tuple(tokens)
