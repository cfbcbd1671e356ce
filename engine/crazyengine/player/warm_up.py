"""Playing while the search is still being compiled: by waiting if the clock allows it, and else by a quick guess."""

import dataclasses
import math
import time
from collections.abc import Callable

from crazyengine.jit import interpret
from crazyengine.player.compilation import Compilation
from crazyengine.player.reports import MoveInfo
from crazyengine.player.searcher import Searcher, SearchRequest, TreeSetup, proposers_forest, with_node_cap
from crazyengine.search.forest import Forest

_INTERPRETED_SIMULATIONS = 8  # They are few, since interpreted kernels and the compiler take turns on one core.
_INTERPRETED_SIMULATIONS_PER_STEP = 2  # The root of a sparse network has its priors only after the second.
_MAX_SECONDS_FOR_A_GUESS = 3.0
_SHARE_OF_CLOCK_FOR_COMPILING = 0.55  # One minute on the clock can afford the usual half.


def _after_waiting(request: SearchRequest) -> SearchRequest:
    """Return a request on a clock with the time that is left, and start its time for the move anew."""
    limits = request.limits
    if limits.clock is None or limits.move_time is not None or request.control.held:
        return request
    now = time.perf_counter()
    clock = limits.clock - (now - request.control.began)
    request.control.began = now
    return dataclasses.replace(request, limits=dataclasses.replace(limits, clock=clock))


class WarmingSearcher:
    """Hands each request to a compiled searcher once there is one. Unless it `guesses`, it waits for that.

    `notify` gets a sentence on whatever a user should know. The trees are kept while their setup stays the same.
    """

    def __init__(self, notify: Callable[[str], None], guesses: bool) -> None:
        self.compilation = Compilation(notify)
        self._notify = notify
        self._guesses = guesses
        self._setup: TreeSetup | None = None
        self._compiled: Searcher | None = None
        self._interpreted: Searcher | None = None

    def clear(self) -> None:
        for searcher in (self._compiled, self._interpreted):
            if searcher:
                searcher.forest.clear()

    def free_memory(self) -> None:
        self._compiled = None
        self._interpreted = None

    def search(self, setup: TreeSetup, request: SearchRequest) -> list[MoveInfo]:
        """Return the lines to show. The first begins with the move to play."""
        if setup != self._setup:
            self._setup = setup
            self.free_memory()
        self.compilation.begin(*setup.networks)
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
        self._interpreted = None
        self._compiled = self._compiled or Searcher.of(setup, self._notify)
        return self._compiled.search(request)

    def visited_moves(self) -> list[MoveInfo]:
        searcher = self._interpreted or self._compiled
        assert searcher and searcher.reporter
        return searcher.reporter.visited_moves()

    def _affordable_wait(self, request: SearchRequest) -> float:
        """Return the seconds for which a search waits for the compiler, before it resorts to a guess."""
        limits = request.limits
        if limits.move_time is not None:
            return 0
        if limits.clock is None:
            return 0 if limits.simulations is None and limits.depth is None else math.inf
        seconds = _SHARE_OF_CLOCK_FOR_COMPILING * (limits.clock - request.overhead)
        return seconds if seconds >= self.compilation.seconds_expected else 0

    def _search_while_compiling(self, setup: TreeSetup, request: SearchRequest) -> list[MoveInfo] | None:
        """Find a move with interpreted kernels, and spend the rest of the time on waiting for the compiler.

        Returns None if the compiler has finished in time, so that the full search can answer.
        """
        limits = request.limits
        self._notify("The search is still being compiled, so this is a quick guess.")
        if self._interpreted is None:
            forest = Forest(
                setup.network,
                memory=0,
                leaves=1,
                settings=setup.settings,
                load_kernel=interpret,
                simulations_per_step=_INTERPRETED_SIMULATIONS_PER_STEP,
                finds_mate_in_two=False,
            )
            self._interpreted = Searcher(forest, proposers_forest(setup, interpret), self._notify)
        few_nodes = with_node_cap(dataclasses.replace(limits, mate=None), _INTERPRETED_SIMULATIONS)
        guess = self._interpreted.search(dataclasses.replace(request, limits=few_nodes))

        seconds = limits.seconds(request.overhead)
        if limits.clock is not None:
            seconds = min(seconds, _MAX_SECONDS_FOR_A_GUESS)
        self.compilation.wait(request.control, seconds)
        return None if self.compilation.is_done else guess
