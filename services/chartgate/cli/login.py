"""`chartgate login`."""

import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from chartgate.cli.options import config_option, run
from chartgate.errors import CallError, SetupError

if TYPE_CHECKING:
    from chartgate.identity.smart import Send
    from chartgate.settings import Settings

T = TypeVar("T")


@click.command()
@config_option
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--no-keyring", is_flag=True, help="Keep the tokens in a private file under state_dir.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8976,
    show_default=True,
    help="Of the redirect URI, http://127.0.0.1:PORT/callback. 0 takes a free one.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=300,
    show_default=True,
    help="Seconds to wait for the browser.",
)
def login(config: Path | None, no_browser: bool, no_keyring: bool, port: int, timeout: int) -> None:
    """Sign in at the health system with SMART on FHIR, for the gateways on this computer."""
    from chartgate.identity.launch import log_in
    from chartgate.identity.saved_store import LoginStore
    from chartgate.settings import Settings

    settings = Settings.load(config)
    if settings.fhir_url and not settings.smart_client_id:
        raise SetupError("Setting smart_client_id is missing. Set it to the id of your registered app.")
    if settings.names_access:
        raise SetupError(
            "With the setting patient or access, a gateway does not use the login. Unset it. "
            "To sign in as a clinician, put user/*.rs in smart_scope."
        )
    settings = settings.checked()

    async def visit(url: str) -> None:
        click.echo(f"Sign in at:\n  {url}")
        if not no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    saved = with_transport(
        settings,
        lambda send: log_in(settings, send, visit, port=port, timeout_s=timeout, use_keyring=not no_keyring),
    )
    sign_in = saved.sign_in
    click.echo(
        f"Signed in for patient {sign_in.patient}." if sign_in.patient else "Signed in as a clinician."
    )
    click.echo(f"Granted: {' '.join(filter(str.isprintable, sign_in.scopes))}")
    click.echo(
        f"The tokens are in {'the system keyring' if saved.in_keyring else LoginStore(settings).path}."
    )
    if not sign_in.refresh_token:
        click.echo("The server gave no refresh token, so log in again when this one expires.")


def with_transport(settings: "Settings", step: Callable[["Send"], Awaitable[T]]) -> T:
    from chartgate.upstream.transport import Transport

    async def main() -> T:
        transport = Transport(settings)
        try:
            return await step(transport.send)
        except CallError as error:
            raise SetupError(f"{error.message} {error.fix}") from None
        finally:
            await transport.close()

    return run(main())
