"""The conversion of a network's value, which lies between -1 and 1, to an engine's centipawns."""

import math

CENTIPAWN_SCALE = 543
"""A value is tanh(centipawns / CENTIPAWN_SCALE). This is the curve by which Lichess gives winning chances."""

MAX_VALUE = 0.9999  # A value of 1 would be infinitely many centipawns.


def centipawns(value: float) -> int:
    clamped = min(max(value, -MAX_VALUE), MAX_VALUE)
    return round(CENTIPAWN_SCALE * math.atanh(clamped))
