"""`chartgate logout`."""

from pathlib import Path

import click

from chartgate.cli.login import with_transport
from chartgate.cli.options import config_option
from chartgate.errors import SetupError


@click.command()
@config_option
def logout(config: Path | None) -> None:
    """Revoke and delete what `chartgate login` saved for fhir_url."""
    from chartgate.identity.saved import log_out
    from chartgate.settings import Settings

    settings = Settings.load(config)
    if not settings.fhir_url:
        raise SetupError("Setting fhir_url is missing. Set it to the server to log out of.")
    found = with_transport(settings, lambda send: log_out(settings, send))
    click.echo(
        "Logged out. The tokens are revoked and deleted." if found else "There is no login for this fhir_url."
    )
