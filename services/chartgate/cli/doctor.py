from functools import partial
from pathlib import Path

import click

from chartgate.cli.options import config_option, run, start_logging


@click.command()
@config_option
@click.option(
    "--qualify", is_flag=True, help="Also test which filters and sorts the server honours, and save that."
)
@click.option(
    "--patient", default="", metavar="ID", help="The chart to test with [default: the setting patient]."
)
def doctor(config: Path | None, qualify: bool, patient: str) -> None:
    """Check the settings, audit folder, policy and server, and say how to fix what fails.

    Exits with 1 if a check fails. It prints no patient data and no secret.
    """
    start_logging("CRITICAL")
    if not run(_report(config, qualify, patient)):
        raise SystemExit(1)


async def _report(config: Path | None, qualify: bool, patient: str) -> bool:
    from chartgate.doctor.examine import examine
    from chartgate.settings import Settings

    passed = True
    async for finding in examine(partial(Settings.load, config), patient=patient, qualify=qualify):
        click.echo(finding)
        passed &= finding.verdict != "FAIL"
    return passed
