"""Lichess's ways to judge moves by their scores: winning chances, marks and accuracy."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import chess.engine
import chess.pgn

from crazyengine.encoding.value import CENTIPAWN_SCALE

_PLIES_PER_PLY_OF_WINDOW = 10
_MIN_WINDOW = 2
_MAX_WINDOW = 8
_MIN_WEIGHT = 0.5
_MAX_WEIGHT = 12.0


class Mark(NamedTuple):
    word: str
    plural: str
    min_loss: float  # Of winning chances.
    nag: int


BLUNDER = Mark("Blunder", "blunders", 0.3, chess.pgn.NAG_BLUNDER)
MISTAKE = Mark("Mistake", "mistakes", 0.2, chess.pgn.NAG_MISTAKE)
INACCURACY = Mark("Inaccuracy", "inaccuracies", 0.1, chess.pgn.NAG_DUBIOUS_MOVE)
MARKS = (BLUNDER, MISTAKE, INACCURACY)


def winning_chances(score: chess.engine.Score) -> float:
    """Return what a score is worth, from -1 for being mated to 1 for mating."""
    centipawns = score.score()
    if centipawns is None:
        return 1.0 if score > chess.engine.Cp(0) else -1.0
    return math.tanh(centipawns / CENTIPAWN_SCALE)


def mark_of(loss: float) -> Mark | None:
    """Return the mark of a move that loses so much of the winning chances."""
    return next((mark for mark in MARKS if loss >= mark.min_loss), None)


def accuracies(scores: Sequence[chess.engine.PovScore], first_mover: chess.Color) -> dict[chess.Color, float | None]:
    """Return each side's accuracy in percent, from the scores of a game's positions. A side without a move has None.

    It lies halfway between the harmonic mean of the moves' accuracies and a mean that stresses the sharp phases.
    """
    percents = [50 + 50 * winning_chances(score.white()) for score in scores]
    window = min(max((len(scores) - 1) // _PLIES_PER_PLY_OF_WINDOW, _MIN_WINDOW), _MAX_WINDOW)
    of_moves: dict[chess.Color, list[float]] = {color: [] for color in chess.COLORS}
    weights: dict[chess.Color, list[float]] = {color: [] for color in chess.COLORS}
    for ply, (before, after) in enumerate(itertools.pairwise(percents)):
        mover = first_mover if ply % 2 == 0 else not first_mover
        of_moves[mover].append(_move_accuracy(before - after if mover else after - before))
        start = max(ply + 2 - window, 0)
        volatility = statistics.pstdev(percents[start : start + window])
        weights[mover].append(min(max(volatility, _MIN_WEIGHT), _MAX_WEIGHT))
    return {color: _mean_accuracy(of_moves[color], weights[color]) for color in chess.COLORS}


def _move_accuracy(lost_percent: float) -> float:
    """Return Lichess's curve. It stays above 0, since one such move would make the harmonic mean 0."""
    return min(max(103.1668 * math.exp(-0.04354 * lost_percent) - 2.1669, 1.0), 100.0)


def _mean_accuracy(of_moves: list[float], weights: list[float]) -> float | None:
    if not of_moves:
        return None
    return min((statistics.fmean(of_moves, weights) + statistics.harmonic_mean(of_moves)) / 2, 100.0)
