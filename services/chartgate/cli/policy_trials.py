"""`chartgate policy explain` and `diff`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from chartgate.cli.options import config_option, run, tool_arguments
from chartgate.cli.policy_options import caller_options, file_type, folder_type, patient_id

if TYPE_CHECKING:
    from chartgate.workbench.caller import Caller

_SHIPPED = "shipped"


@click.command()
@click.argument("tool", required=False)
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--record", type=file_type, help="Explain the record in this file. No server is asked.")
@click.option(
    "--patient", type=patient_id, metavar="ID", help="With --record: whose chart is open [default: its own]."
)
@click.option(
    "--policy", "folder", type=folder_type, help="Site rules to use in place of policy_dir or opa_url."
)
@click.option("--all", "everything", is_flag=True, help="Show every decision, not only two of each kind.")
@caller_options
@config_option
def explain(
    tool: str | None,
    pairs: tuple[str, ...],
    record: Path | None,
    patient: str | None,
    folder: Path | None,
    everything: bool,
    caller: "Caller",
    config: Path | None,
) -> None:
    """Show the facts, the verdict and the rule for one call or record.

    \b
    chartgate policy explain fhir_search resource_type=Observation
    chartgate policy explain --record result.json --policy site-policy

    A call goes to the FHIR server of the settings, and into the audit.
    """
    from msgspec.structs import replace

    from chartgate.policy.bundle import PolicySource
    from chartgate.policy.programs import find_opa
    from chartgate.settings import Settings
    from chartgate.workbench.explaining import explain_call, explain_record
    from chartgate.workbench.locating import RuleFinder
    from chartgate.workbench.reports import explanation_lines

    if bool(tool) == bool(record):
        raise click.UsageError("Give either TOOL and its arguments, or --record FILE.")
    if patient and tool:
        raise click.UsageError("--patient goes with --record. A clinician's call takes patient=ID.")
    settings = Settings.load(config)
    if folder:
        settings = replace(settings, policy_dir=str(folder), opa_url="", opa_token="")
    source = PolicySource.from_settings(settings)
    if record:
        if settings.opa_url:
            raise click.UsageError("--record does not ask the OPA at opa_url. Name its rules with --policy.")
        explanation = run(explain_record(source, caller, record, patient))
    else:
        explanation = run(explain_call(settings, caller, str(tool), tool_arguments(pairs)))
    bundle = source.read()
    # A sidecar may run other rules than those at hand.
    rules = RuleFinder(source, bundle, run(find_opa())) if bundle.revision == explanation.revision else None
    for line in explanation_lines(explanation, rules, everything=everything):
        click.echo(line)


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--data",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder of Bundles, resources or NDJSON. Repeatable [default: five generated patients].",
)
@click.option(
    "--fail-on-release", is_flag=True, help="Exit with 1 if NEW releases anything that OLD does not."
)
@caller_options
@config_option
def diff(
    old: str, new: str, data: tuple[Path, ...], fail_on_release: bool, caller: "Caller", config: Path | None
) -> None:
    """Show what NEW releases or withholds of sample patients, and OLD does not.

    Each is a folder of site rules, or the word `shipped` for none.
    """
    from chartgate.policy.bundle import PolicySource
    from chartgate.settings import Settings
    from chartgate.workbench.difference import RELEASED, SHOWN, compare
    from chartgate.workbench.reports import difference_lines

    replacement = PolicySource.from_settings(Settings.load(config)).replacement
    before, after = (
        PolicySource(None if name == _SHIPPED else Path(name), replacement) for name in (old, new)
    )
    difference = run(compare(before, after, data, caller))
    for line in difference_lines(difference):
        click.echo(line)
    if fail_on_release and any(change.change in (RELEASED, SHOWN) for change in difference.changes):
        raise SystemExit(1)
