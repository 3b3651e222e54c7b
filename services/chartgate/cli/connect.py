import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from chartgate.cli.options import config_option

PLACES = {
    "claude-code": "Run this command:",
    "claude-desktop": "Add this to claude_desktop_config.json (Settings > Developer > Edit Config):",
    "cursor": "Add this to .cursor/mcp.json:",
    "vscode": "Add this to .vscode/mcp.json:",
}


@click.command()
@click.argument("host", type=click.Choice(list(PLACES), case_sensitive=False))
@click.option("--url", help="Connect to a running gateway over HTTP, instead of starting one over stdio.")
@config_option
def connect(host: str, url: str | None, config: Path | None) -> None:
    """Print an MCP host's configuration for the current settings. Secrets are never printed."""
    entry = _http_entry(host, url) if url else _stdio_entry(config)
    click.echo(PLACES[host], err=True)
    if host == "claude-code":
        click.echo(shlex.join(["claude", "mcp", "add-json", "chartgate", json.dumps(entry)]))
    else:
        click.echo(
            json.dumps({"servers" if host == "vscode" else "mcpServers": {"chartgate": entry}}, indent=2)
        )


def _http_entry(host: str, url: str) -> dict[str, Any]:
    if host == "claude-desktop":
        raise click.UsageError(
            "Claude Desktop's configuration file takes only stdio servers. Leave out --url."
        )
    token = "${CHARTGATE_TOKEN}" if host == "claude-code" else "${env:CHARTGATE_TOKEN}"
    return {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}


def _stdio_entry(config: Path | None) -> dict[str, Any]:
    from chartgate.settings import PATH_SUFFIXES, PREFIX, SECRETS, Settings

    Settings.load(config).checked()
    variables = {
        name: value for name, value in os.environ.items() if name.upper().startswith(PREFIX) and value
    }
    if config:
        variables[f"{PREFIX}CONFIG"] = str(config)
    environment = {}
    for name, value in sorted(variables.items()):
        setting = name.lower().removeprefix(PREFIX.lower())
        if setting in SECRETS or (setting == "proxy" and "@" in value):
            click.echo(f"{name} is left out, since it is secret. Put it in the settings file.", err=True)
        elif setting.endswith(("config", *PATH_SUFFIXES)):
            # Hosts start servers in a folder of their own, and with their own PATH.
            environment[name] = str(Path(value).expanduser().absolute())
        else:
            environment[name] = value
    return {
        "type": "stdio",
        "command": sys.executable,
        "args": ["-m", "chartgate", "serve"],
        "env": environment,
    }
