"""Checks of the machine that the gateway runs on. They leave nothing behind."""

import os
import tempfile

from chartgate.doctor.finding import Finding
from chartgate.errors import SetupError
from chartgate.secret import deployment_secret
from chartgate.settings import Settings

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def check_audit(settings: Settings) -> Finding:
    folder = settings.state_path.absolute() / "audit"
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"\n")
            os.fsync(file.fileno())
        if (settings.state_path / "secret").exists():
            deployment_secret(settings, create=False)
    except OSError as error:
        fix = "Set state_dir to a folder that this user can write to. Without an audit nothing is released."
        return Finding("FAIL", "audit", f"Cannot write in {folder}: {error.strerror}.", fix)
    except SetupError as error:
        return Finding("FAIL", "audit", "The deployment secret is unusable.", str(error))
    return Finding("ok", "audit", f"{folder} is writable.")


def check_proxies(settings: Settings) -> Finding:
    # Only names are shown, since a proxy's URL can hold a password.
    ambient = sorted(name for name, value in os.environ.items() if value and name.lower() in _PROXY_VARIABLES)
    if settings.proxy:
        return Finding("ok", "proxy", "Requests to the server go through the setting proxy.")
    if ambient:
        fix = "If the server can only be reached through that proxy, give it as the setting proxy."
        return Finding("warn", "proxy", f"Set in the environment, and ignored: {', '.join(ambient)}.", fix)
    return Finding("ok", "proxy", "None.")
