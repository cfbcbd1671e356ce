"""`deepcrazyhouse-uci`: one thread reads commands and answers the urgent ones, another works through the rest."""

import argparse
import contextlib
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from crazyengine.errors import InputError
from crazyengine.model_paths import BUNDLED_VARIANT, model_file
from crazyengine.search.clock import SearchControl
from crazyengine.uci.go import Go, parse_go
from crazyengine.uci.options import VARIANT_NAMES, Translator, engine_options

if TYPE_CHECKING:
    from crazyengine.uci.session import Session

_IN_TURN = ("setoption", "isready", "ucinewgame", "position", "bench")
_COMMANDS = (*_IN_TURN, "uci", "go", "stop", "ponderhit", "quit", "debug", "register")


def _variant_of(model: str, layout: str, translate: Translator | None) -> str:
    """The default of UCI_Variant must be the model's: clients do not send a value that equals the default."""
    if not model:
        return BUNDLED_VARIANT
    with contextlib.suppress(Exception):  # loading the model reports what is wrong with it
        path = model_file(Path(model).expanduser())
        import onnx

        def stated(content: bytes) -> str | None:
            entries = onnx.load_model_from_string(content).metadata_props
            return next((str(entry.value) for entry in entries if entry.key == "variant"), None)

        variant = None if path.suffix == ".params" else stated(path.read_bytes())
        variant = variant or (translate and stated(translate(path, layout or None)))
        return VARIANT_NAMES[VARIANT_NAMES.index(variant)]
    return "chess"


class Engine:
    def __init__(self, model: str, layout: str = "", translate: Translator | None = None) -> None:
        self._options, self._translate = engine_options(model, layout, _variant_of(model, layout, translate)), translate
        self._tasks: queue.Queue[Callable[[Session], None]] = queue.Queue()
        self._searches: list[tuple[Go, SearchControl]] = []  # running or waiting their turn
        self._output = threading.Lock()
        self._perfts: list[SearchControl] = []  # `stop` ends them, but `quit` waits
        self._idle_since = 0.0

    def send(self, *lines: str) -> None:
        text = "".join(f"{' '.join(line.splitlines())}\n" for line in lines)
        with self._output:
            try:
                sys.stdout.buffer.write(text.encode(errors="replace"))
                sys.stdout.buffer.flush()
            except OSError:  # nobody listens any more
                os._exit(1)

    @contextlib.contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.send(f"info string {error}")
        except Exception as error:  # a GUI is better served by a message than by a dead engine
            self.send(f"info string {type(error).__name__}: {error}")

    def _work(self) -> None:
        try:
            from crazyengine.uci.session import Session

            session = Session(self._options, self.send, self._translate)
        except Exception as error:
            self.send(f"info string The engine cannot start: {error}")
            os._exit(1)
        with self._surviving():
            session.start()
        while True:
            task = self._tasks.get()
            with self._surviving():
                task(session)
            self._tasks.task_done()

    def _search(self, session: "Session", go: Go, signals: SearchControl) -> None:
        signals.began = max(signals.began, self._idle_since)  # time spent on an earlier search is not this one's
        answer = "0000"
        with self._surviving():
            answer = session.search(go, signals)
        signals.wait_while_held()
        self._idle_since = time.perf_counter()
        self._searches.pop(0)
        self.send(f"bestmove {answer}")

    def _go(self, arguments: str) -> None:
        go = parse_go(arguments.split())
        self.send(*(f"info string {complaint}" for complaint in go.complaints))
        signals = SearchControl(held=go.ponder or go.endless)
        if "perft" in go.numbers:
            self._perfts.append(signals)
            self._tasks.put(lambda session: session.perft(go.numbers["perft"], signals))
        else:
            self._searches.append((go, signals))
            self._tasks.put(lambda session: self._search(session, go, signals))

    def _handle(self, command: str, arguments: str) -> None:
        if command == "uci":
            name = f"id name DeepCrazyhouse {metadata.version('DeepCrazyhouse')}"
            options = [option.declaration() for option in self._options.values()]
            self.send(name, "id author the DeepCrazyhouse developers", *options, "uciok")
        elif command == "isready" and self._searches:
            self.send("readyok")
        elif command in _IN_TURN:
            self._tasks.put(lambda session: getattr(session, command)(arguments))
        elif command == "go":
            self._go(arguments)
        elif command == "stop":
            while self._perfts:
                self._perfts.pop().stop()
        for go, signals in list(self._searches):
            if command in ("stop", "quit"):
                signals.stop()
            elif command == "ponderhit" and signals.held and not go.endless:
                signals.release()

    def serve(self, lines: Iterable[str], finishes_long_work: bool = False) -> None:
        """Returns after `quit` or the last line, once the commands before it are answered.

        A script that pipes its commands in waits for the answers, but a GUI that closes the pipe has gone. So work that
        would take long is cut short, unless the engine `finishes_long_work`.
        """
        threading.Thread(target=self._work, daemon=True).start()
        for line in lines:
            command, arguments = [*line.strip("\ufeff \t\r\n").split(None, 1), "", ""][:2]
            if command and command not in _COMMANDS:
                self.send(f"info string Unknown command {command[:80]!r}.")
            self._handle(command, arguments)
            if command == "quit":
                break
        for _, signals in list(self._searches):
            if signals.held:  # nobody is left to end it
                signals.stop()
        for signals in [*self._perfts, *(signals for _, signals in list(self._searches))]:
            signals.abandoned = not finishes_long_work
        self._tasks.join()


def main(translate: Translator | None = None) -> None:
    parser = argparse.ArgumentParser(
        "deepcrazyhouse-uci",
        description="A UCI engine that plays a DeepCrazyhouse model.",
        epilog="Example: deepcrazyhouse-uci --model run/model-int8.onnx",
    )
    parser.add_argument("--model", default="", metavar="FILE", help="default: the bundled crazyhouse network")
    parser.add_argument("--layout", default="", help="of a model whose name and shapes leave it in doubt")
    parser.add_argument("command", nargs="*", help="run this one command, such as bench, and end")
    args = parser.parse_args()
    lines = [" ".join(args.command)] if args.command else map(os.fsdecode, sys.stdin.buffer)
    with contextlib.suppress(KeyboardInterrupt):
        Engine(args.model, args.layout, translate).serve(lines, finishes_long_work=bool(args.command))
    os._exit(0)  # the worker may still be compiling, and holds nothing that needs closing
