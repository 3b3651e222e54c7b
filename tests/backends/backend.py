"""What the real FHIR servers for tests have in common: how they are described, built and started."""

import fcntl
import hashlib
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import docker
from docker.errors import DockerException
from testcontainers.core.container import DockerContainer

from chartgate_sandbox.seed_client import Credentials

START_SECONDS = 300


@dataclass(frozen=True)
class Backend:
    url: str
    started_by: Literal["container", "maven", "npm"]
    credentials: Credentials | None = None


def images_available(*names: str) -> bool:
    """Whether a Docker engine answers, and has or can pull each image."""
    try:
        images = docker.from_env().images
        for name in names:
            if not images.list(name):
                images.pull(name)
    except DockerException:
        return False
    return True


def publish_on_loopback(
    container: DockerContainer, port: int, host_port: int | None = None
) -> DockerContainer:
    # testcontainers' own methods publish on every interface.
    container.ports[str(port)] = ("127.0.0.1", host_port)
    return container


def run_tool(*command: str | Path, cwd: Path) -> None:
    if not shutil.which(command[0]):
        raise RuntimeError(f"Without the server's image, its test host needs {command[0]} on PATH.")
    done = subprocess.run(command, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed in {cwd}:\n{done.stdout[-4000:]}")


def build_once(build: Callable[[], None], *, sources: list[Path], output: Path) -> None:
    """Build unless `output` came from these very sources. Parallel test runs wait for each other."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    stamp = output / f".built-{digest}"
    with sources[0].open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists():
            shutil.rmtree(output, ignore_errors=True)
            build()
            stamp.touch()


@contextmanager
def running_host(*command: str | Path, env: dict[str, str] | None = None) -> Iterator[str]:
    """Start a host and give the base URL that it prints.

    A host ends when its input closes, so not even a killed test run leaves one behind.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        (Path(folder) / "log").open("w+") as log,
        subprocess.Popen(
            command, cwd=folder, env=env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        ) as host,
    ):
        deadline = threading.Timer(START_SECONDS, host.kill)
        deadline.start()
        try:
            url = host.stdout.readline().strip()
            deadline.cancel()
            if not url.startswith("http://"):
                log.seek(0)
                raise RuntimeError(f"The test host did not start: {url}\n{log.read()[-6000:]}")
            yield url
        finally:
            deadline.cancel()
            host.kill()
