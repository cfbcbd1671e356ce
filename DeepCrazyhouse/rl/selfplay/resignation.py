"""The value at which a self-play game may be given up.

As in AlphaGo Zero, a share of the games is played out without resigning. Each player of such a game shows whether a
resignation would have been right: we know the lowest value that the player saw, and whether the player then lost.
The threshold is the highest value at which few enough of the players who fell that low saved their game.
"""

import collections
from typing import NamedTuple

import numpy as np

_MAX_OBSERVATIONS = 2000  # Older ones are forgotten, because the network changes.
_MIN_OBSERVATIONS = 20  # A threshold needs this many players who fell to it or below.
_CALIBRATION_INTERVAL = 20  # observations


class Observation(NamedTuple):
    """How one player fared in a game that was played out."""

    lowest_value: float
    lost: bool


class Resignation:
    """A player resigns at a value of `threshold` or below. The threshold is None until observations support one.

    Several threads may call `observe` at once.
    """

    def __init__(self, max_threshold: float, max_false_share: float) -> None:
        self._max_threshold = max_threshold
        self._max_false_share = max_false_share
        self._total_observed = 0
        self.observations: collections.deque[Observation] = collections.deque(maxlen=_MAX_OBSERVATIONS)
        self.threshold: float | None = None

    def observe(self, lowest_value: float, lost: bool) -> None:
        """Learn from one player of a game that was played out."""
        self.observations.append(Observation(lowest_value=lowest_value, lost=lost))
        self._total_observed += 1
        if self._total_observed % _CALIBRATION_INTERVAL == 0:
            self._calibrate()

    def _calibrate(self) -> None:
        # The deque is copied in one step, because other threads may add to it.
        observations = sorted(self.observations.copy())
        values = np.array([observation.lowest_value for observation in observations])
        was_saved = np.array([not observation.lost for observation in observations])

        # With values[i] as the threshold, the players up to i would have resigned.
        resignations = np.arange(1, len(values) + 1)
        false_resignations = np.cumsum(was_saved)
        is_last_of_its_value = np.diff(values, append=np.inf) > 0
        is_safe = (
            is_last_of_its_value
            & (values <= self._max_threshold)
            & (resignations >= _MIN_OBSERVATIONS)
            & (false_resignations <= self._max_false_share * resignations)
        )
        self.threshold = float(values[is_safe].max()) if is_safe.any() else None


class FixedResignation(Resignation):
    """Keeps the threshold that a task on a cluster was given, and only collects observations to send back."""

    def __init__(self, threshold: float | None) -> None:
        super().__init__(max_threshold=0, max_false_share=0)
        self.threshold = threshold

    def _calibrate(self) -> None:
        """Do nothing, since one task sees too few games to choose a threshold."""
