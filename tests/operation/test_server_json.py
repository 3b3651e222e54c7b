"""The registry entry agrees with the code."""

import json
import tomllib
from pathlib import Path

import pytest

from chartgate import Settings
from chartgate.cli import COMMANDS
from chartgate.errors import SetupError
from chartgate.settings import PREFIX, SECRETS

ROOT = Path(__file__).parents[2]
ENTRY = json.loads((ROOT / "server.json").read_text())
(PACKAGE,) = ENTRY["packages"]
VARIABLES = PACKAGE["environmentVariables"]


def test_names_and_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert ENTRY["version"] == PACKAGE["version"] == project["version"]
    assert PACKAGE["identifier"] == project["name"]
    assert PACKAGE["packageArguments"][0]["value"] in COMMANDS
    assert f"mcp-name: {ENTRY['name']} " in (ROOT / "README.md").read_text()
    assert len(ENTRY["description"]) <= 100  # The registry's limit.


def test_variables_are_settings_and_secrets_are_marked():
    for variable in VARIABLES:
        name = variable["name"].removeprefix(PREFIX).lower()
        assert name in Settings.__struct_fields__
        assert variable.get("isSecret", False) == (name in SECRETS)


def test_the_required_variables_are_enough_and_each_is_needed():
    given = {"CHARTGATE_FHIR_URL": "https://fhir.example.org/r4", "CHARTGATE_PATIENT": "p"}
    assert {variable["name"] for variable in VARIABLES if variable.get("isRequired")} == given.keys()
    Settings.load(environ=given).checked()
    for name in given:
        with pytest.raises(SetupError, match="is missing"):
            Settings.load(environ=given | {name: ""}).checked()
