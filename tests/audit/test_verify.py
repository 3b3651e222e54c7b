import shutil
from pathlib import Path

import pytest

from chartgate.audit.checkpoint import read_checkpoint
from chartgate.audit.lines import Keys
from chartgate.audit.verify import verified_entries, verify
from chartgate.errors import SetupError
from tests.audit.logs import SECRET, entry, requests_in, write_log

# Never regenerate it: it stands for the logs that users already have.
FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda a, b, c: [a, b.replace(b"ana", b"eve"), c], "line 2: .*edited"),
        (lambda a, b, c: [a, b, c.replace(b"ana", b"eve").strip()], "line 3: .*edited"),
        (lambda a, b, c: [a, b[:50] + b"\n", c], "line 2: .*not an audit record"),
        (lambda a, b, c: [b, c], "line 1: .*deleted"),
        (lambda a, b, c: [a, c], "line 2: .*deleted"),
        (lambda a, b, c: [a, c, b], "line 2: .*reordered"),
        (lambda a, b, c: [a, b, b, c], "line 3: .*repeated"),
        (lambda a, b, c: [a, b, c, b'{"v":2}\n'], "line 4: unknown format version 2"),
    ],
)
def test_the_first_bad_line_is_named(tmp_path, change, complaint):
    [path] = write_log(tmp_path, map(entry, "abc"))
    assert verify(tmp_path, SECRET).records == 3
    path.write_bytes(b"".join(change(*path.read_bytes().splitlines(keepends=True))))

    with pytest.raises(SetupError, match=f"{path.name}, {complaint}"):
        verify(tmp_path, SECRET)


def test_a_change_to_any_byte_is_found(tmp_path):
    [path] = write_log(tmp_path, map(entry, "ab"))
    original = path.read_bytes()
    for i in range(len(original) - 1):
        path.write_bytes(original[:i] + bytes([original[i] ^ (1 << i % 8)]) + original[i + 1 :])
        with pytest.raises(SetupError, match=r"line [12]"):
            verify(tmp_path, SECRET)


def test_the_wrong_key_is_told_from_an_edit(tmp_path):
    write_log(tmp_path, [entry()])

    with pytest.raises(SetupError, match="line 1: wrong key"):
        verify(tmp_path, b"another secret altogether")


@pytest.mark.parametrize("index", [0, 1])
def test_a_deleted_file_is_named(tmp_path, index):
    files = write_log(tmp_path, map(entry, "abc"), part_bytes=1)
    files[index].unlink()

    with pytest.raises(SetupError, match=f"{files[index].name} is missing"):
        verify(tmp_path, SECRET)


@pytest.mark.parametrize(
    ("name", "complaint"), [("copy.jsonl", "not named like"), ("000000000000-000001.jsonl", "moved here")]
)
def test_a_renamed_file_is_not_passed_over(tmp_path, name, complaint):
    [path] = write_log(tmp_path, [entry()])
    path.rename(tmp_path / name)

    with pytest.raises(SetupError, match=complaint):
        verify(tmp_path, SECRET)


def test_a_log_copied_through_windows_verifies_and_continues(tmp_path):
    [path] = write_log(tmp_path, map(entry, "ab"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))

    assert write_log(tmp_path, [entry("c")]) == [path]
    assert requests_in(tmp_path) == ["a", "b", "c"]


def test_progress_is_told_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr("chartgate.audit.verify.PROGRESS_LINES", 1)
    size = write_log(tmp_path, map(entry, "ab"))[0].stat().st_size
    told = []
    verify(tmp_path, SECRET, progress=lambda *numbers: told.append(numbers))

    assert [total for _, total in told] == [size, size]
    assert 0 < told[0][0] < told[1][0] == size


def test_a_log_of_format_1_verifies_and_continues(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "audit")
    write_log(folder, [entry()])
    summary = verify(folder, SECRET, checkpoint=read_checkpoint(FORMAT_1 / "checkpoint.json", SECRET))
    _, first = next(verified_entries(folder, SECRET))

    assert (summary.records, summary.chains) == (4, 1)
    assert first.patient == Keys(SECRET).digest("Patient/p1")
