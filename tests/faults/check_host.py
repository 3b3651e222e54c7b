"""The audit disk fills, the gateway is killed, or clients vanish."""

import asyncio
import json
import resource
import subprocess
from contextlib import contextmanager, suppress

import aiohttp
import psutil
import pytest

from tests.faults.process import request
from tests.faults.rig import rigged
from tests.harness import eventually


@contextmanager
def small_disk(folder):
    """Yields whether it could be mounted, which takes root."""
    folder.mkdir()
    mounted = not subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True
    ).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


@contextmanager
def filled(folder):
    with suppress(OSError):
        (folder / "filler").write_bytes(bytes(5 * 1024**2))
    yield
    (folder / "filler").unlink()


@contextmanager
def no_larger_files(pid, folder):
    size = max(file.stat().st_size for file in folder.glob("audit/*.jsonl"))
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (size + 100, resource.RLIM_INFINITY))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


async def test_audit_disk_fills(settings, tmp_path):
    with small_disk(state := tmp_path / "disk") as mounted:
        async with rigged(settings(state_dir=str(state))) as rig, rig.load():
            for fault in [no_larger_files(rig.served.process.pid, state), *[filled(state)] * mounted]:
                with fault:
                    await rig.reaches("audit_unavailable")
                await rig.reaches("ok")
    assert all(
        json.loads(text).keys() == {"error", "coverage"} for text in rig.received if "audit_un" in text
    )


async def test_gateway_is_killed(settings):
    """Each new process goes on with the log that the last one left."""
    for replies in (20, 45):
        async with rigged(settings(opa_url="")) as rig:
            children = psutil.Process(rig.served.process.pid).children(recursive=True)
            with pytest.raises(ExceptionGroup) as lost:
                async with rig.load():
                    await eventually(lambda rig=rig, enough=replies: len(rig.received) >= enough)
                    rig.served.process.kill()
                    await asyncio.Future()
            assert all(isinstance(error, aiohttp.ClientError) for error in lost.value.exceptions)
            await eventually(lambda children=children: not any(map(is_alive, children)))
            assert children and await rig.served.process.wait() == -9
    assert len({entry["chain"] for entry in rig.served.audit()}) == 1


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


async def test_clients_vanish(settings, fhir):
    """Their requests to the server end, their places come free, and each is in the audit log."""
    waiting = set()

    async def never(_):
        waiting.add(task := asyncio.current_task())
        try:
            await asyncio.Future()
        finally:
            waiting.remove(task)

    fhir.script("Condition", never)
    async with rigged(settings(max_waiting_calls=40)) as rig, rig.load():
        for wire in rig.wires:
            for meta in ({}, {"progressToken": 1}):
                search = {"name": "fhir_search", "arguments": {"resource_type": "Condition"}, "_meta": meta}
                body = json.dumps(request("tools/call", wire.revision, **search))
                calls = [asyncio.create_task(wire.post(body)) for _ in range(10)]
                await eventually(lambda: len(waiting) == 10)
                for call in calls:
                    call.cancel()
                await eventually(lambda: not waiting)
        assert await rig.next_outcomes() == {"ok"}
        assert sum(entry.get("outcome") == "cancelled" for entry in rig.served.audit()) == 40
