"""A network's value, from -1 to 1, in an engine's centipawns."""

import math

CENTIPAWN_SCALE = 543
"""value = tanh(centipawns / this): the curve by which Lichess gives winning chances."""


def centipawns(value: float) -> int:
    return round(CENTIPAWN_SCALE * math.atanh(min(max(value, -0.9999), 0.9999)))
