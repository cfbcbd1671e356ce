"""Samples: positions together with what a network should learn from them.

Every dataset format is read into this form. Stored games become samples by being replayed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from crazyengine.encoding.policy import policy_label
from crazyengine.encoding.value import CENTIPAWN_SCALE
from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import is_legal, legal_moves
from crazyengine.rules.moves import MAX_MOVES, NO_MOVE
from crazyengine.rules.play import play, update_repetitions
from crazyengine.rules.position import BLACK, POSITION
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT, Games, positions_of_setups
from DeepCrazyhouse.data.ragged import starts_of, take_rows
from DeepCrazyhouse.data.xiangqi import rules as xiangqi

ROUNDING_OF_A_TARGET = 0.001  # Weights are stored as float16, so a whole target's sum may miss 1 by half of this.
UNKNOWN_PLIES = -1


class Samples(NamedTuple):
    """Positions with their targets: values for the side to move, and the played move or a search's policy."""

    # These have one entry for each position.
    positions: Array
    results: Array  # 1, 0, -1 or NO_RESULT.
    evals: Array  # Centipawns, or NO_EVAL.
    plies_left: Array  # 0 before a game's last move, or UNKNOWN_PLIES.
    target_lengths: Array  # The number of moves in the policy target.

    # These hold the policy targets end to end. A position without a move has one legal move with the weight 0.
    target_labels: Array
    target_weights: Array

    @property
    def size(self) -> int:
        return len(self.positions)

    def select(self, rows: Array) -> "Samples":
        """Return the samples with the given indices, in that order."""
        has_single_move_targets = len(self.target_labels) == self.size
        target_starts = rows if has_single_move_targets else starts_of(self.target_lengths)[rows]
        target_lengths = self.target_lengths[rows]
        return Samples(
            positions=self.positions[rows],
            results=self.results[rows],
            evals=self.evals[rows],
            plies_left=self.plies_left[rows],
            target_lengths=target_lengths,
            target_labels=take_rows(self.target_labels, target_starts, target_lengths),
            target_weights=take_rows(self.target_weights, target_starts, target_lengths),
        )

    def pieces(self, size: int) -> Iterator["Samples"]:
        """Yield the samples in order, so many at a time."""
        for start in range(0, self.size, size):
            yield self.select(np.arange(start, min(start + size, self.size)))


def join_samples(pieces: Sequence[Samples]) -> Samples:
    if len(pieces) == 1:
        return pieces[0]
    arrays = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in Samples._fields}
    return Samples(**arrays)


def _policy_targets(games: Games) -> tuple[Array, Array, Array]:
    """Return the targets' lengths, moves and weights. A target is the search's policy, or else the played move."""
    search_lengths = games.policy_lengths if len(games.policy_lengths) else np.zeros(len(games.moves), np.int16)
    lengths = np.maximum(search_lengths, 1)
    moves = np.repeat(games.moves, lengths)
    weights = (moves != NO_MOVE).astype(np.float32)
    is_from_search = np.repeat(search_lengths > 0, lengths)
    moves[is_from_search] = games.policy_moves
    weights[is_from_search] = games.policy_weights
    return lengths, moves, weights


@kernel
def _play_through_games(
    positions: Array, starts: Array, lengths: Array, moves: Array, keys: Array, scratch: Array
) -> bool:
    """Fill in the position before each move, given each game's first position. Returns False if a move is illegal.

    `keys` is as long as the longest game, and `scratch` is MAX_MOVES long.
    """
    for game in range(len(starts)):
        for ply in range(lengths[game]):
            row = starts[game] + ply
            if ply > 0:
                positions[row] = positions[row - 1]
                play(positions[row], moves[row - 1])
            update_repetitions(positions[row], keys, ply)
            if moves[row] == NO_MOVE:
                if ply < lengths[game] - 1 or not legal_moves(positions[row], scratch):
                    return False
            elif not is_legal(positions[row], moves[row], scratch):
                return False
    return True


def positions_before_moves(games: Games) -> Array:
    """Replay the games. Their moves are checked, because a file may hold anything and the kernels trust their input."""
    starts = starts_of(games.lengths)
    positions = np.empty(len(games.moves), POSITION)
    positions[starts] = positions_of_setups(games.setups)[games.setup_ids]
    are_all_legal = _play_through_games(
        positions=positions,
        starts=starts,
        lengths=games.lengths,
        moves=games.moves,
        keys=np.empty(games.lengths.max(initial=0), np.int64),
        scratch=np.empty(MAX_MOVES, np.int16),
    )
    if not are_all_legal:
        raise InputError("A stored game holds an illegal move.")
    return positions


@kernel
def _write_labels(positions: Array, lengths: Array, moves: Array, labels: Array, scratch: Array) -> None:
    """Write the policy label of each of `moves`, of which `lengths[row]` belong to `positions[row]`."""
    entry = 0
    for row in range(len(positions)):
        for _ in range(lengths[row]):
            move = moves[entry]
            if move == NO_MOVE:
                legal_moves(positions[row], scratch)
                move = scratch[0]
            labels[entry] = policy_label(positions[row], move)
            entry += 1


def plies_left_in(lengths: Array) -> Array:
    """Return for each move of games with these lengths the number of moves that follow it in its game."""
    last_move_of_game = np.repeat(np.cumsum(lengths) - 1, lengths)
    plies_left: Array = last_move_of_game - np.arange(lengths.sum())
    return plies_left.astype(np.int16)


def samples_of(games: Games) -> Samples:
    """Return one sample before each move that is not masked, in order. Raises InputError if a move is illegal."""
    target_lengths, target_moves, target_weights = _policy_targets(games)
    labels = np.empty_like(target_moves)
    if games.is_xiangqi:
        first_positions = [games.setups[setup_id].position for setup_id in games.setup_ids]
        positions = xiangqi.positions_before_moves(first_positions, games.move_lists())
        labels[:] = xiangqi.policy_labels(positions, target_moves)
    else:
        positions = positions_before_moves(games)
        _write_labels(positions, target_lengths, target_moves, labels, np.empty(MAX_MOVES, np.int16))

    # Games store results and evaluations for White.
    sign = np.where(positions["side"] == BLACK, -1, 1).astype(np.int8)
    results = np.repeat(games.results, games.lengths)
    evals = games.evals_before_moves()
    plies_left = plies_left_in(games.lengths)
    if games.is_of_scored_positions:
        # A lone position does not say how long its game went on.
        plies_left[starts_of(games.lengths)[games.lengths == 1]] = UNKNOWN_PLIES
    samples = Samples(
        positions=positions,
        results=np.where(results == NO_RESULT, results, results * sign),
        evals=np.where(evals == NO_EVAL, evals, evals * sign),
        plies_left=plies_left,
        target_lengths=target_lengths,
        target_labels=labels,
        target_weights=target_weights,
    )
    if games.masked.any():
        return samples.select(np.flatnonzero(~games.masked))
    return samples


def has_value_target(results: Array, evals: Array, q_value_ratio: float) -> Array:
    """Return which positions have a value to learn. A ratio of 0 turns evaluations off, even without a result."""
    has_result = results != NO_RESULT
    has_usable_eval = (evals != NO_EVAL) & (q_value_ratio > 0)
    has_target: Array = has_result | has_usable_eval
    return has_target


def value_targets(
    results: Array, evals: Array, plies_left: Array, discount: float = 1.0, q_value_ratio: float = 0.0
) -> Array:
    """Return each position's discounted result, mixed with a share `q_value_ratio` of its evaluation if it has one.

    In a game without a result the evaluation is the whole target. A position without a target gets 0.
    """
    discounted_results = results * discount ** np.maximum(plies_left, 0).astype(np.float32)
    eval_values = np.tanh(evals / CENTIPAWN_SCALE)
    eval_shares = np.where(evals == NO_EVAL, 0, q_value_ratio)
    eval_shares = np.where(results == NO_RESULT, 1, eval_shares)
    mixed = (1 - eval_shares) * discounted_results + eval_shares * eval_values
    return np.where(has_value_target(results, evals, q_value_ratio), mixed, 0).astype(np.float32)
