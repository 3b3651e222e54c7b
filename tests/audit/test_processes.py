import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from chartgate.audit.verify import verify
from chartgate.secret import deployment_secret
from chartgate.settings import Settings
from tests.audit.logs import requests_in


@pytest.fixture
def start(tmp_path):
    """Starts writers that share a state folder, and lets them go at the same moment."""

    def start(names, count):
        writers = []
        for name in names:
            command = [sys.executable, Path(__file__).with_name("writer.py"), tmp_path, name, str(count)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            writers.append(running.enter_context(subprocess.Popen(command, text=True, bufsize=1, **pipes)))
            running.callback(writers[-1].kill)
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * len(names)
        for writer in writers:
            writer.stdin.write("go\n")
        return writers

    with ExitStack() as running:
        yield start


def acknowledged(writer, count):
    return [writer.stdout.readline().strip() for _ in range(count)]


def log_in(state):
    return state / "audit", deployment_secret(Settings(state_dir=str(state)), create=False)


def test_every_acknowledged_record_survives_kill_9(start, tmp_path):
    promised = []
    for name, count in [("a", 1), ("b", 70), ("c", 200)]:
        [writer] = start([name], 10**9)
        promised += acknowledged(writer, count)
        writer.kill()
        writer.wait()
        promised += [line.strip() for line in writer.stdout if line.endswith("\n")]

        assert set(promised) <= set(requests_in(*log_in(tmp_path)))
    assert verify(*log_in(tmp_path)).chains == 1


def test_gateways_that_start_together_share_a_secret_and_a_folder(start, tmp_path):
    writers = start("abc", 150)
    promised = [request for writer in writers for request in acknowledged(writer, 1)]
    assert verify(*log_in(tmp_path)).records >= 3  # while they write and rotate
    promised += [request for writer in writers for request in acknowledged(writer, 149)]

    assert sorted(requests_in(*log_in(tmp_path))) == sorted(promised)
    assert verify(*log_in(tmp_path)).chains == 3
