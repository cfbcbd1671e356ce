"""Timing models against each other."""

import statistics
import time
from collections.abc import Callable, Sequence

from crazyengine.inference import POLICY, VALUE
from crazyengine.jit import Array

Timed = Callable[[Array, Sequence[str]], object]


def positions_per_second(networks: Sequence[Timed], planes: Array, seconds: float) -> list[float]:
    """Each network's median speed on one batch. They take turns, so that a busy machine slows them alike."""
    timings: list[list[float]] = [[] for _ in networks]
    deadline = time.perf_counter() + seconds
    while len(timings[0]) < 3 or time.perf_counter() < deadline:
        for network, taken in zip(networks, timings, strict=True):
            began = time.perf_counter()
            network(planes, (VALUE, POLICY))
            taken.append(time.perf_counter() - began)
    return [len(planes) / statistics.median(taken) for taken in timings]
