"""Times networks against each other."""

import statistics
import time
from collections.abc import Callable, Sequence

from crazyengine.interfaces import POLICY, VALUE
from crazyengine.jit import Array

Timed = Callable[[Array, Sequence[str]], object]
"""A network that can be timed. It takes inputs and the names of the outputs to compute."""

_MIN_ROUNDS = 3


def positions_per_second(networks: Sequence[Timed], inputs: Array, seconds: float) -> list[float]:
    """Return each network's median speed on one batch, measured for about `seconds` in all.

    The networks take turns, so that a busy machine slows them all alike.
    """
    durations: list[list[float]] = [[] for _ in networks]
    deadline = time.perf_counter() + seconds
    rounds = 0
    while rounds < _MIN_ROUNDS or time.perf_counter() < deadline:
        for i, network in enumerate(networks):
            start = time.perf_counter()
            network(inputs, (VALUE, POLICY))
            durations[i].append(time.perf_counter() - start)
        rounds += 1
    return [len(inputs) / statistics.median(network_durations) for network_durations in durations]
