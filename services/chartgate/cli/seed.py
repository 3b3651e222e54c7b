import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chartgate.errors import SetupError, quoted

if TYPE_CHECKING:
    from chartgate_sandbox.seed_client import Credentials


@click.command()
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder of bundles or NDJSON.",
)
@click.option(
    "--generate", "patients", type=click.IntRange(1), metavar="N", help="Make up N patients instead."
)
@click.option("--seed", "random_seed", default=1, show_default=True, help="Which patients --generate makes.")
@click.option("--to", "url", required=True, metavar="URL", help="The FHIR base URL.")
@click.option("--token-url", metavar="URL", help="Sign in here, with OAuth client credentials.")
@click.option("--client-id", help="The OAuth client.")
@click.option(
    "--client-secret-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file that holds its secret [default: the variable FHIR_CLIENT_SECRET].",
)
@click.option(
    "--medplum-setup",
    type=click.Path(file_okay=False, path_type=Path),
    help="The client is Medplum's super admin: create a project and a client, write the files "
    "client-id and client-secret to this folder, and load as that client.",
)
@click.option(
    "--save-patient",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a settings file that binds a gateway to the first patient, by its id on the server.",
)
@click.option(
    "--wait", type=click.IntRange(0), default=0, metavar="SECONDS", help="Wait for a server that is starting."
)
def seed(
    source: Path | None,
    patients: int | None,
    random_seed: int,
    url: str,
    token_url: str | None,
    client_id: str | None,
    client_secret_file: Path | None,
    medplum_setup: Path | None,
    save_patient: Path | None,
    wait: int,
) -> None:
    """Load sample records into HAPI or Medplum.

    Prints a line for each patient: the id on the server, then the id in the source.
    Run it again to go on after an interruption; nothing is loaded twice.
    """
    from chartgate_sandbox.files import read_resources
    from chartgate_sandbox.generator import generate
    from chartgate_sandbox.seed import seed as load
    from chartgate_sandbox.seed_medplum import save_credentials, set_up_medplum

    if (source and patients) or not (source or patients or medplum_setup):
        raise click.UsageError("Give either --from PATH or --generate N.")
    if save_patient and not (source or patients):
        raise click.UsageError("--save-patient needs --from PATH or --generate N.")
    credentials = None
    if token_url or client_id or client_secret_file or medplum_setup:
        credentials = _credentials(token_url, client_id, client_secret_file)
        if medplum_setup:
            credentials = set_up_medplum(url, credentials, wait_s=wait)
            save_credentials(credentials, medplum_setup)
            click.echo(f"The project's client is in {medplum_setup}.", err=True)
    if source:
        resources = read_resources(source)
    elif patients:
        resources = generate(patients, random_seed)
    else:
        return

    seeded = load(resources, url, credentials=credentials, wait_s=wait, progress=True)
    for source_id, server_id in seeded.patients.items():
        click.echo(f"{server_id}\t{source_id}")
    unchanged = len(seeded.locations) - seeded.written
    click.echo(f"Records written: {seeded.written:,}. Already there: {unchanged:,}.", err=True)
    if seeded.unresolved:
        click.echo(
            f"Referred to, but in neither the source nor the server: {len(seeded.unresolved):,}, "
            f"such as {quoted(seeded.unresolved[0])}. Those references are kept as text, in an extension.",
            err=True,
        )
    if save_patient:
        _save_patient(list(seeded.patients.values()), save_patient)


def _save_patient(server_ids: list[str], path: Path) -> None:
    if not server_ids:
        raise SetupError("The source holds no Patient for --save-patient.")
    try:
        path.write_text(f"patient = {json.dumps(server_ids[0])}\n")
    except OSError as error:
        raise SetupError(f"Could not write {path}: {error.strerror}.") from None


def _credentials(token_url: str | None, client_id: str | None, secret_file: Path | None) -> "Credentials":
    from chartgate_sandbox.seed_client import Credentials

    try:
        secret = (
            secret_file.read_text("utf-8-sig") if secret_file else os.environ.get("FHIR_CLIENT_SECRET", "")
        )
    except (OSError, UnicodeError):
        raise SetupError(f"{secret_file} cannot be read as UTF-8 text.") from None
    if not (token_url and client_id and secret.strip()):
        raise click.UsageError(
            "Signing in needs --token-url, --client-id, "
            "and a secret in FHIR_CLIENT_SECRET or --client-secret-file."
        )
    return Credentials(token_url, client_id, secret.strip())
