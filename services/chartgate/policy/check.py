"""What a bundle must pass before it is put in force."""

import asyncio
from functools import cache
from pathlib import Path

import orjson

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json
from chartgate.policy import trial
from chartgate.policy.bundle import SHIPPED, Bundle, PolicySource
from chartgate.policy.facts import RecordFacts
from chartgate.policy.rego import opa_output
from chartgate.policy.site_check import Site

INPUT_SCHEMA = SHIPPED / "schemas" / "input.json"
# With these, a rule could send facts elsewhere, log them, or read OPA's configuration.
FORBIDDEN_BUILTINS = {"http.send", "net.lookup_ip_addr", "opa.runtime", "print", "internal.print"}
FORBIDDEN_BUILTINS |= {"json.match_schema", "json.verify_schema"}  # They fetch what a schema refers to.


async def checked(source: PolicySource, opa: Path) -> Bundle:
    """The source's bundle, or a SetupError that names file and cause."""
    bundle = await asyncio.to_thread(source.read)
    if source.editable:
        try:
            await asyncio.to_thread(_check, bundle, opa)
        except SetupError as error:
            raise SetupError(source.with_paths(str(error))) from None
    return bundle


def _check(bundle: Bundle, opa: Path) -> None:
    site = Site(bundle, opa)
    site.check(list(RecordFacts._fields))
    # The guard of OPA's own API has another input.
    rules = Bundle(
        {name: content for name, content in bundle.files.items() if not name.startswith("system/")}
    )
    opa_output(
        opa,
        *("check", "--capabilities=capabilities.json", f"--schema={INPUT_SCHEMA.resolve()}"),
        *("--bundle", "bundle.tar.gz"),
        files={"bundle.tar.gz": rules.archive(), "capabilities.json": _capabilities(opa)},
    )
    _check_data(bundle, opa, site.data_needed())
    needs = trial.needs_of(bundle, opa)
    site.check_elements({named.element for named in needs.elements})
    trial.try_out(bundle, opa, needs)


def _check_data(bundle: Bundle, opa: Path, needed: dict[tuple[str, ...], str]) -> None:
    if not needed:
        return
    data: Json = {"data": {"site": next(iter(trial.value_of(bundle, opa, "[d | d := data.site]", {})), {})}}
    for path, place in needed.items():
        node = data
        for step in path:
            if type(node) is not dict or step not in node:
                raise SetupError(
                    f"{place}: No file in the folder holds the data that this rule reads, so it would never fire. "
                    f"The file codes.json or codes.yaml is data.site.codes.\n\t{'.'.join(path)}"
                )
            node = node[step]


@cache
def _capabilities(opa: Path) -> bytes:
    capabilities = orjson.loads(opa_output(opa, "capabilities", "--current"))
    capabilities["builtins"] = [b for b in capabilities["builtins"] if b["name"] not in FORBIDDEN_BUILTINS]
    return orjson.dumps(capabilities | {"allow_net": []})
