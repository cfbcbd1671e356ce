"""Starting outside UCI engines, and ending those that hang."""

import concurrent.futures
import contextlib
import os
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping

import chess.engine

from crazyengine.errors import InputError
from crazyengine.rules.variants import playable_variants

ENGINE_PREFIX = "uci:"
_START_SECONDS = 120  # our own engine may have to compile first
_HANG_SECONDS = 60


def engine_command(name: str) -> list[str]:
    text = name.removeprefix(ENGINE_PREFIX)
    words = [text] if os.path.isfile(text) else shlex.split(text)  # noqa: PTH113 (it never raises)
    # Debian installs engines in a folder that is often not on the PATH.
    program = words and shutil.which(words[0], path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))
    if not program:
        raise ValueError("no such program")
    return [program, *words[1:]]


def start_engine(
    name: str,
    options: Mapping[str, str],
    variant: str,
    chess960: bool = False,
    protocol: type[chess.engine.UciProtocol] = chess.engine.UciProtocol,
) -> chess.engine.SimpleEngine:
    variants = playable_variants(variant)
    with contextlib.ExitStack() as cleanup:
        try:
            # In a group of its own, it is not hit by our Ctrl-C, which would look like a crash.
            engine = chess.engine.SimpleEngine.popen(
                protocol, engine_command(name), timeout=_START_SECONDS, setpgrp=True
            )
            cleanup.callback(engine.close)
            engine.configure(options)
            engine.ping()
        except (chess.engine.EngineError, OSError, ValueError) as error:
            raise InputError(f"{name} does not start: {str(error) or 'no answer'}.") from error
        option = engine.options.get("UCI_Variant")
        for wanted in variants:
            if wanted.name not in (option.var or [] if option else ["chess"]):
                raise InputError(f"{name} does not play {wanted.name}.")
        if chess960 and "UCI_Chess960" not in engine.options:
            raise InputError(f"{name} does not play Chess960: it has no option UCI_Chess960.")
        cleanup.pop_all()
    return engine


def search_timeout(nodes: int) -> float:
    """The seconds after which a search of so many nodes counts as hanging."""
    return _HANG_SECONDS + nodes / 1000


@contextlib.contextmanager
def kill_after(seconds: float, end: Callable[[], None]) -> Iterator[None]:
    """Nothing else limits the wait for a move, so a hanging engine is killed by `end`."""
    timer, deadline = threading.Timer(seconds, end), time.monotonic() + seconds
    timer.start()
    try:
        yield
    except (chess.engine.EngineTerminatedError, concurrent.futures.CancelledError) as error:
        raise TimeoutError if time.monotonic() >= deadline else chess.engine.EngineTerminatedError from error
    finally:
        timer.cancel()
