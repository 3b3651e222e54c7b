"""`chartgate policy`: work with the Rego rules."""

import asyncio
import logging
from pathlib import Path

import click

from chartgate.cli.options import Address, address, config_option, run, start_logging, until_stopped
from chartgate.cli.policy_files import build, init, test
from chartgate.cli.policy_trials import diff, explain
from chartgate.errors import SetupError


@click.group(commands=[init, test, build, explain, diff])
def policy() -> None:
    """Write, test, compare and serve the Rego rules."""


@policy.command()
@click.option(
    "--http",
    type=address,
    default="127.0.0.1:8282",
    show_default=True,
    metavar="[HOST:]PORT",
    help="Where to serve /bundle.tar.gz and /metrics.",
)
@click.option(
    "--token-file",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A file with the bearer token that OPA must show to get the bundle.",
)
@config_option
def serve(http: Address, token_file: Path, config: Path | None) -> None:
    """Serve the checked policy to an OPA sidecar.

    Follows edits to the folders in the settings policy_dir and bundle_dir.
    An edit that fails its check is logged, and the last good policy stays in force.
    """
    start_logging()
    run(_serve(http, _token(token_file), config))


async def _serve(http: Address, token: str, config: Path | None) -> None:
    from chartgate.policy.bundle import PolicySource
    from chartgate.policy.bundle_server import BundleServer
    from chartgate.policy.programs import find_opa
    from chartgate.settings import Settings

    bundles = BundleServer(PolicySource.from_settings(Settings.load(config)), await find_opa(), token)
    # Started first, so that a signal during the first check is a clean stop too.
    stopped = asyncio.create_task(until_stopped())
    async with bundles.running(*http) as url:
        logging.getLogger(__name__).info("Serving policy revision %s at %s", bundles.revision, url)
        await stopped


def _token(path: Path) -> str:
    from chartgate.secret import SHORTEST

    try:
        token = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read --token-file: {error}") from None
    if len(token) < SHORTEST:
        raise SetupError(f"The token in {path} has fewer than {SHORTEST} characters.")
    return token
