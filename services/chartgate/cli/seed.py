import json
import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chartgate.errors import SetupError, quoted

if TYPE_CHECKING:
    from chartgate_sandbox.cohort import Cohort
    from chartgate_sandbox.seed_client import Credentials


@click.command()
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder of bundles or NDJSON.",
)
@click.option(
    "--generate",
    "patients",
    type=click.IntRange(1),
    metavar="N",
    help="Make up N patients instead. This is not Synthea.",
)
@click.option(
    "--synthea", type=click.IntRange(1), metavar="N", help="Run Synthea for N living patients instead."
)
@click.option(
    "--synthea-jar",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Synthea jar with its dependencies [default: Maven Central's, fetched with mvn].",
)
@click.option("--seed", "random_seed", default=1, show_default=True, help="Which patients are made.")
@click.option(
    "--to", "target", required=True, metavar="URL|FILE.db", help="A FHIR base URL, or a new sandbox database."
)
@click.option(
    "--manifest",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write each patient's known facts here, as gzipped NDJSON [default: beside FILE.db].",
)
@click.option(
    "--keep-files",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the raw files of --generate or --synthea in this new folder.",
)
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
    synthea: int | None,
    synthea_jar: Path | None,
    random_seed: int,
    target: str,
    manifest: Path | None,
    keep_files: Path | None,
    token_url: str | None,
    client_id: str | None,
    client_secret_file: Path | None,
    medplum_setup: Path | None,
    save_patient: Path | None,
    wait: int,
) -> None:
    """Load sample records into the sandbox, HAPI or Medplum.

    For a server, prints a line for each patient: the id on the server, then the id in the source.
    Run it again to go on after an interruption; nothing is loaded twice.
    """
    from chartgate_sandbox.cohort import Cohort
    from chartgate_sandbox.generator import generate
    from chartgate_sandbox.manifest.file import beside, write_manifest
    from chartgate_sandbox.seed_medplum import save_credentials, set_up_medplum
    from chartgate_sandbox.synthea import run_synthea

    sources = sum(map(bool, (source, patients, synthea)))
    if sources > 1 or not (sources or medplum_setup):
        raise click.UsageError("Give either --from PATH or --generate N or --synthea N.")
    if (save_patient or manifest) and not sources:
        raise click.UsageError("--save-patient and --manifest need --from, --generate or --synthea.")
    if synthea_jar and not synthea:
        raise click.UsageError("--synthea-jar needs --synthea N.")
    if keep_files and not (patients or synthea):
        raise click.UsageError("--keep-files needs --generate N or --synthea N.")
    database = Path(target) if "://" not in target and target.lower().endswith(".db") else None
    signs_in = token_url or client_id or client_secret_file or medplum_setup
    if database and signs_in:
        raise click.UsageError("A sandbox database has no sign-in.")
    for new in (database, keep_files, manifest):
        if new and not new.parent.is_dir():
            raise SetupError(f"Cannot write {new}: there is no folder {new.parent}.")
    if manifest and manifest.resolve() in [each.resolve() for each in (source, database) if each]:
        raise click.UsageError("--manifest needs a file of its own.")
    for new in (database, keep_files):
        if new and new.exists():
            raise SetupError(f"{new} exists already. Delete it, or choose another name.")

    credentials = _credentials(token_url, client_id, client_secret_file) if signs_in else None
    if credentials and medplum_setup:
        credentials = set_up_medplum(target, credentials, wait_s=wait)
        save_credentials(credentials, medplum_setup)
        click.echo(f"The project's client is in {medplum_setup}.", err=True)
    if not sources:
        return

    with ExitStack() as stack:
        if source:
            cohort = Cohort(source)
        elif patients and not (keep_files or manifest or database):
            # Nothing will read the raw files, and a container may have nowhere to put them.
            cohort = Cohort(Path(), generate(patients, random_seed))
        else:
            folder = keep_files or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chartgate-")))
            folder.mkdir(exist_ok=True)
            if synthea:
                cohort = Cohort(run_synthea(synthea, random_seed, folder, synthea_jar))
            else:
                cohort = Cohort.generated(patients or 0, random_seed, folder)
        ids = _into_sandbox(cohort, database) if database else _into_server(cohort, target, credentials, wait)
        if manifest := manifest or (database and beside(database)):
            write_manifest(cohort.files, manifest)
            click.echo(f"The manifest is in {manifest}.", err=True)
    if save_patient:
        _save_patient(ids, save_patient)


def _into_sandbox(cohort: "Cohort", path: Path) -> list[str]:
    from chartgate_sandbox.loading import contents

    with closing(cohort.load(path)) as database:
        click.echo(contents(database))
        return [key for key, _ in database.at(database.positions("Patient")[:1])]


def _into_server(cohort: "Cohort", url: str, credentials: "Credentials | None", wait: int) -> list[str]:
    from chartgate_sandbox.seed import seed as load

    seeded = load(cohort.records, url, credentials=credentials, wait_s=wait, progress=True)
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
    return list(seeded.patients.values())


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
