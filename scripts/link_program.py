"""Link a program that development needs to a path: python scripts/link_program.py .venv/bin/opa"""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

from chartgate.policy.programs import OPA_VERSION, conda_program

VERSIONS = {
    "opa": OPA_VERSION,
    "regal": "0.39.0",
    "prometheus": "2.34.0",
    "valkey-server": "9.1.0",
    "nginx": "1.31.1",
    "kustomize": "5.8.1",
}


def promtool() -> Path:
    """conda-forge has none. Debian's package is only unpacked, since installing it starts a server."""
    if on_path := shutil.which("promtool"):
        return Path(on_path)
    if not shutil.which("apt-get"):
        sys.exit("Put `promtool` on PATH. It comes with Prometheus.")
    prefix = platformdirs.user_cache_path("chartgate", ensure_exists=True) / "promtool"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), prefix], check=True)
    return (prefix / "usr/bin/promtool").resolve(strict=True)


def program(name: str) -> Path:
    if name == "promtool":
        return promtool()
    if name == "peer-python":
        return asyncio.run(conda_program("python", "3.12"))
    path = asyncio.run(conda_program(name, VERSIONS[name]))
    # bin/nginx is a wrapper that fails when it is called through a link.
    return path.parents[1] / "sbin/nginx" if name == "nginx" else path


link = Path(sys.argv[1])
link.unlink(missing_ok=True)
link.symlink_to(program(link.name))
