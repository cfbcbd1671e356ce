"""The statistics, on simulated players of known strength."""

import math

import numpy as np
import pytest

from DeepCrazyhouse.arena.elo import Sprt, estimate_elo, rate_players


def pair_points(rng, elo, count):
    """Half-points of pairs whose openings favour one colour, with a fifth of the games drawn."""
    score = 1 / (1 + 10 ** (-elo / 400))
    wins = score - 0.1 + rng.uniform(-0.1, 0.1, (count, 1)) * [1, -1]
    luck = rng.random((count, 2))
    return (1 * (luck < wins) + (luck < wins + 0.2)).sum(axis=1)


def pairs(rng, elo, count):
    return np.bincount(pair_points(rng, elo, count), minlength=5).tolist()


@pytest.mark.parametrize(("elo", "count"), [(0, 20), (100, 100), (-200, 50)])
def test_the_interval_holds_the_truth_19_times_in_20(elo, count):
    rng = np.random.default_rng(0)
    estimates = [estimate_elo(pairs(rng, elo, count)) for _ in range(1000)]
    assert 0.93 < np.mean([low <= elo <= high for _, low, high in estimates]) < 0.98


def test_known_values_and_extremes():
    assert estimate_elo([0, 0, 50, 0, 50]).elo == pytest.approx(400 * math.log10(3))
    for count in (1, 10, 1000):
        sweep, loss, level = (estimate_elo(np.eye(5, dtype=int)[place] * count) for place in (4, 0, 2))
        assert sweep.elo_low < sweep.elo < sweep.elo_high < math.inf
        assert count == 1 or sweep.elo_low > 0
        assert loss.elo_high == pytest.approx(-sweep.elo_low)
        assert level.elo_low < level.elo == 0 < level.elo_high


@pytest.mark.parametrize("count", [1, 10, 500])
def test_a_clean_sweep_counts_as_if_one_more_game_were_drawn(count):
    odds = (2 * count + 0.5) / 0.5
    assert estimate_elo([0, 0, 0, 0, count]).elo == pytest.approx(400 * math.log10(odds))
    assert estimate_elo([count, 0, 0, 0, 0]).elo == pytest.approx(-400 * math.log10(odds))


@pytest.mark.parametrize(("elo", "wrong"), [(0, "H1"), (60, "H0")])
def test_the_sprt_errs_about_once_in_twenty(elo, wrong):
    rng, test, verdicts = np.random.default_rng(0), Sprt(0, 60), []
    for _ in range(200):
        counts = [0] * 5
        for points in pair_points(rng, elo, 2000):
            counts[points] += 1
            if verdict := test.verdict(counts):
                verdicts.append(verdict)
                break
    assert len(verdicts) == 200
    assert 1 <= verdicts.count(wrong) <= 18


def test_a_round_robin_recovers_known_strengths():
    rng, truth = np.random.default_rng(0), [-100, -20, 0, 120]
    matches = {(i, j): pairs(rng, truth[i] - truth[j], 1000) for i in range(4) for j in range(i + 1, 4)}
    for strength, (elo, low, high) in zip(truth, rate_players(4, matches), strict=True):
        assert elo == pytest.approx(strength, abs=10)
        assert 6 < high - low < 20
    swept = rate_players(3, dict.fromkeys([(0, 1), (0, 2), (1, 2)], (0, 0, 0, 0, 10)))
    assert np.isfinite(swept).all()
    assert swept[0].elo > swept[1].elo > swept[2].elo
