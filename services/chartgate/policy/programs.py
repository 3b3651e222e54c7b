"""Finding `opa`, or installing a pinned build once, so that `pip install` is enough."""

import asyncio
import fcntl
import logging
import shutil
from pathlib import Path

import platformdirs

from chartgate.errors import SetupError

OPA_VERSION = "1.17.0"

log = logging.getLogger(__name__)


async def find_opa() -> Path:
    return await find_program("opa", OPA_VERSION)


async def find_program(name: str, version: str) -> Path:
    """The program on PATH, else conda-forge's build of it."""
    on_path = shutil.which(name)
    return Path(on_path) if on_path else await conda_program(name, version)


async def conda_program(name: str, version: str) -> Path:
    prefix = platformdirs.user_cache_path("chartgate") / f"{name}-{version}"
    installed = prefix / ".installed"
    if not installed.exists():
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
                await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
                if not installed.exists():
                    await _install(f"{name}={version}", prefix)
                    installed.touch()
        except Exception as error:  # rattler's errors share no base class.
            raise SetupError(
                f"Cannot install {name} {version} from conda-forge ({error}). Put `{name}` on PATH."
            ) from None
    return prefix / "bin" / name


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    log.warning("Installing %s from conda-forge into the user's cache; this happens once", spec)
    packages = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, prefix, show_progress=False)
