"""A request to the FHIR server. Its URL and the facts that policy sees both come from these fields."""

from functools import lru_cache
from typing import Literal
from urllib.parse import parse_qsl, quote

import msgspec

from chartgate.fhir.definitions import PATIENT_LINKS, search_parameters
from chartgate.fhir.exact_json import Json
from chartgate.fhir.paths import without_choice_types
from chartgate.fhir.references import ServerBase, is_id, type_named
from chartgate.fhir.search import Param, unescape
from chartgate.policy.facts import CriteriaFacts, param_facts


class Query(msgspec.Struct, frozen=True):
    """`local` parameters are evaluated by the gateway alone. `link` continues a search."""

    interaction: Literal["search", "read", "metadata", "expand", "find", "document", "attachment"]
    type: str = ""
    id: str | None = None
    sent: tuple[Param, ...] = ()
    local: tuple[Param, ...] = ()
    via: str | None = None
    link: str | None = None
    criteria: CriteriaFacts | None = None

    def target(self) -> str:
        """What follows the base URL."""
        if self.interaction == "metadata":
            return "metadata"
        if self.interaction in ("read", "attachment"):
            return f"{self.type}/{self.id}"
        pairs = (f"{quote(param.key, safe=':')}={quote(param.value, safe=',')}" for param in self.sent)
        operation = "/$expand" if self.interaction == "expand" else ""
        return self.link or f"{self.type}{operation}?{'&'.join(pairs)}"

    def facts(self, base: ServerBase) -> Json:
        params = [
            self._param_facts(param, base, sent=True, asked=self._is_as_asked(index, param))
            for index, param in enumerate(self.sent)
        ]
        params += [self._param_facts(param, base, sent=False, asked=True) for param in self.local]
        return {
            "interaction": self.interaction,
            "type": self.type,
            "id": self.id,
            "params": params,
            "via": self.via,
            "link": self._link_facts(self.link, base) if self.link else None,
        } | ({"criteria": self.criteria._asdict()} if self.criteria else {})

    def _link_facts(self, link: str, base: ServerBase) -> Json:
        path, _, query = link.partition("?")
        params = [
            Param(*key.partition(":")[::2], value) for key, value in parse_qsl(query, keep_blank_values=True)
        ]
        return {"path": path, "params": [self._param_facts(param, base, sent=True) for param in params]}

    def _is_as_asked(self, index: int, param: Param) -> bool:
        """The gateway adds the first parameter, the order and the count. Dates are sent widened."""
        if index == 0 or self.via or param.key in ("_sort", "_count"):
            return False
        if self.interaction != "search":
            return self.interaction == "find"
        definition = search_parameters(self.type).get(param.key)
        return not (definition and definition.type == "date")

    def _param_facts(self, param: Param, base: ServerBase, *, sent: bool, asked: bool = False) -> Json:
        # Names and search text stay out of OPA, whose decision log would keep them.
        private = self.interaction == "find" or (self.interaction == "expand" and param.name == "filter")
        values = [] if private else [unescape(value) for value in param.alternatives]
        known = search_parameters(self.type)
        names = [value.removeprefix("-") for value in values] if param.name == "_sort" else [param.name]
        elements, choices = _paths(self.type, tuple(n for n in dict.fromkeys(names) if n in known))
        return param_facts(
            param.name,
            param.modifier,
            values,
            self._patients_named(param, values, base),
            sent,
            asked=asked,
            kind=known[param.name].type if param.name in known else None,
            elements=elements,
            choices=choices,
        )

    def _patients_named(self, param: Param, values: list[str], base: ServerBase) -> list[str]:
        definition = search_parameters(self.type).get(param.name)
        if definition is None or param.modifier not in ("", "Patient"):
            return []
        link = PATIENT_LINKS.get(self.type)
        is_subject = link is not None and definition.paths == ((link.element,),)
        if not (is_subject or definition.type == "reference"):
            return []
        if is_subject or "Patient" in (param.modifier, definition.target):
            values = [f"Patient/{value}" if is_id(value) else value for value in values]
        return [base.local(value) or value for value in values if type_named(value) == "Patient"]


@lru_cache(maxsize=2000)
def _paths(resource_type: str, names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The elements that these parameters read, and those among them that are choices, without their type."""
    paths = [path for name in names for path in search_parameters(resource_type)[name].paths]
    elements = dict.fromkeys(map(".".join, paths))
    bases = dict.fromkeys(without_choice_types(resource_type, path) for path in paths)
    return tuple(elements), tuple(base for base in bases if base not in elements)
