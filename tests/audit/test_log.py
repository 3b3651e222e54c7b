import asyncio
import errno
import gc
import resource
import shutil
from contextlib import contextmanager

import pytest

from chartgate.audit import chain
from chartgate.audit.log import AuditLog
from chartgate.audit.verify import verified_entries, verify
from chartgate.errors import CallError, SetupError
from tests.audit.logs import SECRET, entry, requests_in, write_log


@contextmanager
def files_limited_to(size):
    """The kernel then writes short and fails, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def failing_sync(descriptor):
    raise OSError(errno.EIO, "Input/output error")


async def test_waiting_writes_share_a_sync_and_keep_their_order(tmp_path, monkeypatch):
    syncs = []
    monkeypatch.setattr(chain, "sync_data", syncs.append)
    async with AuditLog(tmp_path, SECRET) as log:
        await asyncio.gather(*(log.write(entry(i)) for i in range(100)))

        assert requests_in(tmp_path) == [str(i) for i in range(100)]
        assert len(syncs) == 2


async def test_a_cancelled_waiter_is_recorded_and_disturbs_nobody(tmp_path):
    async with AuditLog(tmp_path, SECRET) as log:
        _, cancelled, last = (log.write(entry(name)) for name in "abc")
        cancelled.cancel()
        await last

    assert requests_in(tmp_path) == ["a", "b", "c"]


async def test_closing_flushes_and_later_writes_are_refused(tmp_path):
    async with AuditLog(tmp_path, SECRET) as log:
        waiters = [log.write(entry(name)) for name in "abc"]

    assert requests_in(tmp_path) == ["a", "b", "c"]
    assert [waiter.result() for waiter in waiters] == [None] * 3
    with pytest.raises(CallError, match="audit_unavailable"):
        await log.write(entry())


async def test_a_short_write_is_taken_back_and_the_log_recovers(tmp_path):
    async with AuditLog(tmp_path, SECRET) as log:
        await log.write(entry("before"))
        with files_limited_to(1024 * 1024), pytest.raises(CallError, match="audit_unavailable"):
            await log.write(entry("refused", client="x" * 2_000_000))
        assert not log.healthy
        assert verify(tmp_path, SECRET).torn == []

        await log.write(entry("after"))
        assert log.healthy

    assert requests_in(tmp_path) == ["before", "after"]
    assert verify(tmp_path, SECRET).chains == 1


async def test_a_failed_sync_refuses_quietly_and_health_returns_without_a_call(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("chartgate.audit.log.RETRY_S", 0.01)
    async with AuditLog(tmp_path, SECRET) as log:
        with monkeypatch.context() as broken:
            broken.setattr(chain, "sync_data", failing_sync)
            log.write(entry("never awaited"))
            with pytest.raises(CallError, match="audit_unavailable"):
                await log.write(entry("refused"))
        async with asyncio.timeout(10):
            while not log.healthy:
                await asyncio.sleep(0.01)
    gc.collect()

    assert [each.tool for _, each in verified_entries(tmp_path, SECRET)] == ["audit_resumed"]
    assert "Input/output error" in caplog.text
    assert "never retrieved" not in caplog.text


async def test_nothing_is_acknowledged_into_a_deleted_file(tmp_path):
    folder = tmp_path / "audit"
    async with AuditLog(folder, SECRET) as log:
        await log.write(entry("before"))
        shutil.rmtree(folder)
        with pytest.raises(CallError, match="audit_unavailable"):
            await log.write(entry("refused"))
        await log.write(entry("after"))

    assert requests_in(folder) == ["after"]


def test_short_runs_continue_one_private_file(tmp_path):
    for i in range(5):
        files = write_log(tmp_path / "audit", [entry(i)])

    assert [path.stat().st_mode & 0o777 for path in files] == [0o600]
    assert requests_in(tmp_path / "audit") == list("01234")


def test_a_chain_runs_through_rotation_and_an_empty_newest_file(tmp_path):
    first, *_ = write_log(tmp_path, map(entry, range(3)), part_bytes=1)
    first.with_name(first.name.replace("-000001", "-000004")).touch()  # a crash just after rotating

    assert len(write_log(tmp_path, map(entry, range(3, 5)), part_bytes=1)) == 5
    assert requests_in(tmp_path) == list("01234")


@pytest.mark.parametrize(("lost", "kept"), [(1, "ab"), (2, "a"), (40, "a"), (300, "a")])
def test_a_torn_line_is_not_tampering_and_does_not_poison_the_chain(tmp_path, lost, kept):
    [path] = write_log(tmp_path, map(entry, "ab"))
    path.write_bytes(path.read_bytes()[:-lost])
    assert requests_in(tmp_path) == list(kept)
    assert verify(tmp_path, SECRET).torn == ([] if kept == "ab" else [path])

    assert write_log(tmp_path, [entry("c")]) == [path]
    assert requests_in(tmp_path) == [*kept, "c"]


def test_a_chain_with_a_bad_last_line_is_kept_as_evidence(tmp_path):
    [path] = write_log(tmp_path, [entry()])
    path.write_bytes(edited := path.read_bytes().replace(b"ana", b"eve"))

    assert len(write_log(tmp_path, [entry()])) == 2
    assert path.read_bytes() == edited


def test_another_secret_stops_start_up(tmp_path):
    write_log(tmp_path, [entry("a")])
    with pytest.raises(SetupError, match="different secret"):
        write_log(tmp_path, [entry("b")], secret=b"another secret altogether")
    write_log(tmp_path, [entry("c")])

    assert requests_in(tmp_path) == ["a", "c"]


def test_an_unusable_folder_stops_start_up(tmp_path):
    (tmp_path / "audit").touch()

    with pytest.raises(SetupError, match="Cannot write the audit log"):
        write_log(tmp_path / "audit", [])


def test_no_client_name_keeps_a_call_out_of_the_log(tmp_path):
    write_log(tmp_path, [entry(client='é\ud800\n","n":7}')])

    assert [each.client for _, each in verified_entries(tmp_path, SECRET)] == ['é?\n","n":7}']


def test_digests_depend_on_the_secret(tmp_path):
    ours, theirs = AuditLog(tmp_path, SECRET), AuditLog(tmp_path, b"another")

    assert ours.digest("Patient/1") == ours.digest(b"Patient/1") != theirs.digest("Patient/1")
