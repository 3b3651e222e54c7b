"""A read-only MCP gateway to a patient's FHIR R4 chart."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chartgate.gateway import Gateway
    from chartgate.settings import Settings

__all__ = ["Gateway", "Settings"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `chartgate --help` is quick.
    if name in __all__:
        return getattr(import_module(f"chartgate.{name.lower()}"), name)
    raise AttributeError(name)
