"""`chartgate audit`: check, export and query the audit log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from chartgate.cli.options import config_option


def _patient_id(text: str) -> str:
    kind, id = _reference(text if "/" in text else f"Patient/{text.strip()}").split("/")
    if kind != "Patient":
        raise ValueError(f"{text!r} is not a Patient")
    return id


def _reference(text: str) -> str:
    """`Type/id` as the gateway hashes it. Any other spelling would look as if nobody had seen it."""
    from chartgate.fhir.definitions import RESOURCE_TYPES, canonical_type
    from chartgate.fhir.references import is_id

    kind, _, id = text.strip().partition("/")
    if canonical_type(kind) not in RESOURCE_TYPES or not is_id(id):
        raise ValueError(f"{text!r} is not a resource type and an id, as in Patient/123")
    return f"{canonical_type(kind)}/{id}"


@click.group()
def audit() -> None:
    """Check, export and query the audit log."""


@audit.command()
@config_option
@click.option(
    "--checkpoint",
    "checkpoint_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also check that nothing is gone since this output of `audit checkpoint`.",
)
def verify(config: Path | None, checkpoint_file: Path | None) -> None:
    """Check every record, and name the first bad line."""
    from chartgate.audit.checkpoint import read_checkpoint
    from chartgate.audit.verify import verify

    folder, secret = _log_of(config)
    heads = read_checkpoint(checkpoint_file, secret) if checkpoint_file else None
    with _progress_bar("Verifying") as progress:
        summary = verify(folder, secret, checkpoint=heads, progress=progress)
    for path in summary.torn:
        click.echo(f"{path} ends in an unfinished line, as after a crash. It is not counted.", err=True)
    click.echo(f"Verified {_counted(summary.records, 'record')} in {_counted(summary.chains, 'chain')}.")
    if checkpoint_file:
        click.echo("Everything in the checkpoint is still there.")


@audit.command()
@config_option
def checkpoint(config: Path | None) -> None:
    """Print signed chain heads, to keep elsewhere."""
    from chartgate.audit.checkpoint import sign_checkpoint
    from chartgate.audit.verify import verify

    folder, secret = _log_of(config)
    with _progress_bar("Verifying") as progress:
        summary = verify(folder, secret, progress=progress)
    click.echo(sign_checkpoint(summary.heads, secret))


@audit.command()
@config_option
def export(config: Path | None) -> None:
    """Print the log as FHIR R4 AuditEvent NDJSON."""
    import orjson

    from chartgate.audit.export import audit_event
    from chartgate.audit.verify import verified_entries, verify

    folder, secret = _log_of(config)
    # A pass of its own, so that a broken log gives no output that could be taken for all of it.
    with _progress_bar("Verifying") as progress:
        verify(folder, secret, progress=progress)
    with _progress_bar("Exporting") as progress:
        for link, entry in verified_entries(folder, secret, progress=progress):
            sys.stdout.buffer.write(orjson.dumps(audit_event(link, entry), option=orjson.OPT_APPEND_NEWLINE))


@audit.command()
@config_option
@click.option(
    "--patient", required=True, type=_patient_id, metavar="ID", help="The Patient's id on the FHIR server."
)
@click.option(
    "--record", type=_reference, metavar="TYPE/ID", help="Only the calls that released this record."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV instead of a table.")
def report(config: Path | None, patient: str, record: str | None, as_csv: bool) -> None:
    """Show who saw what of a patient, and when."""
    from chartgate.audit.report import accesses, table_lines, write_csv

    folder, secret = _log_of(config)
    with _progress_bar("Reading") as progress:
        rows = accesses(folder, secret, patient, record=record, progress=progress)
    if as_csv:
        write_csv(rows, sys.stdout)
    elif rows:
        click.echo("\n".join(table_lines(rows)))
    if not rows:
        click.echo(f"No call in {folder} matches. Ids are case-sensitive.", err=True)


def _log_of(config: Path | None) -> tuple[Path, bytes]:
    from chartgate.secret import deployment_secret
    from chartgate.settings import Settings

    settings = Settings.load(config)
    return settings.state_path / "audit", deployment_secret(settings, create=False)


@contextmanager
def _progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    from tqdm import tqdm

    # disable=None: only on a terminal.
    with tqdm(desc=label, unit="B", unit_scale=True, leave=False, disable=None, delay=0.3) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
