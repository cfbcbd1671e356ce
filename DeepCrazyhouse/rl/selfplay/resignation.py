"""When a self-play game may be given up."""

import collections

import numpy as np

_REMEMBERED = 2000  # players of games that were played out
_FEWEST_CASES = 20


class Resignation:
    """A player resigns at a value of `threshold` or below. It is None until games that were played out support one.

    The threshold is the highest up to `highest` at which at most `most_false` of those who fell so low did not lose.
    """

    def __init__(self, highest: float, most_false: float) -> None:
        self._highest, self._most_false = highest, most_false
        self.players: collections.deque[tuple[float, bool]] = collections.deque(maxlen=_REMEMBERED)
        self._observed = 0
        self.threshold: float | None = None

    def observe(self, lowest_value: float, lost: bool) -> None:
        """Learn from one player of a game that was played out."""
        self.players.append((lowest_value, lost))
        self._observed += 1
        if self._observed % _FEWEST_CASES == 0:
            self._calibrate()

    def _calibrate(self) -> None:
        values, losses = np.array(self.players.copy()).T  # copied at once, since other threads add to it
        order = np.lexsort((losses, values))
        values, cases = values[order], np.arange(1, len(order) + 1)
        safe = (np.cumsum(1 - losses[order]) <= self._most_false * cases) & (cases >= _FEWEST_CASES)
        safe &= (values <= self._highest) & (np.diff(values, append=np.inf) > 0)
        self.threshold = float(values[safe].max()) if safe.any() else None


class FixedResignation(Resignation):
    """For games played elsewhere. Its `players` go back to the Resignation that gave the threshold."""

    def __init__(self, threshold: float | None) -> None:
        super().__init__(0, 0)
        self.threshold = threshold

    def _calibrate(self) -> None:
        """It sees too few games."""
