"""Elo and sequential tests from pairs of games.

The two games of a pair share an opening, so the pair is the independent trial. `pairs` counts those in which the
first player scored 0, 1/2, 1, 3/2 and 2.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array

_SCORES = np.linspace(0, 1, 5)
_PRIOR = 0.2  # one imagined pair, spread over the outcomes, keeps the variance above zero
_ELO_PER_LOGIT = 400 / math.log(10)
_RESAMPLES = 1000


class Elo(NamedTuple):
    """An estimate with its 95% interval."""

    elo: float
    elo_low: float
    elo_high: float


def _moments(pairs: Sequence[int]) -> tuple[float, float]:
    """The mean and variance of a pair's score, with the prior."""
    weights = np.array(pairs) + _PRIOR
    mean = float(np.average(_SCORES, weights=weights))
    return mean, float(np.average((_SCORES - mean) ** 2, weights=weights))


def estimate_elo(pairs: Sequence[int]) -> Elo:
    mean, variance = _moments(pairs)
    score = float(np.average(_SCORES, weights=pairs))
    if score in (0, 1):  # a clean sweep counts as if there were one more game, drawn
        games = 2 * sum(pairs)
        score = (games * score + 0.5) / (games + 1)
    elo = _ELO_PER_LOGIT * math.log(score / (1 - score))
    margin = 1.96 * _ELO_PER_LOGIT * math.sqrt(variance / sum(pairs)) / (mean * (1 - mean))
    return Elo(elo, elo - margin, elo + margin)


@dataclass(frozen=True)
class Sprt:
    """Is the first player `elo1` stronger (H1), or only `elo0` (H0)? Either answer is wrong once in twenty at most."""

    elo0: float
    elo1: float
    bound = math.log(0.95 / 0.05)

    def __post_init__(self) -> None:
        if not -2000 <= self.elo0 < self.elo1 <= 2000:
            raise InputError("An SPRT needs two Elo differences, the lower first, such as 0 20.")

    def likelihood_ratio(self, pairs: Sequence[int]) -> float:
        """Its logarithm, in the normal approximation."""
        mean, variance = _moments(pairs)
        low, high = (1 / (1 + math.exp(-elo / _ELO_PER_LOGIT)) for elo in (self.elo0, self.elo1))
        return sum(pairs) * (high - low) * (2 * mean - low - high) / (2 * variance)

    def verdict(self, pairs: Sequence[int]) -> str | None:
        ratio = self.likelihood_ratio(pairs)
        return "H1" if ratio >= self.bound else "H0" if ratio <= -self.bound else None


def _fit(points: Array) -> Array:
    """Bradley-Terry ratings with mean zero. `points[..., i, j]` is what player i scored against j."""
    games, strengths = points + points.swapaxes(-1, -2), np.ones(points.shape[:-1])
    for _ in range(500):  # Newman's iteration, damped
        shares = 1 / (strengths[..., :, None] + strengths[..., None, :])
        won, lost = (points * shares * strengths[..., None, :]).sum(-1), ((games - points) * shares).sum(-1)
        strengths = np.sqrt(strengths * won / lost)
    ratings: Array = _ELO_PER_LOGIT * np.log(strengths)
    centred: Array = ratings - ratings.mean(-1, keepdims=True)
    return centred


def rate_players(count: int, matches: Mapping[tuple[int, int], Sequence[int]]) -> list[Elo]:
    """Ratings around their mean from the pairs of every match. The intervals come from a Bayesian bootstrap."""
    rng, points = np.random.default_rng(0), np.zeros((1 + _RESAMPLES, count, count))
    for (i, j), pairs in matches.items():
        weights = np.array(pairs) + _PRIOR
        scores = np.r_[_moments(pairs)[0], rng.dirichlet(weights, _RESAMPLES) @ _SCORES].clip(1e-6, 1 - 1e-6)
        points[:, i, j], points[:, j, i] = sum(pairs) * scores, sum(pairs) * (1 - scores)
    ratings = _fit(points)
    low, high = np.percentile(ratings[1:], [2.5, 97.5], axis=0)
    return [Elo(*map(float, row)) for row in zip(ratings[0], low, high, strict=True)]
