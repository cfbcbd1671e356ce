"""The option Hash: as much of the memory asked for as the machine can give."""

import os
from collections.abc import Callable

from crazyengine.search.forest import Evaluator, Forest

_SHARE_OF_PHYSICAL_MEMORY = 0.75


def _physical_megabytes() -> float:
    """Unix promises more memory than it has, and kills the process that uses it. Windows refuses at once."""
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


def forest_within_memory(evaluator: Evaluator, megabytes: int, batch_size: int, send: Callable[[str], None]) -> Forest:
    """A forest of one tree. If it cannot have so many `megabytes`, the GUI is told what it has."""
    granted = int(min(megabytes, _SHARE_OF_PHYSICAL_MEMORY * _physical_megabytes()))
    while True:
        try:
            forest = Forest(evaluator, 1, granted << 20, batch_size)
            break
        except MemoryError:
            if granted <= 1:
                raise
            granted //= 2
    if granted < megabytes:
        send(f"info string This machine has no room for a Hash of {megabytes} MiB. Using {granted} MiB.")
    return forest
