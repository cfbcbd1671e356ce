"""Starting outside UCI engines through `chess.engine`, and killing those that hang."""

import asyncio
import concurrent.futures
import contextlib
import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import chess.engine

from crazyengine.errors import InputError
from crazyengine.player.networks import CannotPlayError
from crazyengine.rules.ini.sections import section_text
from crazyengine.rules.lookup import file_of, playable_variants
from crazyengine.rules.variants import Variant

ENGINE_PREFIX = "uci:"  # A player whose name starts like this is the command of an engine, not a model file.

_OUR_ENGINE = "DeepCrazyhouse"  # Its name begins like this.
_START_TIMEOUT_SECONDS = 120
_COMPILE_TIMEOUT_SECONDS = 600
_MIN_SEARCH_TIMEOUT_SECONDS = 60
_SLOWEST_NODES_PER_SECOND = 1000
_DEBIAN_ENGINE_FOLDER = "/usr/games"  # It is often missing from the PATH.

# Fairy-Stockfish names a reply even when its move has ended the game. Nobody ponders here, so that needs no traceback.
chess.engine.LOGGER.addFilter(lambda record: "invalid ponder move" not in str(record.msg))


def split_command(command: str, platform: str) -> list[str]:
    """Split a command as a shell does. On Windows, a backslash and an apostrophe are ordinary parts of a path."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if platform == "win32":
        lexer.escape = ""
        lexer.quotes = '"'
    return list(lexer)


def engine_command(name: str) -> list[str]:
    """The program and the arguments of `uci:COMMAND`. Raises ValueError if there is no such program."""
    command = name.removeprefix(ENGINE_PREFIX)
    # The path of a program needs no quotes around its spaces. Unlike Path.is_file, isfile accepts any text.
    words = [command] if os.path.isfile(command) else split_command(command, sys.platform)  # noqa: PTH113
    search_path = os.pathsep.join([*os.get_exec_path(), _DEBIAN_ENGINE_FOLDER])
    program = shutil.which(words[0], path=search_path) if words else None
    if not program:
        raise ValueError("no such program")
    return [program, *words[1:]]


def _supported_variants(engine: chess.engine.SimpleEngine) -> list[str]:
    option = engine.options.get("UCI_Variant")
    if option is None:
        return ["chess"]
    return option.var or []


def _pass_on_rules(engine: chess.engine.SimpleEngine, variant: Variant, options: Mapping[str, str]) -> None:
    """Give an engine the file that defines a variant, and ask it again which variants it plays."""
    is_built_in = variant.name == variant.short_name
    if "VariantPath" not in engine.options or is_built_in:
        return
    with tempfile.TemporaryDirectory() as folder:
        file = next((path for key, path in options.items() if key.lower() == "variantpath"), file_of(variant))
        if not file:
            file = Path(folder, "variants.ini")
            file.write_text(section_text(variant.short_name, variant.rules), encoding="utf-8")
        engine.configure({"VariantPath": str(file)})
        engine.ping()
        engine.protocol.initialized = False
        asyncio.run_coroutine_threadsafe(engine.protocol.initialize(), engine.protocol.loop).result(engine.timeout)


def start_engine(
    name: str,
    options: Mapping[str, str],
    variant: str,
    chess960: bool = False,
    protocol: type[chess.engine.UciProtocol] = chess.engine.UciProtocol,
) -> chess.engine.SimpleEngine:
    """Start an engine and set its UCI options. Raises InputError if it does not start or cannot play these games.

    `protocol` may be a subclass of the UCI client of python-chess, for a caller that needs to change how it talks.
    """
    needed_variants = playable_variants(variant)
    with contextlib.ExitStack() as on_failure:
        try:
            # A process group of its own keeps our Ctrl-C from the engine, whose death would look like a crash.
            engine = chess.engine.SimpleEngine.popen(
                protocol, engine_command(name), timeout=_START_TIMEOUT_SECONDS, setpgrp=True
            )
            on_failure.callback(engine.close)
            _pass_on_rules(engine, needed_variants[0], options)
            engine.configure(options)
            engine.ping()
        except (chess.engine.EngineError, OSError, ValueError) as error:
            cause = str(error) or "no answer"
            raise InputError(f"{name} does not start: {cause}.") from error
        for needed in needed_variants:
            if needed.short_name not in _supported_variants(engine):
                raise CannotPlayError(f"{name} does not play {needed.short_name}.")
        if chess960 and "UCI_Chess960" not in engine.options:
            raise CannotPlayError(f"{name} does not play Chess960: it has no option UCI_Chess960.")
        if engine.id.get("name", "").startswith(_OUR_ENGINE):
            _wait_for_full_search(engine, needed_variants[0].board_class(), name)
        on_failure.pop_all()
    return engine


def _wait_for_full_search(engine: chess.engine.SimpleEngine, board: chess.Board, name: str) -> None:
    """Wait until our own engine is compiled, as it plays weak moves before. A search by nodes does that waiting."""
    try:
        with kill_after(_COMPILE_TIMEOUT_SECONDS, engine.close):
            engine.play(board, chess.engine.Limit(nodes=1), game=object())
    except (chess.engine.EngineError, TimeoutError) as error:
        raise InputError(f"{name} cannot play: {str(error) or 'no answer'}.") from error


def search_timeout(nodes: int) -> float:
    """The seconds after which an engine that was asked to search `nodes` nodes counts as hanging."""
    return _MIN_SEARCH_TIMEOUT_SECONDS + nodes / _SLOWEST_NODES_PER_SECOND


@contextlib.contextmanager
def kill_after(seconds: float, kill: Callable[[], None]) -> Iterator[None]:
    """Call `kill` if the block takes longer than `seconds`, since `chess.engine` would wait for a move for ever.

    The block raises TimeoutError if the engine was killed for that reason, and EngineTerminatedError if it died sooner.
    """
    deadline = time.monotonic() + seconds
    timer = threading.Timer(seconds, kill)
    timer.start()
    try:
        yield
    except (chess.engine.EngineTerminatedError, concurrent.futures.CancelledError) as error:
        if time.monotonic() >= deadline:
            raise TimeoutError from error
        raise chess.engine.EngineTerminatedError from error
    finally:
        timer.cancel()
