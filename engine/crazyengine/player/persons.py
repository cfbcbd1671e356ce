"""Choosing a move as a person does: from those that come to mind, and with more or less care.

One network, the proposer, says which moves are natural. A short search by a strong one, the judge, says what each of
them loses. The person's caution sets how much that counts. In a known opening, the person's habits come first.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.interfaces import Evaluator
from crazyengine.jit import Array
from crazyengine.rules.boards import move_to_chess
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line, RootMoves

JUDGE_NODES = 200

_MIN_SHARE_OF_THE_MOST_NATURAL = 0.01  # A move that is less likely than this does not come to mind.
_MAX_NATURAL_MOVES = 10
_MAX_VALUE = 0.99  # Beyond this, the judge's values differ by little more than noise.
_SCORE_OF_A_MATE = 4.0  # It lies well above the score of any value.
_MAX_LOSS = 1.0  # Without a limit, a careless person would walk into every mate.
_WON_VALUE = 0.8
_PLIES_WITHOUT_PROGRESS = 16
_GAMES_THAT_INTUITION_COUNTS_FOR = 0.5

Openings = Mapping[str, Mapping[str, float]]
"""For the EPD of a position, in how many games each move was played there. An old game counts for less than one."""


class Person(NamedTuple):
    proposer: Evaluator
    judge: Evaluator
    # A move that loses a score of 1 / caution is e times less likely, and a score of 1 is 543 centipawns. Below 0, a
    # natural move that loses is likelier. That is how a weak player errs, where a high temperature gives odd moves.
    caution: float
    openings: Openings = MappingProxyType({})


class Ideas(NamedTuple):
    """What comes to a person's mind in a position. Each mapping has the moves that the judge is to search."""

    priors: dict[int, float]
    habits: dict[int, float]  # The move's games in the person's openings.
    is_ending: bool


def _is_ending(board: chess.Board) -> bool:
    """Whether the opponent has only a king and pawns, or the game goes nowhere. Winning it then takes a plan."""
    opponents_pieces = board.occupied_co[not board.turn] & ~board.kings & ~board.pawns
    return not opponents_pieces or board.halfmove_clock >= _PLIES_WITHOUT_PROGRESS


def ideas_of(person: Person, board: chess.Board, proposed: RootMoves) -> Ideas:
    """Return the natural ones of the `proposed` moves and those of the person's openings, or in an ending all."""
    played_here = person.openings.get(board.epd(), {}) if person.openings else {}
    ideas = Ideas(priors={}, habits={}, is_ending=_is_ending(board))
    min_prior = _MIN_SHARE_OF_THE_MOST_NATURAL * proposed.priors.max()
    order = np.argsort(-proposed.priors, kind="stable")
    for rank, (move, prior) in enumerate(zip(proposed.moves[order].tolist(), proposed.priors[order], strict=True)):
        games = played_here.get(move_to_chess(move, board.chess960).uci(), 0) if played_here else 0
        if games or ideas.is_ending or (rank < _MAX_NATURAL_MOVES and prior >= min_prior):
            ideas.priors[move] = prior
            ideas.habits[move] = games
    return ideas


class Choice(NamedTuple):
    """The moves between which a person chooses. Each array has an entry for each of the judge's `lines`."""

    lines: list[Line]  # The best comes first.
    priors: Array
    habits: Array
    losses: Array  # The score that a move gives away.
    is_won_ending: bool

    @classmethod
    def of(cls, ideas: Ideas, forest: Forest, t: int) -> "Choice":
        """Join the ideas with the verdict of the tree that has searched them."""
        lines = forest.lines(t, len(ideas.priors))
        scores = np.array([_score(line) for line in lines])
        is_searched = np.array([line.visits > 0 for line in lines])
        if is_searched.any():
            scores[~is_searched] = scores[is_searched].min()
        return cls(
            lines=lines,
            priors=np.array([ideas.priors[line.moves[0]] for line in lines]),
            habits=np.array([ideas.habits[line.moves[0]] for line in lines]),
            # A move with few visits may seem better than the best, but that is luck.
            losses=np.clip(scores[0] - scores, 0, _MAX_LOSS),
            is_won_ending=ideas.is_ending and lines[0].value >= _WON_VALUE,
        )

    def chances(self, caution: float, temperature: float) -> Array:
        """Return how likely each line is to be played. With a `temperature` of 0, the likeliest always is."""
        if self.is_won_ending:
            # People rarely play on until mate, so their games do not teach how it is done.
            return _only(0, len(self.lines))
        logits = np.log(np.maximum(self.priors, np.finfo(np.float32).tiny)) - caution * self.losses
        weights = np.exp(logits - logits.max())
        weights = _GAMES_THAT_INTUITION_COUNTS_FOR * weights / weights.sum() + self.habits
        if not temperature:
            return _only(int(weights.argmax()), len(self.lines))
        weights /= weights.max()
        if not self.habits.any():  # An opening is played as often as the person plays it, at any strength.
            weights **= 1 / temperature
        weights[(weights < _MIN_SHARE_OF_THE_MOST_NATURAL) & (self.habits == 0)] = 0
        chances: Array = weights / weights.sum()
        return chances


def _score(line: Line) -> float:
    """Return a line's worth on a scale on which a piece counts as much for the winning side as in an even game."""
    if line.mate is not None:
        return _SCORE_OF_A_MATE if line.mate > 0 else -_SCORE_OF_A_MATE
    return float(np.arctanh(min(max(line.value, -_MAX_VALUE), _MAX_VALUE)))


def _only(index: int, count: int) -> Array:
    return np.eye(1, count, index).ravel()
