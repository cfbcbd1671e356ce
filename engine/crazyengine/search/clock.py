"""Time management: running one search within its limits, while another thread may stop it."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

# The engine needs this module before `uciok`, and the forest takes seconds to import.
if TYPE_CHECKING:
    from crazyengine.search.forest import Forest

_EXPECTED_MOVES_LEFT = 25
_EXPECTED_MOVES_LEFT_IN_SUDDEN_DEATH = 40  # Nothing refills the clock, so a long game needs a reserve.
_MAX_EVEN_SHARES = 3  # Only a hard choice takes so long. Most searches stop early.
_OVERHEADS_IN_RESERVE = 20  # Hard choices never run the clock lower, so one long delay does not lose the game.
_SMART_PRUNING_FACTOR = 0.4  # The share of the remaining simulations that the second move can hope for.
_MAX_SHARE_OF_CLOCK = 0.4
_MAX_SHARE_OF_CLOCK_ON_LAST_MOVE = 0.8
_SHARE_OF_TIME_FOR_A_SHORTER_MATE = 0.1
_SIMULATIONS_PER_MOVE_OF_GO_MATE = 100_000
_SECONDS_BETWEEN_CHECKS = 0.01
_MAX_SECONDS_WHEN_ABANDONED = 30
_SECONDS_TO_MEASURE_SPEED = 1


@dataclass(frozen=True)
class SearchLimits:
    """The limits of UCI's `go`, with times in seconds. Without any, a search runs until it is stopped."""

    nodes: int | None = None
    depth: int | None = None  # The player turns this into nodes, at a rate that depends on the network.
    mate: int | None = None
    move_time: float | None = None
    clock: float | None = None
    increment: float = 0.0
    moves_to_go: int | None = None

    @property
    def simulations(self) -> int | None:
        """The most simulations that these limits allow, or None."""
        limits = []
        if self.nodes is not None:
            limits.append(self.nodes)
        if self.mate is not None:
            limits.append(_SIMULATIONS_PER_MOVE_OF_GO_MATE * max(self.mate, 1))
        return min(limits, default=None)

    def seconds(self, overhead: float) -> float:
        """How long to think at most. `overhead` is kept back for the delays between the engine and the clock."""
        allowed = math.inf
        if self.move_time is not None:
            allowed = self.move_time - min(overhead, self.move_time / 10)
        if self.clock is not None:
            expected_moves = _EXPECTED_MOVES_LEFT if self.increment else _EXPECTED_MOVES_LEFT_IN_SUDDEN_DEATH
            moves_left = min(self.moves_to_go or expected_moves, expected_moves)
            even_share = self.clock / moves_left + self.increment - overhead
            max_share = _MAX_SHARE_OF_CLOCK_ON_LAST_MOVE if moves_left == 1 else _MAX_SHARE_OF_CLOCK
            above_the_reserve = max_share * (self.clock - _OVERHEADS_IN_RESERVE * overhead)
            for_a_hard_choice = max(even_share, min(_MAX_EVEN_SHARES * even_share, above_the_reserve))
            allowed = min(allowed, for_a_hard_choice, max_share * (self.clock - overhead))
        return max(allowed, 0.0)


@dataclass
class SearchControl:
    """The flags by which another thread steers a running search."""

    began: float = field(default_factory=time.perf_counter)  # When the engine's clock started.
    held: bool = False  # During `go ponder` and `go infinite`, the search ignores the clock and holds its move back.
    stopped: bool = False
    abandoned: bool = False  # Nobody is left to stop the search, so it goes on only if it will end soon.
    _released_or_stopped: threading.Event = field(default_factory=threading.Event)

    def stop(self) -> None:
        self.stopped = True
        self._released_or_stopped.set()

    def release(self) -> None:
        """Start the clock now, as `ponderhit` does."""
        self.began = time.perf_counter()
        self.held = False
        self._released_or_stopped.set()

    def wait_while_held(self) -> None:
        if self.held:
            self._released_or_stopped.wait()


def _can_stop_early(forest: "Forest", limits: SearchLimits, spent: float, allowed: float, speed: float) -> bool:
    """Whether the rest of the allowed seconds is unlikely to change the move, at a `speed` in simulations a second."""
    best, *rivals = forest.lines(0, 2)
    moves_to_win = best.mate if best.mate is not None and best.mate > 0 else math.inf
    if limits.mate is not None and moves_to_win <= limits.mate:
        return True
    # Only a clock rewards saving time.
    if limits.clock is None:
        return False
    if not rivals:
        return True
    if moves_to_win < math.inf and spent > _SHARE_OF_TIME_FOR_A_SHORTER_MATE * allowed:
        return True
    rival = rivals[0]
    if rival.visits and rival.value > best.value:
        return False
    # This is lc0's smart pruning: the second move could not catch up with the simulations that it can hope for.
    lead = best.visits - (0 if rival.mate is not None else rival.visits)
    return lead > _SMART_PRUNING_FACTOR * speed * (allowed - spent)


def _ends_soon(forest: "Forest", limits: SearchLimits, seconds_left: float, speed: float) -> bool:
    if limits.simulations is not None:
        seconds_left = min(seconds_left, (limits.simulations - forest.simulations(0)) / speed)
    return seconds_left <= _MAX_SECONDS_WHEN_ABANDONED


def think(
    forest: "Forest", limits: SearchLimits, control: SearchControl, overhead: float, on_progress: Callable[[], None]
) -> None:
    """Run the search that was begun on tree 0, at least until its root is evaluated.

    `on_progress` is called about a hundred times a second.
    """
    allowed = limits.seconds(overhead)
    started = time.perf_counter()
    last_batch_ended = started
    last_check = None
    while forest.step() and not control.stopped:
        now = time.perf_counter()
        spent = now - control.began

        # The next batch is expected to take as long as the last one, and must still fit.
        if not control.held and spent + (now - last_batch_ended) >= allowed:
            return
        last_batch_ended = now

        is_due = last_check is None or now - last_check >= _SECONDS_BETWEEN_CHECKS
        if not is_due or not forest.lines(0):
            continue
        on_progress()
        # One batch says too little about the speed to stop for.
        searched = now - started
        speed = math.inf if last_check is None else forest.simulations(0) / searched
        last_check = now
        if not control.held and _can_stop_early(forest, limits, spent, allowed, speed):
            return
        knows_speed = searched >= _SECONDS_TO_MEASURE_SPEED and speed < math.inf
        if control.abandoned and knows_speed and not _ends_soon(forest, limits, allowed - searched, speed):
            control.stop()
