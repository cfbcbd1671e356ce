"""A search that runs on another thread, with the methods of python-chess's SimpleAnalysisResult."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Self

import chess.engine

from crazyengine.player.reports import MoveInfo
from crazyengine.search.clock import SearchControl

Reporter = Callable[[list[MoveInfo]], None]


class Analysis:
    """A running search. Iterating gives each report as it comes, and leaving a `with` block stops the search."""

    def __init__(self, search: Callable[[Reporter], list[MoveInfo]], control: SearchControl) -> None:
        self.multipv: list[MoveInfo] = [MoveInfo()]  # The newest report on each line.
        self._control = control
        self._reports: queue.SimpleQueue[MoveInfo | None] = queue.SimpleQueue()  # None marks the end.
        self._result: Future[list[MoveInfo]] = Future()
        self._has_ended = False
        self._thread = threading.Thread(target=self._run, args=(search,), daemon=True)
        self._thread.start()

    @property
    def info(self) -> MoveInfo:
        return self.multipv[0]

    def stop(self) -> None:
        """Stop the search, and wait until it has ended."""
        self._control.stop()
        self._thread.join()

    def wait(self) -> chess.engine.BestMove:
        """Wait for the end of the search. Raises what the search has raised."""
        best = played(self._result.result()[0])
        return chess.engine.BestMove(best.move, best.ponder)

    def next(self) -> MoveInfo | None:
        """Wait for the next report. Returns None after the last."""
        report = None if self._has_ended else self._reports.get()
        if report is None:
            self._has_ended = True
            self._result.result()
        return report

    def get(self) -> MoveInfo:
        report = self.next()
        if report is None:
            raise chess.engine.AnalysisComplete
        return report

    def would_block(self) -> bool:
        return not self._has_ended and self._reports.empty()

    def empty(self) -> bool:
        """Whether every report so far has been taken."""
        end_marks = 1 if self._result.done() else 0
        return self._has_ended or self._reports.qsize() <= end_marks

    def __iter__(self) -> Iterator[MoveInfo]:
        return iter(self.next, None)

    def __next__(self) -> MoveInfo:
        return next(iter(self))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self, search: Callable[[Reporter], list[MoveInfo]]) -> None:
        try:
            self._result.set_result(search(self._report))
        except Exception as error:
            self._result.set_exception(error)
        self._reports.put(None)

    def _report(self, infos: list[MoveInfo]) -> None:
        self.multipv = infos
        for info in infos:
            self._reports.put(info)


def played(info: MoveInfo) -> chess.engine.PlayResult:
    """A line's first move and the expected reply. A game that is over has neither."""
    moves = iter(info.get("pv", ()))
    return chess.engine.PlayResult(move=next(moves, None), ponder=next(moves, None), info=info)
