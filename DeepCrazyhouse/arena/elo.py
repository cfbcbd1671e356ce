"""Elo, the sequential probability ratio test (SPRT) and round-robin ratings, all from game pairs.

The two games of a pair share an opening, so their results are correlated and the pair is the independent trial. As in
fishtest, a match is summed up by its pentanomial: the numbers of pairs in which the first player scored 0, 1/2, 1, 3/2
and 2 points.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from crazyengine.errors import InputError
from crazyengine.jit import Array

PAIR_OUTCOMES = 5

_SCORE_OF_OUTCOME = np.linspace(0, 1, PAIR_OUTCOMES)  # The first player's points per game.
_PRIOR_PAIRS = 1 / PAIR_OUTCOMES  # One imagined pair, spread over the outcomes, keeps the variance above zero.
_ELO_PER_LOGIT = 400 / math.log(10)
_Z_95 = 1.96  # A 95% interval reaches this many standard errors to each side.

_MAX_SPRT_ELO = 2000
_LLR_BOUND = math.log(0.95 / 0.05)  # Wald's bound for alpha = beta = 0.05.

_BOOTSTRAP_SAMPLES = 1000
_FIT_ITERATIONS = 500
_MIN_SCORE = 1e-6  # A score of exactly 0 or 1 would make a rating infinite.

SprtVerdict = Literal["H0", "H1"]


class Elo(NamedTuple):
    """An estimate with its 95% interval."""

    elo: float
    elo_low: float
    elo_high: float


class Rating(TypedDict):
    """A player's Elo relative to the mean of all players, with its 95% interval."""

    games: int
    elo: float
    elo_low: float
    elo_high: float


def _mean_and_variance(pentanomial: Sequence[int]) -> tuple[float, float]:
    """The mean and the variance of a pair's score per game, with the prior included."""
    weights = np.array(pentanomial) + _PRIOR_PAIRS
    mean = float(np.average(_SCORE_OF_OUTCOME, weights=weights))
    variance = float(np.average((_SCORE_OF_OUTCOME - mean) ** 2, weights=weights))
    return mean, variance


def _expected_score(elo: float) -> float:
    return 1 / (1 + math.exp(-elo / _ELO_PER_LOGIT))


def estimate_elo(pentanomial: Sequence[int]) -> Elo:
    """The logistic Elo by which the first player is stronger. The match must have at least one pair."""
    pairs = sum(pentanomial)
    score = float(np.average(_SCORE_OF_OUTCOME, weights=pentanomial))
    if score in (0, 1):
        # A clean sweep would give an infinite Elo, so it counts as if one more game had been drawn.
        games = 2 * pairs
        score = (games * score + 0.5) / (games + 1)
    elo = _ELO_PER_LOGIT * math.log(score / (1 - score))

    # The slope of the logit, 1 / (mean * (1 - mean)), carries the score's standard error over to Elo.
    mean, variance = _mean_and_variance(pentanomial)
    standard_error = math.sqrt(variance / pairs)
    margin = _Z_95 * _ELO_PER_LOGIT * standard_error / (mean * (1 - mean))
    return Elo(elo=elo, elo_low=elo - margin, elo_high=elo + margin)


@dataclass(frozen=True)
class Sprt:
    """A test of whether the first player is stronger by `elo1` (H1) or only by `elo0` (H0).

    Each verdict is wrong at most once in twenty tests.
    """

    elo0: float
    elo1: float

    def __post_init__(self) -> None:
        if not -_MAX_SPRT_ELO <= self.elo0 < self.elo1 <= _MAX_SPRT_ELO:
            raise InputError("An SPRT needs two Elo differences, the lower first, such as 0 20.")

    def llr(self, pentanomial: Sequence[int]) -> float:
        """The log-likelihood ratio of H1 to H0, in the normal approximation."""
        mean, variance = _mean_and_variance(pentanomial)
        score0 = _expected_score(self.elo0)
        score1 = _expected_score(self.elo1)
        return sum(pentanomial) * (score1 - score0) * (2 * mean - score0 - score1) / (2 * variance)

    def verdict(self, pentanomial: Sequence[int]) -> SprtVerdict | None:
        """The hypothesis that is accepted, or None while more games are needed."""
        llr = self.llr(pentanomial)
        if llr >= _LLR_BOUND:
            return "H1"
        if llr <= -_LLR_BOUND:
            return "H0"
        return None


def _fit_bradley_terry(points: Array) -> Array:
    """Ratings with a mean of zero. `points[..., i, j]` is what player i scored against player j.

    This is Newman's iteration. It is damped by taking the geometric mean of the old strength and the new one.
    """
    games = points + points.swapaxes(-1, -2)
    strengths = np.ones(points.shape[:-1])
    for _ in range(_FIT_ITERATIONS):
        opponent_strengths = strengths[..., None, :]
        weights = 1 / (strengths[..., :, None] + opponent_strengths)
        weighted_wins = (points * weights * opponent_strengths).sum(-1)
        weighted_losses = ((games - points) * weights).sum(-1)
        strengths = np.sqrt(strengths * weighted_wins / weighted_losses)
    ratings: Array = _ELO_PER_LOGIT * np.log(strengths)
    centred: Array = ratings - ratings.mean(-1, keepdims=True)
    return centred


def rate_players(count: int, matches: Mapping[tuple[int, int], Sequence[int]]) -> list[Rating]:
    """Rate `count` players around their mean. `matches[i, j]` is the pentanomial of player i against player j.

    The intervals come from a Bayesian bootstrap of the pairs.
    """
    rng = np.random.default_rng(0)
    # The first cross table holds the real scores, and each of the others holds a bootstrap sample.
    points = np.zeros((1 + _BOOTSTRAP_SAMPLES, count, count))
    games = np.zeros(count, int)
    for (i, j), pentanomial in matches.items():
        games[[i, j]] += 2 * sum(pentanomial)
        real_score, _ = _mean_and_variance(pentanomial)
        sampled_outcomes = rng.dirichlet(np.array(pentanomial) + _PRIOR_PAIRS, _BOOTSTRAP_SAMPLES)
        scores = np.concatenate([[real_score], sampled_outcomes @ _SCORE_OF_OUTCOME])
        scores = scores.clip(_MIN_SCORE, 1 - _MIN_SCORE)
        points[:, i, j] = sum(pentanomial) * scores
        points[:, j, i] = sum(pentanomial) * (1 - scores)
    ratings = _fit_bradley_terry(points)
    lows, highs = np.percentile(ratings[1:], [2.5, 97.5], axis=0)
    return [
        Rating(games=games.item(i), elo=ratings.item(0, i), elo_low=lows.item(i), elo_high=highs.item(i))
        for i in range(count)
    ]
