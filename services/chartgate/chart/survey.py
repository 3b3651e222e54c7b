"""One walk over a record, for the facts that policy needs and the parts that must go.

It goes by shape and not by definition, so elements that R4 does not have are treated like the rest.
"""

import re
from collections.abc import Collection
from typing import Any

from chartgate.chart.further_facts import elements_of, tokens_of
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.elements import objects, select, texts
from chartgate.fhir.exact_json import Json, Number
from chartgate.fhir.references import ServerBase, type_named
from chartgate.policy.facts import UNVERIFIED, Needs, RecordFacts
from chartgate.upstream.failures import invalid_reply

MAX_DEPTH = 64
# A JavaScript host cannot hold a larger integer.
MAX_SAFE_INTEGER = 2**53 - 1

# The way to an element, as (way to its parent, key or index). The record itself is ().
Trail = tuple[Any, ...]

_NOTABLE_TEXTS = {"reference", "type", "resourceType", "div", "data", "valueBase64Binary"}
_NOTABLE_TEXTS |= {"url", "valueUri", "valueUrl", "source"}
_NOTABLE_PARTS = {"identifier", "valueIdentifier", "modifierExtension"}
_PERSONAL_IDENTIFIER_TYPES = {"MR", "MRT", "PI", "PT", "SS", "DL", "PPN", "MA", "MC", "MB"}
# Types whose references lose their text: it could name another person, or a record that policy withholds.
_NOT_TO_BE_NAMED = {*PATIENT_LINKS, "Group", "Person", "ResearchSubject"}
# A path through a patient's compartment, or a conditional reference that searches by patient.
_BY_WAY_OF_PATIENT = re.compile(r"(?:^|[/=,])Patient(?:/|%2[Ff])|[?&](?:patient|subject)[=.:]")
_SOCIAL_SECURITY = "http://hl7.org/fhir/sid/us-ssn"
_CONFIDENTIALITY = "http://terminology.hl7.org/CodeSystem/v3-Confidentiality"


class Survey:
    # There is one for every record of every page, and it lives while OPA decides, so it is kept small.
    __slots__ = (
        "_base", "_codings", "_has_patient", "_identifier_systems", "_patient", "contained", "modifiers",
        "other_patients", "references", "removals", "resource", "subject", "trail", "type",
    )  # fmt: skip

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
        self._codings: list[Json] = []
        self.other_patients: list[str] = []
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
        self, needs: Needs, via: str | None = None, drugs: Collection["Survey"] = (), unresolved: bool = False
    ) -> RecordFacts:
        resource = self.resource
        elements = elements_of(resource, needs.elements) if needs.elements else None
        tokens = None
        if needs.tokens:
            tokens = tokens_of(resource, needs.tokens, [part.resource for part in (*self.contained, *drugs)])
        if self._has_patient and not needs.content:
            return RecordFacts(
                self.type, self.subject, (), self._labels(), (), None, (), via, bool(self.trail), unresolved,
                elements, tokens,
            )  # fmt: skip
        codes = {
            f"{coding.get('system') or ''}|{coding['code']}"
            for part in (self, *self.contained, *drugs)
            for coding in part._codings
            if "value" not in coding and "unit" not in coding  # Not a Quantity.
        }
        status = resource.get("status")
        return RecordFacts(
            self.type,
            self.subject,
            tuple(sorted(set(self.other_patients) - {self.subject})) if self.other_patients else (),
            self._labels(),
            _tokens(select(resource, ("category",))),
            status if type(status) is str else None,
            tuple(sorted(codes)),
            via,
            bool(self.trail),
            unresolved,
            elements,
            tokens,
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
        meta = resource.get("meta")
        labels = (
            [] if type(meta) is dict and "security" not in meta else select(resource, ("meta", "security"))
        )
        if self.type == "DocumentReference":
            labels += select(resource, ("securityLabel",))
        elif self.type == "Composition":
            labels += [
                {"system": _CONFIDENTIALITY, "code": code} for code in texts(resource, "confidentiality")
            ]
        return _tokens(labels) if labels else ()

    def _walk(self, node: Json, name: str, trail: Trail, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep()
        for key, value in node.items():
            kind = type(value)
            if kind is str:
                if key == "code":
                    self._codings.append(node)
                elif key in _NOTABLE_TEXTS:
                    self._note_text(key, value, node, name, trail, depth)
                continue
            if key in _NOTABLE_PARTS:
                self._note_part(key, node, trail, depth)
            if kind is dict:
                self._walk(value, key, (trail, key), depth + 1)
            elif kind is list:
                self._walk_list(value, key, (trail, key), depth + 1)
            elif kind is int and abs(value) > MAX_SAFE_INTEGER:
                node[key] = Number(value)

    def _walk_list(self, items: list[Any], name: str, trail: Trail, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _too_deep()
        for index, item in enumerate(items):
            kind = type(item)
            if kind is dict:
                # Most objects are Codings of three texts, which hold nothing else of note.
                if len(item) == 3 and (
                    type(item.get("code")) is type(item.get("system")) is type(item.get("display")) is str
                ):
                    self._codings.append(item)
                elif name == "contained" and trail == ((), name):
                    self.contained.append(
                        Survey(item, self._patient, self._base, self._identifier_systems, (trail, index))
                    )
                else:
                    self._walk(item, name, (trail, index), depth + 1)
            elif kind is list:
                self._walk_list(item, name, (trail, index), depth + 1)
            elif kind is int and abs(item) > MAX_SAFE_INTEGER:
                items[index] = Number(item)

    def _note_text(self, key: str, value: str, node: Json, name: str, trail: Trail, depth: int) -> None:
        match key:
            case "reference" if depth:
                if value != self._patient or not self._has_patient:
                    self._note_reference(value, node, name, trail)
            case "resourceType":
                # Only `contained` may hold a record. One anywhere else has not been ruled on.
                if depth:
                    self.removals.append(("contained", trail))
            case "url" if name not in ("extension", "modifierExtension"):
                self.removals.append(("link", (trail, key)))
            case "type" if depth and "reference" not in node:
                if (kind := _declared_type(node)) == "Patient":
                    self._note_other_patient(None, trail)
                elif kind in _NOT_TO_BE_NAMED and "identifier" in node:
                    self._note_display(node, trail)
            case "div":
                self.removals.append(("narrative", trail if depth else (trail, key)))
            case "data" | "valueBase64Binary" if name != "valueSampledData":
                self.removals.append(("attachment", (trail, key)))
            case "valueUri" | "valueUrl" | "reference" | "source":
                is_content = value.startswith("data:") or type_named(value) in ("Patient", "Binary")
                if is_content or _BY_WAY_OF_PATIENT.search(value):
                    self.removals.append(("link", (trail, key)))

    def _note_part(self, key: str, node: Json, trail: Trail, depth: int) -> None:
        if key == "modifierExtension":
            self.modifiers += [str(extension.get("url")) for extension in objects(node, key)]
        elif depth:
            self._note_logical_reference(key, node, trail)
        elif not self._has_patient:
            self._note_own_identifiers(node[key], (trail, key))

    def _note_reference(self, literal: str, node: Json, name: str, trail: Trail) -> None:
        local = self._base.local(literal)
        kind = local.partition("/")[0] if local else type_named(literal) or _declared_type(node)
        if not local and _BY_WAY_OF_PATIENT.search(literal):
            kind = "Patient"
        if kind == "Patient":
            if local != self._patient or not self._has_patient:
                self._note_other_patient(local, trail)
        elif local or literal.startswith("#"):
            self.references.append((local or literal, trail))
        if ("display" in node or "_display" in node) and kind != "Patient":
            could_be_anything = not kind and not literal.startswith("#") and name != "medicationReference"
            if kind in _NOT_TO_BE_NAMED or could_be_anything:
                self._note_display(node, trail)

    def _note_display(self, node: Json, trail: Trail) -> None:
        self.removals += [("display", (trail, key)) for key in ("display", "_display") if key in node]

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
        self.other_patients.append(reference or UNVERIFIED)
        self.removals.append(("other_patient", trail))

    def _is_personal(self, identifier: Any) -> bool:
        systems = texts(identifier, "system")
        if any(system == _SOCIAL_SECURITY or system in self._identifier_systems for system in systems):
            return True
        return not _PERSONAL_IDENTIFIER_TYPES.isdisjoint(texts(identifier, "type", "coding", "code"))


def _too_deep() -> Exception:
    return invalid_reply(f"holds a record nested more than {MAX_DEPTH} levels deep")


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
