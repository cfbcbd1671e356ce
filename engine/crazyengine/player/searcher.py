"""One search after another in one tree, from a board to the move to play."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.interfaces import Evaluator
from crazyengine.jit import interpret
from crazyengine.player.compilation import Compilation
from crazyengine.player.depth import simulations_of_depth
from crazyengine.player.history import History
from crazyengine.player.memory import allocate_forest
from crazyengine.player.reports import MoveInfo, SearchReporter
from crazyengine.player.styles import Style, draw_line
from crazyengine.rules.boards import move_from_chess
from crazyengine.search.clock import SearchControl, SearchLimits, think
from crazyengine.search.forest import Forest
from crazyengine.tunables import SearchSettings

# Interpreted kernels take the compiler's time, so their search is kept short.
_INTERPRETED_SIMULATIONS = 8
_MAX_SECONDS_FOR_A_GUESS = 3.0
_SHARE_OF_CLOCK_FOR_COMPILING = 0.55  # One minute on the clock can afford the usual half.


class TreeSetup(NamedTuple):
    """All that goes into making a tree. The tree is kept for as long as this stays the same."""

    network: Evaluator
    settings: SearchSettings
    megabytes: int
    leaves: int
    threads: int


@dataclass(frozen=True, kw_only=True)
class SearchRequest:
    board: chess.Board  # It has a legal move.
    limits: SearchLimits
    control: SearchControl
    root_moves: Sequence[chess.Move]  # Legal moves. Without any, all are searched.
    multipv: int
    style: Style
    overhead: float
    on_report: Callable[[list[MoveInfo]], None]  # It is called from time to time, and last with the result.


def _with_at_most(limits: SearchLimits, nodes: int) -> SearchLimits:
    return dataclasses.replace(limits, nodes=nodes if limits.nodes is None else min(limits.nodes, nodes))


def _after_waiting(request: SearchRequest) -> SearchRequest:
    """Return a request on a clock with the time that is left, and start its time for the move anew."""
    limits = request.limits
    if limits.clock is None or limits.move_time is not None or request.control.held:
        return request
    now = time.perf_counter()
    clock = limits.clock - (now - request.control.began)
    request.control.began = now
    return dataclasses.replace(request, limits=dataclasses.replace(limits, clock=clock))


class Searcher:
    """`notify` gets a sentence on whatever a user should know. Unless it `guesses`, a search waits for the compiler."""

    def __init__(self, notify: Callable[[str], None], guesses: bool) -> None:
        self._guesses = guesses
        self._style = Style()  # That of the latest search.
        self.compilation = Compilation(notify)
        self.rng = np.random.default_rng()
        self._notify = notify
        self._history = History()
        self._reporter: SearchReporter | None = None  # That of the latest search.
        self._setup: TreeSetup | None = None
        self._forest: Forest | None = None
        self._interpreted_forest: Forest | None = None

    def clear(self) -> None:
        for forest in (self._forest, self._interpreted_forest):
            if forest:
                forest.clear()

    def free_memory(self) -> None:
        self._reporter = None
        self._forest = None
        self._interpreted_forest = None

    def search(self, setup: TreeSetup, request: SearchRequest) -> list[MoveInfo]:
        """The lines to show. The first begins with the move to play."""
        self._history.follow(request.board)
        if setup != self._setup:
            self._setup = setup
            self.free_memory()
        # A weak level must not profit from the tree of an analysis.
        if request.style.nodes and request.style != self._style:
            self.clear()
        self._style = request.style
        if request.limits.depth is not None:
            nodes = simulations_of_depth(request.limits.depth, setup.network)
            request = dataclasses.replace(request, limits=_with_at_most(request.limits, nodes))

        self.compilation.begin(setup.network)
        if not self.compilation.is_done and not self._guesses:
            self.compilation.wait(request.control)
            request.control.began = time.perf_counter()
        if not self.compilation.is_done and (seconds := self._affordable_wait(request)):
            self.compilation.wait(request.control, seconds)
            request = _after_waiting(request)
        if not self.compilation.is_done:
            guess = self._search_while_compiling(setup, request)
            if guess:
                return guess
            request = _after_waiting(request)
        return self._search_in(self._full_forest(setup), request, request.limits)

    def visited_moves(self) -> list[MoveInfo]:
        assert self._reporter
        return self._reporter.visited_moves()

    def _full_forest(self, setup: TreeSetup) -> Forest:
        if self._forest is None:
            network, settings, wanted, leaves, threads = setup
            self._forest, megabytes = allocate_forest(network, wanted, leaves, settings, threads)
            if megabytes < wanted:
                self._notify(f"This machine has no room for a Hash of {wanted} MiB. Using {megabytes} MiB.")
        return self._forest

    def _search_in(self, forest: Forest, request: SearchRequest, limits: SearchLimits) -> list[MoveInfo]:
        board = request.board
        if request.style.nodes:
            limits = _with_at_most(limits, request.style.nodes)
        root_moves = [move_from_chess(move, board) for move in request.root_moves]
        forest.set_game(0, self._history.start, self._history.moves)
        forest.begin(0, limits.simulations, only=root_moves, thorough=request.multipv > 1, multipv=request.multipv)
        reporter = SearchReporter(forest, board, request.multipv)
        self._reporter = reporter

        def report_if_due() -> None:
            if reporter.is_due:
                request.on_report(reporter.infos())

        think(forest, limits, request.control, request.overhead, on_progress=report_if_due)
        if request.control.abandoned and request.control.stopped:
            self._notify("The input has ended, so the search was cut short.")
        temperature = request.style.temperature_at(board.fullmove_number)
        infos = reporter.infos(first=draw_line(forest, 0, temperature, self.rng))
        request.on_report(infos)
        return infos

    def _affordable_wait(self, request: SearchRequest) -> float:
        """Return the seconds for which a search waits for the compiler, before it resorts to a guess."""
        limits = request.limits
        if limits.move_time is not None:
            return 0
        if limits.clock is None:
            return 0 if limits.simulations is None else math.inf
        seconds = _SHARE_OF_CLOCK_FOR_COMPILING * (limits.clock - request.overhead)
        return seconds if seconds >= self.compilation.seconds_expected else 0

    def _search_while_compiling(self, setup: TreeSetup, request: SearchRequest) -> list[MoveInfo] | None:
        """Find a move with interpreted kernels, and spend the rest of the time on waiting for the compiler.

        Returns None if the compiler has finished in time, so that the full search can answer.
        """
        limits = request.limits
        self._notify("The search is still being compiled, so this is a quick guess.")
        if self._interpreted_forest is None:
            self._interpreted_forest = Forest(setup.network, 1, 0, 1, setup.settings, load_kernel=interpret)
        guess = self._search_in(self._interpreted_forest, request, _with_at_most(limits, _INTERPRETED_SIMULATIONS))

        seconds = limits.seconds(request.overhead)
        if limits.clock is not None:
            seconds = min(seconds, _MAX_SECONDS_FOR_A_GUESS)
        self.compilation.wait(request.control, seconds)
        return None if self.compilation.is_done else guess
