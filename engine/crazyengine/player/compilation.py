"""Compiling the search in the background, so that the engine can play from its first second.

The compiler runs on a thread and not in a process of its own, so it cannot outlive the engine.
"""

import contextlib
import math
import threading
import time
from collections.abc import Callable

from crazyengine.interfaces import Evaluator
from crazyengine.jit import NotCompiledError, require_compiled
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.lookup import playable_variants
from crazyengine.search.clock import SearchControl
from crazyengine.search.forest import Forest

_SECONDS_BETWEEN_CHECKS = 0.005
_SECONDS_BETWEEN_NOTICES = 2.0
_USUAL_SECONDS = 30.0
_MIN_SECONDS_EXPECTED = 10.0  # A compilation that is overdue may take a good while yet.


def _is_search_compiled(network: Evaluator) -> bool:
    """Whether `compile_search` has only to load the kernels."""
    try:
        Forest(network, memory=0, load_kernel=require_compiled)
    except NotCompiledError:
        return False
    return True


def compile_search(network: Evaluator) -> None:
    """Load or compile the kernels that search with a network, so that no clock runs meanwhile."""
    forest = Forest(network.layout.kind.stand_in(network), memory=0)
    board = playable_variants(network.layout.variant)[0].board_class()
    forest.set_game(0, position_from_board(board), [])
    forest.begin(0, simulations=3)
    forest.run()
    forest.lines(0)


class Compilation:
    """Compiles the search for one network after another, and tells the user about it through `notify`."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._networks: tuple[Evaluator, ...] = ()
        self._latest: threading.Thread | None = None
        self._began = 0.0

    def begin(self, *networks: Evaluator) -> None:
        """Make the search ready for these networks. Code that is in the cache is loaded before this returns."""
        if all(network in self._networks for network in networks):
            return
        self._networks = networks
        if self.is_done and all(map(_is_search_compiled, networks)):
            self._latest = None
            for network in networks:
                compile_search(network)
            return
        if self.is_done:
            self._began = time.perf_counter()
            self._notify("Compiling the search, which takes about half a minute and is needed only once.")
        # As a daemon, the thread keeps no program from ending.
        self._latest = threading.Thread(target=self._compile, args=(networks, self._latest), daemon=True)
        self._latest.start()

    @property
    def is_done(self) -> bool:
        return self._latest is None or not self._latest.is_alive()

    @property
    def seconds_expected(self) -> float:
        """How much longer the compiler is likely to need."""
        return max(_USUAL_SECONDS - (time.perf_counter() - self._began), _MIN_SECONDS_EXPECTED)

    def wait(self, control: SearchControl, seconds: float = math.inf) -> None:
        """Wait for the compiler, until the search of `control` is stopped or has used its `seconds`."""
        last_notice = time.perf_counter()
        while not self.is_done and not control.stopped:
            now = time.perf_counter()
            if not control.held and now - control.began >= seconds:
                return
            # If the GUI has gone, this is also how the engine finds out.
            if now - last_notice >= _SECONDS_BETWEEN_NOTICES:
                self._notify(f"Still compiling the search, after {now - self._began:.0f} s.")
                last_notice = now
            time.sleep(_SECONDS_BETWEEN_CHECKS)

    def _compile(self, networks: tuple[Evaluator, ...], earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()
        # An error is not reported here, since the first search meets it again.
        with contextlib.suppress(Exception):
            for network in networks:
                compile_search(network)
            if networks is self._networks:
                self._notify("The search is compiled, and the engine plays at its full strength.")
