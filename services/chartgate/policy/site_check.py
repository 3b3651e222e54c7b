"""Site rules that OPA would compile and then never apply. Each would be a silent leak."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from chartgate.errors import SetupError, did_you_mean
from chartgate.fhir.exact_json import Json
from chartgate.policy.bundle import Bundle
from chartgate.policy.folders import is_test
from chartgate.policy.hooks import Hooks
from chartgate.policy.rego import fixed_path, parse, terms

_SITE = ["data", "chartgate", "site"]


class Rule(NamedTuple):
    file: str
    package: list[str]
    tree: Json

    @property
    def name(self) -> str:
        return str(self.tree["head"]["ref"][0]["value"])

    @property
    def parts(self) -> list[object]:
        """All but its own name."""
        head = self.tree["head"]
        return [head["ref"][1:], head.get("key"), head.get("value"), self.tree["body"], self.tree.get("else")]


class Site:
    def __init__(self, bundle: Bundle, opa: Path) -> None:
        self._hooks = Hooks.of(bundle)
        self._modules = {
            name: parse(opa, name, content)
            for name, content in (bundle.files | bundle.tests).items()
            # A file with nothing in it is for `opa check` to refuse.
            if name.startswith("site/") and name.endswith(".rego") and content.strip()
        }
        self._rules = [rule for file in self._modules if not is_test(file) for rule in self._rules_in(file)]

    def check(self, record_facts: list[str]) -> None:
        _refuse([*self._misplaced(), *self._misshapen(), *self._mistyped(record_facts)] or [*self._unused()])

    def check_elements(self, wanted: set[str]) -> None:
        _refuse(
            [
                f"{_place(rule.file, term)}: This element is not in wanted_elements, so no record has it. "
                f"{did_you_mean(name['value'], wanted)}"
                for rule in self._rules
                for term in terms(rule.parts)
                if term["type"] == "ref"
                for before, name in pairwise(term["value"][1:])
                if term["value"][0]["value"] != "data" and before["value"] == "elements"
                if name["type"] == "string" and name["value"] not in wanted
            ]
        )

    def data_needed(self) -> dict[tuple[str, ...], str]:
        """Data that a hook cannot fire without, and where it is read. Under `not`, a gap refuses by itself."""
        by_name = defaultdict(list)
        for rule in self._rules:
            by_name[rule.name].append(rule)
        needed: dict[tuple[str, ...], str] = {}
        waiting = sorted(self._hooks.names)
        for name in waiting:
            for rule in by_name.pop(name, ()):
                for path, term in self._paths(rule, skip_negated=True):
                    waiting += path if path[0] != "input" else []
                    if path[0] == "data" and path[1:2] != ["chartgate"]:
                        needed.setdefault(tuple(path), _place(rule.file, term))
        return needed

    def _misplaced(self) -> Iterator[str]:
        for file, module in self._modules.items():
            package, rules = fixed_path(module["package"]["path"]), self._rules_in(file)
            hooks = [rule for rule in rules if rule.name in self._hooks.names]
            if is_test(file):
                untested = rules and not any(r.name.startswith(("test_", "todo_test_")) for r in rules)
                if hooks or (untested and package[:3] == _SITE):
                    yield f"{file}: A file named *_test.rego holds tests, so its rules are not in force. Rename it."
            elif package[:3] != _SITE:
                # A module in one of the shipped packages could widen what they allow.
                yield f"{file}: The file must begin with `package chartgate.site`."
            elif package != _SITE:
                for rule in hooks:
                    yield f"{_place(file, rule.tree)}: {rule.name} is only in force in `package chartgate.site` itself."

    def _misshapen(self) -> Iterator[str]:
        for rule in self._rules:
            head, place = rule.tree["head"], _place(rule.file, rule.tree)
            is_plain = len(head["ref"]) == 1 and "args" not in head
            if rule.name in self._hooks.switches:
                kinds = ("boolean", "var", "ref", "call")
                if not (is_plain and head.get("value", {}).get("type") in kinds):
                    yield f"{place}: {rule.name} is true or false. Write `{rule.name} := true`, or `{rule.name} if …`."
            elif rule.name in self._hooks.sets and not (is_plain and "value" not in head):
                yield f"{place}: {rule.name} is a set, and this is a conflicting kind of rule. Write `{rule.name} contains …`."

    def _mistyped(self, facts: list[str]) -> Iterator[str]:
        """OPA checks facts against the schema, except those of a function's argument."""
        for rule in self._rules:
            if any(argument["value"] == "record" for argument in rule.tree["head"].get("args", ())):
                for path, term in self._paths(rule):
                    if path[0] == "record" and path[1:] and path[1] not in facts:
                        yield f"{_place(rule.file, term)}: A record has no such fact. {did_you_mean(path[1], facts)}\n\trecord.{path[1]}"

    def _unused(self) -> Iterator[str]:
        used = set(self._hooks.names)
        for rule in self._rules:
            used.update(name for path, _ in self._paths(rule) if path[0] != "input" for name in path)
        for rule in self._rules:
            if rule.name not in used and not rule.name.startswith("_"):
                hooks = sorted(self._hooks.names)
                yield (
                    f"{_place(rule.file, rule.tree)}: {rule.name} is not a hook, and no rule uses it. "
                    f"{did_you_mean(rule.name, hooks)}The hooks are: {', '.join(hooks)}. "
                    "To keep a rule that is not in force, begin its name with an underscore."
                )

    def _rules_in(self, file: str) -> list[Rule]:
        module = self._modules[file]
        return [Rule(file, fixed_path(module["package"]["path"]), tree) for tree in module.get("rules", ())]

    def _paths(self, rule: Rule, *, skip_negated: bool = False) -> Iterator[tuple[list[str], Json]]:
        """The names and references in a rule, with its file's imports written out."""
        imports = {}
        for entry in self._modules[rule.file].get("imports", ()):
            if entry["path"]["type"] == "ref":
                path = fixed_path(entry["path"]["value"])
                imports[entry.get("alias", path[-1])] = path
        for term in terms(rule.parts, skip_negated=skip_negated):
            parts = {"ref": term.get("value"), "var": [term]}.get(term["type"])
            if parts and (path := fixed_path(parts)):
                yield [*imports.get(path[0], path[:1]), *path[1:]], term


def _place(file: str, node: Json) -> str:
    return f"{file}:{node['location']['row']}" if "location" in node else file


def _refuse(faults: list[str]) -> None:
    if faults:
        raise SetupError("\n".join(["The site's rules would not all be in force:", *dict.fromkeys(faults)]))
