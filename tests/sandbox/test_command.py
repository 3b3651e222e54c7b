import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from chartgate.errors import SetupError
from chartgate_sandbox.loading import open_or_load

COMMAND = [sys.executable, "-m", "chartgate", "sandbox"]


def test_it_serves_generated_patients_until_terminated():
    with subprocess.Popen([*COMMAND, "--http", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url, counts, first = (process.stdout.readline() for _ in range(3))
            connection = HTTPConnection(urlsplit(url.split()[-1]).netloc)
            connection.request("GET", "/fhir/Patient/patient-1")
            assert connection.getresponse().status == 200
            connection.close()
        finally:
            process.terminate()
    assert counts.startswith("Patients: 5.") and "patient-1" in first
    assert process.returncode == 0


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run([*COMMAND, "--http", port], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert f"{port}: Address already in use" in done.stderr


def test_a_kept_database_is_reopened_but_never_passed_off_as_other_data(tmp_path):
    data, kept = tmp_path / "a.json", tmp_path / "kept.db"
    data.write_text('{"resourceType":"Patient","id":"p"}')
    for paths in ([data], [data], []):
        database = open_or_load(paths, kept)
        assert database.counts() == {"Patient": 1}
        database.close()

    data.write_text('{"resourceType":"Patient","id":"other"}')
    with pytest.raises(SetupError, match="changed since"):
        open_or_load([data], kept)


def test_a_failed_load_leaves_no_database_and_a_foreign_file_is_left_alone(tmp_path):
    data = tmp_path / "a.ndjson"
    data.write_text('{"resourceType":"Patient","id":"p"}\n{')
    with pytest.raises(SetupError, match="line 2"):
        open_or_load([data], tmp_path / "kept.db")
    with pytest.raises(SetupError, match="sandbox database"):
        open_or_load([], data)
    assert list(tmp_path.iterdir()) == [data]
