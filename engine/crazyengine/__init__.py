"""The playing side of DeepCrazyhouse: rules, encoding, search and the engine. It needs no training framework."""

import os
from typing import TYPE_CHECKING

from crazyengine.errors import InputError

if TYPE_CHECKING:
    from crazyengine.player.engine import Engine
    from crazyengine.rules.lookup import find_variant

__all__ = ["Engine", "InputError", "find_variant"]

# ONNX Runtime makes a device ID and starts reporting to Microsoft as soon as it is imported, unless this is set. Every
# module of both packages is imported after this line, and child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    """Import the engine on its first use. That takes a second, which `uciok` and `--help` must not wait for."""
    if name == "find_variant":
        from crazyengine.rules.lookup import find_variant

        return find_variant
    if name != "Engine":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from crazyengine.player.engine import Engine

    return Engine
