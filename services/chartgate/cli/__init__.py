"""The `chartgate` command. Settings come in here."""

from importlib import import_module
from typing import Any

import click

from chartgate.errors import SetupError

# Each is a module here with a click command of the same name.
COMMANDS = [
    "audit",
    "call",
    "connect",
    "demo",
    "doctor",
    "eval",
    "key",
    "login",
    "logout",
    "policy",
    "pseudonym",
    "sandbox",
    "seed",
    "serve",
]


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"chartgate.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="chartgate")
def main() -> None:
    """A read-only MCP gateway to a patient's FHIR R4 chart."""
