"""`chartgate pseudonym`: the id by which a de-identified caller knows a record."""

from pathlib import Path

import click

from chartgate.cli.options import config_option


@click.command()
@config_option
@click.argument("reference")
def pseudonym(config: Path | None, reference: str) -> None:
    """Print the pseudonym of REFERENCE, as in Patient/123."""
    from chartgate.clinical.deidentify.pseudonyms import Pseudonyms
    from chartgate.fhir.definitions import RESOURCE_TYPES, canonical_type
    from chartgate.fhir.references import is_id
    from chartgate.secret import deployment_secret
    from chartgate.settings import Settings

    kind, _, id_ = reference.strip().partition("/")
    if canonical_type(kind) not in RESOURCE_TYPES or not is_id(id_):
        raise click.BadParameter("give a resource type and an id, as in Patient/123", param_hint="REFERENCE")
    secret = deployment_secret(Settings.load(config), create=False)
    click.echo(Pseudonyms(secret).of(canonical_type(kind), id_))
