"""Giving the search as much of the option Hash as the machine has."""

import math
import os

from crazyengine.interfaces import Evaluator
from crazyengine.search.forest import Forest
from crazyengine.tunables import SearchSettings

_MOST_SHARE_OF_MEMORY = 0.75


def _physical_megabytes() -> float:
    """Unix promises more memory than it has, and kills the process that uses it. Windows refuses at once."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


def allocate_forest(
    network: Evaluator, megabytes: int, leaves: int, settings: SearchSettings, threads: int
) -> tuple[Forest, int]:
    """A forest of one tree, and the megabytes that it has got."""
    megabytes = int(min(megabytes, _MOST_SHARE_OF_MEMORY * _physical_megabytes()))
    while True:
        try:
            return Forest(
                network, size=1, memory=megabytes << 20, leaves=leaves, settings=settings, threads=threads
            ), megabytes
        except MemoryError:
            if megabytes <= 1:
                raise
            megabytes //= 2
