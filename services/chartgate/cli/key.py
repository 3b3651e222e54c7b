import json
import os
from pathlib import Path

import click

from chartgate.errors import SetupError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--algorithm",
    type=click.Choice(["RS384", "ES384"], case_sensitive=False),
    help="Of a new key [default: RS384].",
)
def key(file: Path, algorithm: str | None) -> None:
    """Make a private key for SMART Backend Services in FILE, and print its public JWKS.

    A FILE that exists is kept, and its JWKS is printed again.
    """
    from chartgate.upstream.client_key import ClientKey

    try:
        if file.exists():
            client_key = ClientKey.from_pem(file.read_text(encoding="utf-8-sig").strip())
            if algorithm not in (None, client_key.algorithm):
                raise SetupError(f"{file} already holds an {client_key.algorithm} key. Name another file.")
        else:
            client_key = ClientKey.generate(algorithm or "RS384")
            with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as output:
                output.write(client_key.pem)
            click.echo(f"Wrote {file}. Set fhir_private_key_file to it, and register this JWKS:", err=True)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"Cannot use {file}: {error}") from None
    click.echo(json.dumps(client_key.jwks, indent=2))
