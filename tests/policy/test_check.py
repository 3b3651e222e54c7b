"""A site rule that would silently not be in force is refused, with its file and the cause."""

import pytest

from chartgate.errors import SetupError
from chartgate.policy.bundle import PolicySource
from chartgate.policy.check import checked
from chartgate.policy.programs import find_opa
from chartgate.policy.trial import UNSCOPED_TOOLS, value_of
from chartgate.server.logs import _QUOTED_SOURCE
from chartgate.tools.catalog import TOOLS

SITE = "package chartgate.site\n"
DENY = 'deny_record contains {"index": i, "reason": "hiv"} if { some i, record in input.records; %s }\n'
HIV = DENY % '"http://loinc.org|7917-8" in record.codes'


async def check(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, newline="")
    return await checked(PolicySource(folder), await find_opa())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("hiv_test.rego", SITE + HIV, r"hiv_test.rego: .* holds tests"),
        ("hiv.rego", "package chartgate.site.hiv\n" + HIV, r"hiv.rego:2: deny_record is only in force"),
        (
            "a.rego",
            SITE + HIV.replace("deny_record", "deny_records"),
            r"a.rego:2: .*Did you mean 'deny_record'",
        ),
        ("site.rego.txt", SITE + HIV, r"site.rego.txt looks like rules"),
        ("rules", SITE + HIV, r"rules looks like rules"),
        ("a.rego", SITE + DENY % '"x" in record.code', r"a.rego:2: .*undefined ref.*\s+record.code"),
        ("a.rego", SITE + DENY % "bad(record)" + 'bad(record) if "x" in record.code', r"a.rego:3: .*'codes'"),
        ("a.rego", SITE + "deny_record := {1} if input.tool", r"a.rego:2: deny_record is a set"),
        ("a.rego", SITE + 'deidentify := "true"', r"a.rego:2: deidentify is true or false"),
        ("a.rego", SITE + DENY % "record.codes[_] in data.site.hiv", r"a.rego:2: No file .* holds the data"),
        ("a.rego", SITE + DENY % "record.elements.issued[0]", r"a.rego:2: .* not in wanted_elements"),
        ("a.rego", SITE + DENY % "to_number(record.type)", r"a.rego:2: eval_builtin_error"),
        ("a.rego", SITE + 'deny_record contains "x" if input.records[_]', "no well-formed record decision"),
        ("a.rego", SITE + 'hide_tool contains "get_condition"', "Did you mean 'get_conditions'"),
        (
            "a.rego",
            SITE + 'remove_element contains {"type": "Patient", "element": "adress"}',
            "Patient.adress",
        ),
        ("a.rego", SITE + "_log if print(input)", r"a.rego:2: .*print"),
        ("a.rego", SITE + "_ask := http.send(input)", r"a.rego:2: .*http.send"),
        ("a.rego", SITE + "_ask := json.match_schema(input, {})", r"a.rego:2: .*json.match_schema"),
    ],
)
async def test_refused(tmp_path, name, text, cause):
    with pytest.raises(SetupError, match=cause):
        await check(tmp_path, {name: text})


async def test_sound_folders_pass(tmp_path):
    empty = await check(tmp_path, {"README.md": SITE, "site.rego~": SITE + HIV})
    (tmp_path / ".kept").mkdir()
    (tmp_path / "linked").symlink_to(tmp_path / ".kept")
    files = {
        "Site.REGO": "\ufeff" + (SITE + DENY % "data.chartgate.site.lists.has(record)").replace("\n", "\r\n"),
        "linked/lists.rego": "package chartgate.site.lists\nimport data.site.hiv\nhas(record) if record.codes[_] in hiv",
        "hiv.yml": "- http://loinc.org|7917-8",
        "tools.rego": SITE + 'hide_tool contains "fhir_page"\n_not_yet := true',
        "hiv_test.rego": SITE + "test_nothing if count(deny_record) == 0",
    }
    bundle = await check(tmp_path, files)
    added = {"site/Site.rego", "site/linked/lists.rego", "site/hiv/data.yaml", "site/tools.rego"}
    assert bundle.files.keys() - empty.files.keys() == added


@pytest.mark.parametrize(
    "rule", [DENY % 'to_number("marker")', DENY % 'input.callr["marker"]', DENY % 'data.site.vip["marker"]']
)
async def test_logs_get_a_complaint_without_the_rules_text(tmp_path, rule):
    with pytest.raises(SetupError, match="marker") as raised:
        await check(tmp_path, {"a.rego": SITE + rule})
    logged = _QUOTED_SOURCE.sub("", str(raised.value))
    assert "a.rego:2" in logged
    assert "marker" not in logged


async def test_the_check_knows_every_tool():
    scoped = value_of(PolicySource().read(), await find_opa(), "data.chartgate.config.tool_scopes", {})
    assert {*scoped, *UNSCOPED_TOOLS} == set(TOOLS)
