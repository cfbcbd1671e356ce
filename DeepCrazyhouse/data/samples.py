"""Positions with what a network should learn from them. Both dataset formats are read into this form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crazyengine.encoding.policy import policy_label
from crazyengine.encoding.value import CENTIPAWN_SCALE
from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import is_legal
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.play import play, update_repetitions
from crazyengine.rules.position import BLACK, POSITION
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games
from DeepCrazyhouse.data.ragged import starts_of, take_rows
from DeepCrazyhouse.data.xiangqi import replay as xiangqi


class Samples(NamedTuple):
    # One entry per position, from the side to move
    positions: Array
    results: Array
    evals: Array
    plies_left: Array  # 0 before a game's last move
    target_lengths: Array
    # Rows of those lengths: the played move, or a search's distribution
    target_labels: Array
    target_weights: Array

    @property
    def size(self) -> int:
        return len(self.positions)

    def select(self, rows: Array) -> "Samples":
        one_each = len(self.target_labels) == self.size
        starts, lengths = rows if one_each else starts_of(self.target_lengths)[rows], self.target_lengths[rows]
        return Samples(*(a[rows] for a in self[:5]), *(take_rows(a, starts, lengths) for a in self[5:]))


def join_samples(pieces: Sequence[Samples]) -> Samples:
    return pieces[0] if len(pieces) == 1 else Samples(*map(np.concatenate, zip(*pieces, strict=True)))


@kernel
def _replay(positions: Array, starts: Array, lengths: Array, moves: Array, keys: Array, scratch: Array) -> bool:
    """Fill in each game after its first position. False if a move is illegal."""
    for game in range(len(starts)):
        for ply in range(lengths[game]):
            row = starts[game] + ply
            if ply:
                positions[row] = positions[row - 1]
                play(positions[row], moves[row - 1])
            update_repetitions(positions[row], keys, ply)
            if not is_legal(positions[row], moves[row], scratch):
                return False
    return True


@kernel
def _to_labels(positions: Array, lengths: Array, moves: Array) -> None:
    n = 0
    for row in range(len(positions)):
        for _ in range(lengths[row]):
            moves[n] = policy_label(positions[row], moves[n])
            n += 1


def _targets(games: Games) -> tuple[Array, Array, Array]:
    searched = games.policy_lengths if len(games.policy_lengths) else np.zeros(len(games.moves), np.int16)
    lengths = np.maximum(searched, 1)
    from_search = np.repeat(searched > 0, lengths)
    moves, weights = np.repeat(games.moves, lengths), np.ones(len(from_search), np.float32)
    moves[from_search], weights[from_search] = games.policy_moves, games.policy_weights
    return lengths, moves, weights


def _replay_games(games: Games, target_lengths: Array, labels: Array) -> Array:
    """The position before each move. `labels` are the targets' moves, and become their labels."""
    starts, positions = starts_of(games.lengths), np.empty(len(games.moves), POSITION)
    positions[starts] = np.array([setup.position[0] for setup in games.setups], POSITION)[games.setup_ids]
    keys = np.empty(games.lengths.max(initial=0), np.int64)
    if not _replay(positions, starts, games.lengths, games.moves, keys, np.empty(MAX_MOVES, np.int16)):
        raise InputError("A stored game holds an illegal move.")
    _to_labels(positions, target_lengths, labels)
    return positions


def _replay_xiangqi_games(games: Games, labels: Array) -> Array:
    """The position before each move. `labels` are those moves, and become their labels."""
    first_positions = [games.setups[setup_id].position for setup_id in games.setup_ids]
    positions = xiangqi.positions_before_moves(first_positions, games.move_lists())
    labels[:] = xiangqi.policy_labels(positions, labels)
    return positions


def plies_left_in(lengths: Array) -> Array:
    """For each position of games of these lengths."""
    left: Array = np.repeat(np.cumsum(lengths) - 1, lengths) - np.arange(lengths.sum())
    return left.astype(np.int16)


def samples_of(games: Games) -> Samples:
    """One sample before each move that is not masked, in order."""
    lengths, labels, weights = _targets(games)
    positions = _replay_xiangqi_games(games, labels) if games.is_xiangqi else _replay_games(games, lengths, labels)
    sign = np.where(positions["side"] == BLACK, -1, 1).astype(np.int8)
    results = np.repeat(games.results, games.lengths)
    evals = games.evals_before_moves()
    samples = Samples(
        positions,
        np.where(results == NO_RESULT, results, results * sign),
        np.where(evals == NO_EVAL, evals, evals * sign),
        plies_left_in(games.lengths),
        lengths,
        labels,
        weights,
    )
    return samples.select(np.flatnonzero(~games.masked)) if games.masked.any() else samples


def has_value_target(results: Array, evals: Array, q_value_ratio: float) -> Array:
    """Which positions can teach a value. A ratio of 0 turns evaluations off, even where nothing else is known."""
    known: Array = (results != NO_RESULT) | ((evals != NO_EVAL) & (q_value_ratio > 0))
    return known


def value_targets(
    results: Array, evals: Array, plies_left: Array, discount: float = 1.0, q_value_ratio: float = 0.0
) -> Array:
    """The discounted result, mixed with the evaluation where there is one.

    In a game without a result the evaluation is the whole target. A position without a target gets 0.
    """
    outcomes = results * discount ** plies_left.astype(np.float32)
    shares = np.where(evals == NO_EVAL, 0, q_value_ratio)
    shares = np.where(results == NO_RESULT, 1, shares)
    mixed = (1 - shares) * outcomes + shares * np.tanh(evals / CENTIPAWN_SCALE)
    return np.where(has_value_target(results, evals, q_value_ratio), mixed, 0).astype(np.float32)
