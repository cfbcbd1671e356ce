"""The statistics, on simulated players of known strength."""

import math

import numpy as np
import pytest

from DeepCrazyhouse.arena.elo import Sprt, estimate_elo, rate_players

DRAW_RATE = 0.2


def pair_points(rng, elo, count):
    """The half-points that the first player scores in each of `count` game pairs, whose openings favour one colour."""
    expected_score = 1 / (1 + 10 ** (-elo / 400))
    opening_bias = rng.uniform(-0.1, 0.1, (count, 1)) * [1, -1]
    win_rate = expected_score - DRAW_RATE / 2 + opening_bias
    luck = rng.random((count, 2))
    is_win = luck < win_rate
    is_win_or_draw = luck < win_rate + DRAW_RATE
    return is_win.sum(axis=1) + is_win_or_draw.sum(axis=1)


def pentanomial(rng, elo, count):
    return np.bincount(pair_points(rng, elo, count), minlength=5).tolist()


@pytest.mark.parametrize(("elo", "count"), [(0, 20), (100, 100), (-200, 50)])
def test_the_interval_holds_the_truth_19_times_in_20(elo, count):
    rng = np.random.default_rng(0)
    estimates = [estimate_elo(pentanomial(rng, elo, count)) for _ in range(1000)]
    assert 0.93 < np.mean([estimate.elo_low <= elo <= estimate.elo_high for estimate in estimates]) < 0.98


def test_known_values_and_extremes():
    assert estimate_elo([0, 0, 50, 0, 50]).elo == pytest.approx(400 * math.log10(3))
    for count in (1, 10, 1000):
        sweep = estimate_elo([0, 0, 0, 0, count])
        loss = estimate_elo([count, 0, 0, 0, 0])
        level = estimate_elo([0, 0, count, 0, 0])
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
    rng = np.random.default_rng(0)
    sprt = Sprt(0, 60)
    verdicts = []
    for _ in range(200):
        counts = [0] * 5
        for points in pair_points(rng, elo, 2000):
            counts[points] += 1
            if verdict := sprt.verdict(counts):
                verdicts.append(verdict)
                break
    assert len(verdicts) == 200
    assert 1 <= verdicts.count(wrong) <= 18


def test_a_round_robin_recovers_known_strengths():
    rng = np.random.default_rng(0)
    truth = [-100, -20, 0, 120]
    matches = {(i, j): pentanomial(rng, truth[i] - truth[j], 1000) for i in range(4) for j in range(i + 1, 4)}
    for strength, rating in zip(truth, rate_players(4, matches), strict=True):
        assert rating["elo"] == pytest.approx(strength, abs=10)
        assert 6 < rating["elo_high"] - rating["elo_low"] < 20
    swept = rate_players(3, dict.fromkeys([(0, 1), (0, 2), (1, 2)], (0, 0, 0, 0, 10)))
    assert np.isfinite([list(rating.values()) for rating in swept]).all()
    assert swept[0]["elo"] > swept[1]["elo"] > swept[2]["elo"]
    assert [rating["games"] for rating in swept] == [40] * 3
