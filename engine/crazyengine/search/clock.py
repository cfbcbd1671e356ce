"""Searching one position within limits of time, nodes or mate."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crazyengine.search.forest import Forest

_MOVES_AHEAD = 25
_NODES_PER_MATE_MOVE = 100_000
_SECONDS_PER_LOOK = 0.01
_MOST_SECONDS_WHEN_ABANDONED = 30
_SECONDS_TO_MEASURE_SPEED = 1


@dataclass(frozen=True)
class SearchLimits:
    """Times are in seconds. With no limit at all, a search runs until it is stopped."""

    nodes: int | None = None
    depth: int | None = None
    mate: int | None = None
    move_time: float | None = None
    clock: float | None = None
    increment: float = 0.0
    moves_to_go: int | None = None

    @property
    def simulations(self) -> int | None:
        """A tree search has no depth of its own, so each unit of depth stands for twice the nodes."""
        by_depth = None if self.depth is None else 2 ** min(max(self.depth - 1, 0), 60)
        by_mate = None if self.mate is None else _NODES_PER_MATE_MOVE * max(self.mate, 1)
        return min((limit for limit in (self.nodes, by_depth, by_mate) if limit is not None), default=None)

    def seconds(self, overhead: float) -> float:
        """How long to think, keeping `overhead` back for each move's delays."""
        allowed = math.inf if self.move_time is None else self.move_time - min(overhead, self.move_time / 10)
        if self.clock is not None:
            ahead = min(self.moves_to_go or _MOVES_AHEAD, _MOVES_AHEAD)
            share = self.clock / ahead + self.increment - overhead
            allowed = min(allowed, share, (self.clock - overhead) * (0.8 if ahead == 1 else 0.4))
        return max(allowed, 0.0)


@dataclass
class SearchControl:
    """How another thread steers a search. While it is `held`, as in pondering, it ignores the clock and never ends."""

    began: float = field(default_factory=time.perf_counter)
    held: bool = False
    stopped: bool = False
    abandoned: bool = False  # Nobody is left to stop the search, so it goes on only if it will end soon.
    _changed: threading.Event = field(default_factory=threading.Event)

    def stop(self) -> None:
        self.stopped = True
        self._changed.set()

    def release(self) -> None:
        """Start the clock now."""
        self.began, self.held = time.perf_counter(), False
        self._changed.set()

    def wait_while_held(self) -> None:
        if self.held:
            self._changed.wait()


def _is_settled(forest: "Forest", limits: SearchLimits, spent: float, allowed: float, rate: float) -> bool:
    """Whether more time cannot change the answer."""
    best, *others = forest.lines(0, 2)
    wins = best.mate is not None and best.mate > 0
    if limits.mate is not None and best.mate is not None and 0 < best.mate <= limits.mate:
        return True
    if limits.clock is None:
        return False
    return not others or (wins and spent > allowed / 4) or best.visits - others[0].visits > rate * (allowed - spent)


def _ends_soon(forest: "Forest", limits: SearchLimits, seconds_left: float, rate: float) -> bool:
    if limits.simulations is not None:
        seconds_left = min(seconds_left, (limits.simulations - forest.simulations(0)) / rate)
    return seconds_left <= _MOST_SECONDS_WHEN_ABANDONED


def think(
    forest: "Forest", limits: SearchLimits, signals: SearchControl, overhead: float, look: Callable[[], None]
) -> None:
    """Run the search that was begun on tree 0, at least until its root is evaluated. `look` is called now and then."""
    allowed, started = limits.seconds(overhead), time.perf_counter()
    before, next_look = started, 0.0
    while forest.step() and not signals.stopped:
        now = time.perf_counter()
        # The next batch will take as long as the last.
        if not signals.held and now - signals.began + (now - before) >= allowed:
            return
        before = now
        if now >= next_look and forest.lines(0):
            look()
            rate = forest.simulations(0) / (now - started) if next_look else math.inf  # one batch says little
            if not signals.held and _is_settled(forest, limits, now - signals.began, allowed, rate):
                return
            speed_is_known = next_look and now - started >= _SECONDS_TO_MEASURE_SPEED
            if signals.abandoned and speed_is_known and not _ends_soon(forest, limits, allowed - (now - started), rate):
                signals.stop()
            next_look = now + _SECONDS_PER_LOOK
