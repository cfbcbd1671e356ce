"""Putting a file's scores on the scale of a dataset, where tanh(centipawns / 543) is the expected result."""

import numpy as np

from crazyengine.encoding.value import CENTIPAWN_SCALE
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import MATE, MAX_CENTIPAWNS, NO_EVAL, NO_RESULT

# Neighbours in this range are 2% apart. A best fit at either end means that the results do not bear on the scores.
_FACTORS = np.geomspace(1 / 16, 16, 281)
_MIN_SHARE_EXPLAINED = 0.05
# Large scores are rounded down to multiples of 32, which saves most of the work.
_FIRST_ROUNDED_SIZE = 1024
_ROUNDED_BITS = 31


def fitted_factor(scores: Array, results: Array, min_positions: int) -> float | None:
    """Return the centipawns for one unit of score that predict the results best, or None without good evidence."""
    has_both = (scores != NO_EVAL) & (results != NO_RESULT)
    has_both &= np.abs(scores) <= MAX_CENTIPAWNS
    if np.count_nonzero(has_both) < min_positions:
        return None
    # By symmetry only a score's size matters, and there are far fewer sizes than positions.
    scores = scores[has_both]
    results = results[has_both]
    sizes = np.abs(scores)
    sizes[sizes >= _FIRST_ROUNDED_SIZE] &= ~_ROUNDED_BITS
    results_of_leader = results * np.sign(scores)
    counts = np.bincount(sizes)
    seen = np.flatnonzero(counts)
    result_sums = np.bincount(sizes, weights=results_of_leader)[seen]
    values = np.tanh(np.outer(_FACTORS / CENTIPAWN_SCALE, seen).astype(np.float32))
    gains = (values * (2 * result_sums - values * counts[seen])).sum(axis=1)  # By these the squared error falls.
    best = int(gains.argmax())
    is_clear = 0 < best < len(_FACTORS) - 1 and gains[best] > _MIN_SHARE_EXPLAINED * np.count_nonzero(results)
    return round(float(_FACTORS[best]), 4) if is_clear else None


def stored_evals(scores: Array, factor: float) -> Array:
    """Turn scores, in which a mate is MATE less its plies, into a dataset's evaluations. NO_EVAL stays."""
    every_score = np.arange(1 << 16, dtype=np.uint16).view(np.int16).astype(np.int64)
    sizes = np.abs(every_score)
    moves_to_mate = np.maximum((MATE - sizes + 1) // 2, 1)
    centipawns = np.minimum(np.rint(sizes * factor), MAX_CENTIPAWNS)
    table = np.sign(every_score) * np.where(sizes > MAX_CENTIPAWNS, MATE - moves_to_mate, centipawns)
    table[every_score == NO_EVAL] = NO_EVAL
    evals: Array = table.astype(np.int16)[scores]
    return evals
