"""`deepcrazyhouse-uci`: the loop over the GUI's commands.

The main thread reads the commands. It answers `uci`, `stop` and `ponderhit` at once, and queues the others for a worker
thread, which runs them in their order. So the engine keeps listening while it compiles or searches.
"""

import argparse
import contextlib
import dataclasses
import locale
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from crazyengine.errors import InputError
from crazyengine.model_paths import START_VARIANT, VARIANT_NAMES, model_content, model_file, without_alias
from crazyengine.player.options import ModelImporter, engine_options
from crazyengine.rules.ini.sections import names_in_scope, read_sections
from crazyengine.search.clock import SearchControl
from crazyengine.uci.go import GoCommand, parse_go

if TYPE_CHECKING:
    from crazyengine.uci.session import Session

# Each of these is a method of Session.
_SESSION_COMMANDS = ("setoption", "isready", "ucinewgame", "position", "bench")
_VARIANT_PATH = re.compile(r"name\s+VariantPath\s+value\s+(.+)", re.IGNORECASE)
_IGNORED_COMMANDS = ("", "debug", "register")


def _variant_in_metadata(content: bytes) -> str | None:
    import onnx

    entries = onnx.load_model_from_string(content).metadata_props
    return next((str(entry.value) for entry in entries if entry.key == "variant"), None)


def _default_variant(model: str, layout: str, import_model: ModelImporter | None) -> str:
    """Return the default of UCI_Variant. It must be the model's, since clients do not send a default value."""
    if not model:
        return START_VARIANT
    variant = None
    # Whatever is wrong with the model is reported later, when it is loaded.
    with contextlib.suppress(Exception):
        path = model_file(Path(model).expanduser())
        if path.suffix != ".params":
            variant = _variant_in_metadata(model_content(path))
        if not variant and import_model:
            variant = _variant_in_metadata(import_model(path, layout or None))
    return variant if variant and variant not in ("all", "xiangqi") else START_VARIANT


class _PendingSearch(NamedTuple):
    """A search that is running or is waiting for its turn."""

    go: GoCommand
    control: SearchControl


class UciLoop:
    def __init__(
        self, model: str, layout: str = "", import_model: ModelImporter | None = None, variant: str | None = None
    ) -> None:
        self._options = engine_options(model, layout, variant or _default_variant(model, layout, import_model))
        self._chosen_variant = variant
        self._import_model = import_model
        self._tasks: queue.Queue[Callable[[Session], None]] = queue.Queue()
        self._searches: list[_PendingSearch] = []
        self._perfts: list[SearchControl] = []
        self._output_lock = threading.Lock()
        self._last_search_ended = 0.0

    def send(self, *lines: str) -> None:
        # A line break in a file name or an error must not pass for another line of the protocol.
        text = "".join(" ".join(line.splitlines()) + "\n" for line in lines)
        with self._output_lock:
            try:
                sys.stdout.buffer.write(text.encode(errors="replace"))
                sys.stdout.buffer.flush()
            except OSError:
                # The GUI has gone.
                os._exit(1)

    # The main thread

    def serve(self, lines: Iterable[str], finishes_long_work: bool = False) -> None:
        """Handle commands until `quit` or the last line, and return once all of them are answered.

        A script that pipes its commands in waits for the answers, but a GUI that closes the pipe has gone. So work that
        would take long is cut short then, unless the engine `finishes_long_work`.
        """
        threading.Thread(target=self._work, daemon=True).start()
        for line in lines:
            words = line.strip("\ufeff \t\r\n").split(maxsplit=1)
            command = words[0] if words else ""
            arguments = words[1] if len(words) > 1 else ""
            if command == "quit":
                self._stop_searches()
                break
            self._handle(command, arguments)

        for search in self._searches.copy():
            # Nobody is left to end an infinite search or to send `ponderhit`.
            if search.control.held:
                search.control.stop()
            search.control.abandoned = not finishes_long_work
        for control in self._perfts:
            control.abandoned = not finishes_long_work
        self._tasks.join()

    def _offer_variants_of(self, file: Path) -> None:
        """Let the next answer to `uci` list them, as Fairy-Stockfish's does. The session reports a bad file."""
        option = self._options["uci_variant"]
        with contextlib.suppress(InputError):
            choices = dict.fromkeys([*option.choices, *names_in_scope(read_sections(file))])
            self._options["uci_variant"] = dataclasses.replace(option, choices=tuple(choices))

    def _handle(self, command: str, arguments: str) -> None:
        if command == "uci":
            name = f"id name DeepCrazyhouse {metadata.version('DeepCrazyhouse')}"
            options = [option.declaration() for option in self._options.values()]
            self.send(name, "id author the DeepCrazyhouse developers", *options, "uciok")
        elif command == "isready" and self._searches:
            self.send("readyok")
        elif command in _SESSION_COMMANDS:
            if command == "setoption" and (path := _VARIANT_PATH.fullmatch(arguments)):
                self._offer_variants_of(Path(path[1].strip('"')).expanduser())
            self._tasks.put(lambda session: getattr(session, command)(arguments))
        elif command == "go":
            self._queue_go(parse_go(arguments.split()))
        elif command == "stop":
            self._stop_searches()
            while self._perfts:
                self._perfts.pop().stop()
        elif command == "ponderhit":
            for search in self._searches.copy():
                if search.control.held and not search.go.infinite:
                    search.control.release()
        elif command not in _IGNORED_COMMANDS:
            self.send(f"info string Unknown command {command[:80]!r}.")

    def _queue_go(self, go: GoCommand) -> None:
        for warning in go.warnings:
            self.send(f"info string {warning}")
        control = SearchControl(held=go.ponder or go.infinite)
        if "perft" in go.numbers:
            self._perfts.append(control)
            self._tasks.put(lambda session: session.perft(go.numbers["perft"], control))
        else:
            self._searches.append(_PendingSearch(go, control))
            self._tasks.put(lambda session: self._search(session, go, control))

    def _stop_searches(self) -> None:
        # The list is copied because the worker thread removes each search that ends.
        for search in self._searches.copy():
            search.control.stop()

    # The worker thread

    def _work(self) -> None:
        try:
            from crazyengine.uci.session import Session

            session = Session(self._options, self.send, self._import_model, self._chosen_variant)
        except Exception as error:
            self.send(f"info string The engine cannot start: {error}")
            os._exit(1)
        with self._errors_as_info():
            session.start()
        while True:
            # Compiling waits for the options that are queued, since another model may need other kernels.
            if self._tasks.empty():
                with self._errors_as_info():
                    session.prepare_search()
            task = self._tasks.get()
            with self._errors_as_info():
                task(session)
            self._tasks.task_done()

    def _search(self, session: "Session", go: GoCommand, control: SearchControl) -> None:
        # The time that a search has waited for the one before it is not taken from its own.
        control.began = max(control.began, self._last_search_ended)
        # GUIs take the null move for a stalemate. They show any other word as the illegal move that ended the game.
        answer = "engine-error"
        with self._errors_as_info():
            answer = session.search(go, control)
        control.wait_while_held()
        self._last_search_ended = time.perf_counter()
        self._searches.pop(0)
        self.send(f"bestmove {answer}")

    @contextlib.contextmanager
    def _errors_as_info(self) -> Iterator[None]:
        """Send any error as `info string`, since a GUI is better served by a message than by a dead engine."""
        try:
            yield
        except InputError as error:
            self.send(f"info string {error}")
        except Exception as error:
            self.send(f"info string {type(error).__name__}: {error}")


def _take_standard_input() -> BinaryIO:
    """Move the GUI's pipe away from descriptor 0.

    On Windows, a library that looks at standard input as it loads, as NumPy's may, has to wait for any read in
    progress. The main thread is nearly always in such a read, so the worker would hang.
    """
    commands = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return commands


def decode_command(line: bytes) -> str:
    try:
        return os.fsdecode(line)
    except UnicodeDecodeError:
        # Only Windows gets here. Its older GUIs write a file's name in the system's code page.
        return line.decode(locale.getencoding(), errors="replace")


def _variant_argument(name: str) -> str:
    if without_alias(name) in VARIANT_NAMES:
        return without_alias(name)
    # This takes a second to import, which the usual variants must not wait for.
    from crazyengine.rules.lookup import find_variant

    try:
        return find_variant(name).name
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def main(import_model: ModelImporter | None = None) -> None:
    parser = argparse.ArgumentParser(
        "deepcrazyhouse-uci",
        description="A UCI engine that plays a DeepCrazyhouse model.",
        epilog="Example: deepcrazyhouse-uci --model run/model-int8.onnx",
    )
    parser.add_argument("--model", default="", metavar="FILE", help="default: the bundled network for the variant")
    parser.add_argument(
        "--variant",
        type=_variant_argument,
        metavar="[FILE:]NAME",
        help="to play until the GUI names one. Default: the model's, else chess, or crazyhouse with pockets or drops",
    )
    parser.add_argument("--layout", default="", help="of a model whose name and shapes leave it in doubt")
    parser.add_argument("command", nargs="*", help="run this one command, such as bench, and end")
    arguments = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        loop = UciLoop(arguments.model, arguments.layout, import_model, arguments.variant)
        if arguments.command:
            loop.serve([" ".join(arguments.command)], finishes_long_work=True)
        else:
            loop.serve(map(decode_command, _take_standard_input()))
    # Another thread may still be compiling, and it holds nothing that needs closing.
    os._exit(0)
