"""What memory and Valkey both promise."""

import asyncio
import random
import time

import pytest

from chartgate.store.interface import ENTRY_OVERHEAD
from chartgate.store.memory import MemoryState
from chartgate.store.valkey import ValkeyState
from tests.harness import eventually
from tests.store.servers import ValkeyServer

VALUE = bytes(1000 - ENTRY_OVERHEAD)  # Ten fill the store.


@pytest.fixture(params=["memory", "valkey"])
async def state(request, tmp_path):
    if request.param == "memory":
        yield MemoryState()
    else:
        async with ValkeyServer(tmp_path) as server, ValkeyState(server.url, b"s" * 16) as shared:
            yield shared


@pytest.fixture
def store(state):
    return state.store("test", 10_000)


async def fill(store, owner, count, life_s=60):
    for number in range(count):
        await store.put(owner, str(number), VALUE, life_s)


async def left(store, owner, count):
    return [number for number in range(count) if await store.get(owner, str(number)) is not None]


async def test_a_value_is_found_only_by_its_store_owner_and_key(state, store):
    for value in (b"", bytes(range(256))):
        await store.put("a/p", "k\ud800é", value, 60)
        assert await store.get("a/p", "k\ud800é") == value
    await store.put("a/p", "k", b"v", 60)
    assert await state.store("test", 10_000).get("a/p", "k") == b"v"
    assert await state.store("other", 10_000).get("a/p", "k") is None
    for place in [("a/q", "k"), ("b/p", "k"), ("a/", "pk"), ("a/p", "K")]:
        assert await store.get(*place) is None


async def test_one_of_many_takes_and_one_of_many_puts(store):
    puts = await asyncio.gather(*(store.put_if_absent("a", "k", b"%d" % n, 60) for n in range(40)))
    takes = await asyncio.gather(*(store.take("a", "k") for _ in range(40)))
    assert puts.count(True) == 1
    assert [value for value in takes if value] == [b"%d" % puts.index(True)]
    assert await store.put_if_absent("a", "k", b"again", 60)


async def test_what_has_expired_is_gone_and_makes_room(store):
    await fill(store, "a", 7)
    await fill(store, "b", 3, life_s=0.01)
    # Memory frees room by the whole second.
    next_second = int(time.monotonic() + 0.02) + 1
    await eventually(lambda: time.monotonic() > next_second)
    assert await left(store, "b", 3) == []
    await fill(store, "c", 3)
    assert len(await left(store, "a", 7) + await left(store, "c", 3)) == 10


async def test_the_oldest_go_and_putting_again_renews(store):
    await fill(store, "a", 10)
    for key in ("0", "0", "10", "11"):
        await store.put("a", key, VALUE, 60)
    assert await left(store, "a", 12) == [0, *range(3, 12)]


async def test_a_flood_under_many_patients_evicts_only_its_own(store):
    await fill(store, "modest/p", 4)
    for patient in range(50):
        await fill(store, f"clinician/{patient}", 1)
    assert await left(store, "modest/p", 4) == [0, 1, 2, 3]
    assert [patient for patient in range(50) if await left(store, f"clinician/{patient}", 1)] == [
        *range(44, 50)
    ]


async def test_a_newcomer_gets_room_from_whoever_holds_the_most(store):
    await fill(store, "small", 2)
    await fill(store, "large", 8)
    await fill(store, "new", 30)
    assert [len(await left(store, owner, 30)) for owner in ("small", "large", "new")] == [2, 4, 4]


async def test_a_value_past_the_cap_costs_others_nothing(store):
    await fill(store, "a", 9)
    await store.put("b", "k", bytes(20_000), 60)
    assert await store.get("b", "k") is None
    assert len(await left(store, "a", 9)) == 9


async def test_the_cap_holds_and_no_room_leaks(store):
    chance, places = random.Random(8), [(f"{o}/p", k) for o in "abcd" for k in "vwxyz"]
    for step in range(300):
        if chance.random() < 0.2:
            await store.take(*chance.choice(places))
        else:
            await store.put(*chance.choice(places), bytes(chance.randrange(2000)), 60)
        if step % 30 == 0:
            values = [await store.get(*place) for place in places]
            assert sum(len(value) + ENTRY_OVERHEAD for value in values if value is not None) <= 10_000
    for place in places:
        await store.take(*place)
    await fill(store, "a", 11)
    assert await left(store, "a", 11) == [*range(1, 11)]


@pytest.mark.parametrize("per_minute", [1, 7])
async def test_racing_calls_get_exactly_the_allowance(state, per_minute):
    waits = await asyncio.gather(*(state.charge("a", per_minute) for _ in range(30)))
    assert waits.count(0) == per_minute
    assert max(waits) <= 60 / per_minute + 0.01
    assert await state.charge("b", per_minute) == 0


async def test_the_wait_that_a_caller_is_told_is_enough(state):
    while not (wait := await state.charge("a", 300)):
        pass
    await asyncio.sleep(wait + 0.005)
    assert await state.charge("a", 300) == 0
