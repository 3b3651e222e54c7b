"""The state that the settings ask for."""

from contextlib import AbstractAsyncContextManager, nullcontext

from chartgate.settings import Settings
from chartgate.store.interface import State
from chartgate.store.memory import MemoryState


def open_state(settings: Settings, secret: bytes) -> AbstractAsyncContextManager[State]:
    if not settings.valkey_url:
        return nullcontext(MemoryState())
    # Imported here, so that a gateway without Valkey starts no slower for it.
    from chartgate.store.valkey import ValkeyState

    return ValkeyState(settings.valkey_url, secret, settings.ca_bundle)
