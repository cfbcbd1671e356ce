"""Lambda-returns: value targets between the search's value of a position and the result of its game.

The result is true but noisy, since any later blunder changes it. The search's value is steady, but only as good as the
network. A lambda-return averages the values of the rest of the game, and each ply counts lambda times the one before.

While the pieces only shuffle, little can go wrong, and the game may take a hundred plies to show that it is drawn. Such
plies count as a fraction of one, or a network would go on confirming its own belief that a dead draw is won.

All sure wins would have the value 1, and a network that is far ahead would see no reason to make progress. So with a
*discount*, the part of a return that lies beyond _VALUE_OF_A_DISTANT_WIN shrinks with each ply. An even position keeps
its value, however long the game.
"""

import math
from pathlib import Path

import numpy as np

from crazyengine.encoding.value import CENTIPAWN_SCALE
from crazyengine.jit import Array, as_float64, inline, kernel
from crazyengine.rules.variants import variant_with_code
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games, evals_of_values
from DeepCrazyhouse.data.samples import positions_before_moves
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import PartRecord

_VALUE_OF_A_DISTANT_WIN = 0.8
_CLOCK_OF_SHUFFLING = 8  # So many plies without a capture or a pawn move.
_SHUFFLING_PLIES_PER_PLY = 10


@inline
def _discounted(value: float, discount: float) -> float:
    excess = max(abs(value) - _VALUE_OF_A_DISTANT_WIN, 0.0)
    return value - math.copysign((1 - discount) * excess, value)


@kernel
def _replace_by_returns(values: Array, lengths: Array, results: Array, lambdas: Array, discount: float) -> None:
    """Replace White's value of each position by its return. A position without a value keeps its NaN."""
    end = 0
    for game in range(len(lengths)):
        end += lengths[game]
        later_return = math.nan if results[game] == NO_RESULT else as_float64(results[game])
        if discount < 1 and results[game] != 0:
            # The last search has seen a mate, but a game that was resigned is still far from one.
            later_return = math.nan
        for ply in range(end - 1, end - 1 - lengths[game], -1):
            if not math.isnan(values[ply]):
                if not math.isnan(later_return):
                    values[ply] += lambdas[ply] * (later_return - values[ply])
                later_return = _discounted(values[ply], discount)


def with_lambda_returns(games: Games, td_lambda: float, discount: float = 1.0) -> Games:
    """The games with returns in place of their evaluations. At 0 these stay as they are, and at 1 they are results."""
    if not td_lambda:
        return games
    evals = games.evals_before_moves()
    values = np.where(evals == NO_EVAL, np.nan, np.tanh(evals / CENTIPAWN_SCALE))
    lengths = games.lengths.astype(np.int64)
    positions = positions_before_moves(games)
    is_shuffling = positions["halfmove_clock"] >= _CLOCK_OF_SHUFFLING
    for code in np.unique(positions["variant"]):
        traits = variant_with_code(code).traits
        if traits.recycles_pieces or traits.has_race:  # Drops and a king's steps make progress too.
            is_shuffling[positions["variant"] == code] = False
    lambdas = np.where(is_shuffling, td_lambda ** (1 / _SHUFFLING_PLIES_PER_PLY), td_lambda)
    _replace_by_returns(values, lengths, games.results.astype(np.int64), lambdas, float(discount))
    return games.with_evals(evals_of_values(values))


class DatasetOfReturns(Dataset):
    """A view of a dataset in which returns stand in for the evaluations."""

    def __init__(self, folder: Path, td_lambda: float, discount: float = 1.0) -> None:
        super().__init__(folder)
        self._td_lambda = td_lambda
        self._discount = discount

    def games(self, part: PartRecord, with_tags: bool = False) -> Games:
        return with_lambda_returns(super().games(part, with_tags), self._td_lambda, self._discount)
