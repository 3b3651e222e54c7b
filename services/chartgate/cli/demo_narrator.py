"""How a demo tells what it does, and whether it went as it should."""

import json

import click

from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json


class Narrator:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._failed = False

    def conclude(self) -> None:
        if self._failed:
            raise click.ClickException("The demo did not go as it should.")

    def _heading(self, text: str) -> None:
        if not self._quiet:
            click.secho(f"\n{text}", bold=True)

    def _show(self, text: str) -> None:
        if not self._quiet:
            click.echo(f"  {text}")

    def _show_call(self, tool: str, arguments: Json, result: Json) -> None:
        self._show(f"→ {tool} {json.dumps(arguments)}")
        for key, value in result.items():
            for line in value if key == "rows" else [value]:
                self._show(f"  {'row' if key == 'rows' else key}: {exact_json.dumps(line).decode()}")

    def _expect(self, holds: bool, claim: str) -> None:
        self._failed |= not holds
        click.secho(f"  {'ok' if holds else 'FAILED'}: {claim}", fg="green" if holds else "red")
