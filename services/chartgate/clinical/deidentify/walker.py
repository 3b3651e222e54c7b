"""Builds a record anew, element by element, with the rule that table.py gives each."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from msgspec.json import Encoder

from chartgate.clinical.deidentify import ages, vocabulary
from chartgate.clinical.deidentify.pseudonyms import Pseudonyms
from chartgate.clinical.deidentify.table import STRUCTURE, rule_for
from chartgate.clinical.deidentify.vocabulary import LOCAL_SYSTEM, PATTERNS, STATES, UCUM, is_plain_unit
from chartgate.clinical.labels import NO_CODE_SYSTEMS
from chartgate.fhir.dates import parse_date
from chartgate.fhir.definitions import RESOURCE_TYPES, elements
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json, Number
from chartgate.fhir.numbers import parse_decimal
from chartgate.fhir.references import ServerBase, is_id

MASKED = "masked"
_MOST_REMEMBERED = 2000
_fingerprint = Encoder(enc_hook=str).encode

# Each takes a value of any shape, and gives None if nothing of it survives.
Rule = Callable[["Walker", Any], Any]


class Walker:
    """Its records share their equal parts, so they must not be changed."""

    def __init__(self, pseudonyms: Pseudonyms, base: ServerBase, this_year: int) -> None:
        self.last_pooled_year = this_year - ages.POOLED_AGE
        self._pseudonyms = pseudonyms
        self._base = base
        self._cutoff = self.last_pooled_year
        self._dates_pooled = 0
        self._concepts: dict[bytes, Json | None] = {}
        self._references: dict[str, Json | None] = {}

    def record(self, resource: Json, *, contained: bool = False) -> tuple[Json, list[str]]:
        """The new record, and the names of the elements that lost a date for implying an age over 89."""
        if len(self._concepts) + len(self._references) > _MOST_REMEMBERED:
            self._concepts, self._references = {}, {}
        kind, id_ = resource["resourceType"], resource.get("id")
        built = {"resourceType": kind}
        if type(id_) is str:
            built["id"] = self._pseudonyms.hidden(id_) if contained else self._pseudonyms.of(kind, id_)
        if kind == "Patient" and parse_date(died := "".join(texts(resource, "deceasedDateTime"))[:50]):
            self._cutoff = int(died[:4]) - ages.POOLED_AGE
        plan, pooled, count = _plan(kind), [], self._dates_pooled
        for key, value in resource.items():
            if rule := plan.get(key):
                if (kept := rule(self, value)) is not None:
                    built[key] = kept
                if self._dates_pooled != count:
                    count = self._dates_pooled
                    pooled.append(key)
        self._cutoff = self.last_pooled_year
        if kind == "Observation":
            if "valueInteger" in built or "component" in built or "valueQuantity" in built:
                _pool_stated_ages(built)
        elif kind.startswith("Medication"):
            self._stand_in_for_drug(resource, built)
        return built, pooled

    def structure(self, node: Any, name: str) -> Json | None:
        if type(node) is not dict:
            return None
        plan, built = _plan(name), {}
        for key, value in node.items():
            if (rule := plan.get(key)) and (kept := rule(self, value)) is not None:
                built[key] = kept
        return built or None

    def contained(self, node: Any) -> Json | None:
        is_record = type(node) is dict and str(node.get("resourceType")) in RESOURCE_TYPES
        return self.record(node, contained=True)[0] if is_record else None

    def boolean(self, value: Any) -> bool | None:
        return value if type(value) is bool else None

    def number(self, value: Any) -> Any:
        kind = type(value)
        if kind is Number or kind is int or (kind is str and parse_decimal(value) is not None):
            return value
        return None

    def year(self, value: Any) -> str | None:
        if type(value) is not str or len(value) > 50 or not parse_date(value):
            return None
        if int(year := value[:4]) > self._cutoff:
            return year
        self._dates_pooled += 1
        return None

    def fixed_code(self, value: Any) -> str:
        """An unknown status or comparator must not read as an absent one."""
        if type(value) is not str:
            return MASKED
        known = vocabulary.fixed_codes()
        return value if value in known else state if (state := _as_code(value)) in known else MASKED

    def coding(self, node: Any) -> Json | None:
        concept = self.concept({"coding": [node]})
        return concept and concept["coding"][0]

    def concept(self, node: Any) -> Json | None:
        key = _fingerprint(node)
        try:
            return self._concepts[key]
        except KeyError:
            codings = self._codings(node)
            built = self._concepts[key] = {"coding": codings} if codings else None
            return built

    def quantity(self, node: Any) -> Json | None:
        if type(node) is not dict or (value := self.number(node.get("value"))) is None:
            return None
        built = {"value": value}
        if "comparator" in node:
            built["comparator"] = self.fixed_code(node["comparator"])
        unit, code = node.get("unit"), node.get("code")
        if type(unit) is str and is_plain_unit(unit):
            built["unit"] = unit
        if type(code) is str and is_plain_unit(code):
            if node.get("system") == UCUM:
                built["system"], built["code"] = UCUM, code
            else:
                built.setdefault("unit", code)
        if (shown := built.get("code") or built.get("unit")) is None:
            if unit or code:
                built["unit"] = self._pseudonyms.hidden(str(code or unit))
        elif shown.lower() in ages.YEAR_UNITS and shown != "A" and ages.is_pooled(built):
            return ages.POOLED
        return built

    def age(self, node: Any) -> Json | None:
        built = self.quantity(node)
        return ages.POOLED if built and ages.is_pooled(built) else built

    def age_range(self, node: Any) -> Json | None:
        ends = {end: self.age(node.get(end)) for end in ("low", "high")} if type(node) is dict else {}
        if ends.get("low") is ages.POOLED:
            return {"low": {key: value for key, value in ages.POOLED.items() if key != "comparator"}}
        return {end: age for end, age in ends.items() if age and age is not ages.POOLED} or None

    def reference(self, node: Any) -> Json | None:
        if type(node) is not dict or type(literal := node.get("reference")) is not str:
            return None
        if literal not in self._references:
            kind, _, id_ = (self._base.local(literal) or "").partition("/")
            built = None
            if kind in RESOURCE_TYPES:
                built = {"reference": f"{kind}/{self._pseudonyms.of(kind, id_)}"}
            elif literal.startswith("#") and is_id(literal[1:]):
                built = {"reference": f"#{self._pseudonyms.hidden(literal[1:])}"}
            self._references[literal] = built
        return self._references[literal]

    def modifier(self, _: Any) -> Json:
        return {"url": LOCAL_SYSTEM, "valueCode": MASKED}

    def hidden_uri(self, _: Any) -> str:
        return LOCAL_SYSTEM

    def _codings(self, concept: Any) -> list[Json]:
        """Its public codings. Failing those, a state that it names, or else a stand-in."""
        given = [
            (_text(coding, "system"), _text(coding, "code"), _text(coding, "display"))
            for coding in objects(concept, "coding")
        ]
        public = [coding for parts in given if (coding := vocabulary.public_coding(*parts))]
        if any(not coding["system"].endswith(NO_CODE_SYSTEMS) for coding in public):
            return public
        given = [parts for parts in given if not vocabulary.public_coding(*parts)]
        words = [concept] if type(concept) is str else texts(concept, "text")
        words += [display for _, _, display in given if display]
        for text in (*(code for _, code, _ in given), *words):
            if (state := _as_code(text)) in STATES:
                return [{"code": state}]
        if not (names := [f"{system}|{code}" for system, code, _ in given if code] + words):
            return public
        # "Unknown" beside a text is no name: it would make one thing of many.
        nameless = [{"system": coding["system"], "code": coding["code"]} for coding in public]
        return [{"system": LOCAL_SYSTEM, "code": self._pseudonyms.hidden(names[0])}, *nameless]

    def _stand_in_for_drug(self, resource: Json, built: Json) -> None:
        """Drugs that are named only by an identifier or a display would all read as the same one."""
        if built["resourceType"] == "Medication":
            if "code" not in built and "ingredient" not in built:
                names = texts(resource, "identifier", "value") or texts(resource, "id")
                built["code"] = self.concept({"text": "".join(names[:1])})
        elif "medicationReference" not in built and (
            names := texts(resource, "medicationReference", "display")
        ):
            built.setdefault("medicationCodeableConcept", self.concept({"text": names[0]}))


def _pool_stated_ages(observation: Json) -> None:
    for holder in (observation, *observation.get("component", ())):
        for coding in holder["code"]["coding"] if "code" in holder else ():
            if coding["code"] in ages.AGE_CODES and ages.is_pooled(
                holder.get("valueQuantity") or {"value": holder.get("valueInteger")}
            ):
                holder.pop("valueInteger", None)
                holder["valueQuantity"] = ages.POOLED


@cache
def _plan(structure: str) -> dict[str, Rule]:
    plan: dict[str, Rule] = {}
    for element in elements(structure).values():
        if (name := rule_for(structure, element)) is None:
            continue
        rule: Rule
        if name == STRUCTURE:
            rule = partial(Walker.structure, name=element.type)
        else:
            rule = partial(_matching, name) if name in PATTERNS else getattr(Walker, name)
        plan[element.name] = partial(_each, rule) if element.repeats else rule
    return plan


def _each(rule: Rule, walker: Walker, values: Any) -> list[Any] | None:
    built = []
    for value in values if type(values) is list else (values,):
        if (kept := rule(walker, value)) is not None:
            built.append(kept)
    return built or None


def _matching(name: str, _: Walker, value: Any) -> str | None:
    # A media type may have parameters after it.
    text = value.partition(";")[0].strip() if type(value) is str else ""
    return text if PATTERNS[name].fullmatch(text) else None


def _text(node: Json, key: str) -> str:
    return value.strip() if type(value := node.get(key)) is str else ""


def _as_code(text: str) -> str:
    return "-".join(text[:40].lower().replace("_", " ").split())
