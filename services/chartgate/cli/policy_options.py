"""What the `policy` commands share."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from chartgate.errors import SetupError

if TYPE_CHECKING:
    from chartgate.policy.bundle import PolicySource

DEFAULT_FOLDER = Path("site-policy")

folder_type = click.Path(exists=True, file_okay=False, path_type=Path)
file_type = click.Path(exists=True, dir_okay=False, path_type=Path)


def caller_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `caller`."""

    @click.option("--caller", "name", metavar="ID", help="The caller's id, as in input.caller.id.")
    @click.option("--scope", multiple=True, help="A SMART scope of the caller. Repeatable.")
    @click.option("--claims", type=_claims, metavar="JSON|FILE", help="The claims of the caller's token.")
    @click.option("--clinician", is_flag=True, help="Call with clinician access.")
    @functools.wraps(command)
    def with_caller(
        name: str | None, scope: tuple[str, ...], claims: dict[str, Any] | None, clinician: bool, **rest: Any
    ) -> None:
        from chartgate.workbench.caller import Caller

        command(caller=Caller(name, tuple(" ".join(scope).split()), claims or {}, clinician), **rest)

    return with_caller


def patient_id(text: str) -> str:
    from chartgate.fhir.references import is_id

    if not is_id(id_ := text.strip().removeprefix("Patient/")):
        raise ValueError(f"{text!r} is not the id of a Patient")
    return id_


def policy_source(folder: Path | None, config: Path | None) -> "PolicySource":
    """The named folder, else the settings' folders, else the one that `policy init` writes."""
    from chartgate.policy.bundle import PolicySource
    from chartgate.settings import Settings

    source = PolicySource.from_settings(Settings.load(config))
    if folder or source.editable:
        return PolicySource(folder or source.site, source.replacement)
    if not DEFAULT_FOLDER.is_dir():
        raise SetupError("Name a policy folder, or set policy_dir. `chartgate policy init` writes one.")
    return PolicySource(DEFAULT_FOLDER)


def _claims(text: str) -> dict[str, Any]:
    try:
        is_inline = text.lstrip().startswith(("{", "["))
        claims = json.loads(text if is_inline else Path(text).read_bytes())
    except (OSError, ValueError) as error:
        raise ValueError(f"give a JSON object, or a file that holds one ({error})") from None
    if type(claims) is not dict:
        raise ValueError("give a JSON object, or a file that holds one")
    return claims
