"""The benchmark runs, and refuses replies that would flatter a side. Nothing here is timed."""

import os
import subprocess
import sys

import aiohttp
import orjson
import pytest

from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.load import Search, drive
from chartgate_eval.bench.records import Records


def reply(*ids, is_error=False):
    text = orjson.dumps({"rows": [[id_] for id_ in ids]}).decode()
    return orjson.dumps({"jsonrpc": "2.0", "result": {"content": [{"text": text}], "isError": is_error}})


async def ask_for_two_records(*replies):
    remaining = iter(replies)

    async def ask():
        return next(remaining)

    return await drive(Search(ask, 2), 1, seconds=60, calls=len(replies))


def test_the_command_prints_a_table_and_ignores_the_users_settings():
    options = ["--only", "search", "--match", "stdio, 16 callers, page of 100, fhir", "--no-peer"]
    done = subprocess.run(
        [sys.executable, "-m", "chartgate_eval.bench", *options, "--seconds", "0.01", "--runs", "1"],
        env=os.environ | {"FHIR_DATA": "", "CHARTGATE_ACCESS": "clinician"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "generated Observations" in done.stdout
    assert "| stdio, 16 callers, page of 100, fhir | Chartgate, 2026-07-28 |" in done.stdout
    assert "| Chartgate, 2025-06-18 |" in done.stdout


async def test_both_sides_and_the_floor_get_the_same_bytes(tmp_path):
    bench = Bench(tmp_path, Records(None), match="", seconds=1, runs=1, scale=1, with_peer=False)
    async with (
        servers.replay(bench, bench.records.page(20)) as url,
        servers.floor(bench, url, "Observation?_count=20") as floor,
        aiohttp.ClientSession() as session,
        # The gateway asks for one record more than its page.
        session.get(f"{url}/Observation?patient=p&_count=21") as ours,
    ):
        page = await floor.call("search", {})

        assert await ours.read() == page
        assert len(orjson.loads(page)["entry"]) == 20


async def test_whole_pages_are_counted():
    assert (await ask_for_two_records(*[reply("id-1", "id-2")] * 3)).calls == 3


@pytest.mark.parametrize(
    "replies",
    [
        [reply("id-1")],
        [reply("id-1", "id-1")],
        [reply("id-1", "id-2"), reply("id-1")],
        [reply(is_error=True)],
        [reply("id-1", "id-2"), reply(is_error=True)],
    ],
)
async def test_a_short_page_or_an_error_ends_the_measurement(replies):
    with pytest.raises(BenchFailure):
        await ask_for_two_records(*replies)
