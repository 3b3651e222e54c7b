"""`chartgate policy init`, `test` and `build`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chartgate.cli.options import config_option, run
from chartgate.cli.policy_options import (
    DEFAULT_FOLDER,
    caller_options,
    file_type,
    folder_type,
    patient_id,
    policy_source,
)

if TYPE_CHECKING:
    from chartgate.policy.bundle import Bundle, PolicySource
    from chartgate.workbench.caller import Caller

_SAMPLE_PATIENT = "sample-patient"
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


@click.command()
@click.argument("folder", default=DEFAULT_FOLDER, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--example",
    default="starter",
    metavar="NAME",
    help="Start from labs-only, sensitive-categories, clinician-panel, emergency-access or results-embargo.",
)
def init(folder: Path, example: str) -> None:
    """Write a site policy with tests into FOLDER [default: site-policy]."""
    from chartgate.workbench.scaffold import write_policy

    for path in write_policy(folder, example):
        click.echo(f"Wrote {path}")
    name = shlex.quote(str(folder))
    click.echo(f"Test it:         chartgate policy test {name}")
    click.echo(f"See its effect:  chartgate policy diff shipped {name}")
    click.echo(f"Put it in force: export CHARTGATE_POLICY_DIR={shlex.quote(str(folder.absolute()))}")


@click.command()
@click.argument("folder", required=False, type=folder_type)
@click.option(
    "--patient", type=patient_id, default=_SAMPLE_PATIENT, metavar="ID", help="Whose chart is open."
)
@caller_options
@config_option
def test(folder: Path | None, patient: str, caller: "Caller", config: Path | None) -> None:
    """Check a policy, run its tests, and see that it keeps to one patient.

    FOLDER is by default the setting policy_dir, else site-policy. The setting bundle_dir counts too.
    """
    _tested(policy_source(folder, config), caller, patient)


@click.command()
@click.argument("folder", required=False, type=folder_type)
@click.option(
    "--output",
    "-o",
    default="bundle.tar.gz",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
)
@click.option("--signing-key", type=file_type, help="A PEM private key to sign the bundle with.")
@click.option(
    "--signing-alg", default="RS256", show_default=True, type=click.Choice(_ALGORITHMS, case_sensitive=False)
)
@config_option
def build(
    folder: Path | None, output: Path, signing_key: Path | None, signing_alg: str, config: Path | None
) -> None:
    """Test a policy, and write it with the shipped rules as one OPA bundle."""
    from chartgate.workbench.building import write_bundle
    from chartgate.workbench.caller import Caller

    bundle, opa = _tested(policy_source(folder, config), Caller(), _SAMPLE_PATIENT)
    write_bundle(bundle, opa, output, signing_key, signing_alg)
    click.echo(f"Wrote revision {bundle.revision} to {output}, {'signed' if signing_key else 'unsigned'}")


def _tested(source: "PolicySource", caller: "Caller", patient: str) -> tuple["Bundle", Path]:
    from chartgate.policy.check import checked
    from chartgate.policy.programs import find_opa
    from chartgate.workbench.building import run_tests
    from chartgate.workbench.confinement import confine

    opa = run(find_opa())
    bundle = run(checked(source, opa))
    click.echo(f"Check: {' and '.join(map(str, source.editable))} passed, as revision {bundle.revision}")
    passed, report = (
        run_tests(bundle, opa) if bundle.tests else (True, "none; they go in files named *_test.rego")
    )
    click.echo(f"Tests: {report}" if passed else f"Tests: failed\n{report}")
    outcome = confine(bundle, opa, caller, patient)
    click.echo(f"Confinement: {outcome.cases - len(outcome.failed)} of {outcome.cases} cases refused")
    for name in outcome.failed:
        click.echo(f"  ALLOWED: {name}")
    if source.replacement and not outcome.allows_own:
        click.echo(
            "  This caller is refused the patient's own records too. Try --caller, --claims or --patient."
        )
    if outcome.failed or not passed:
        raise SystemExit(1)
    return bundle, opa
