"""The verdict on a model, tried on players whose strength is known."""

import pytest

from crazyengine.model_paths import bundled_network
from crazyengine.player.levels import highest_measured_level, style_of_level
from crazyengine.player.styles import style_as_metadata
from DeepCrazyhouse.arena.strength import Challenger, Strength, describe_strength
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model


def strength_of(model, games):
    challenger = Challenger(model)
    return challenger.strength(challenger.even_level(), games)


def test_a_level_is_recognised_at_odds():
    model = read_model(bundled_network("3check"))
    models.set_metadata(model, **style_as_metadata(style_of_level("3check", 1300)))
    strength = strength_of(model, 60)
    assert strength["opponent"] == "bundled:3check"
    assert strength["odds"] > 900
    assert strength["level"] == pytest.approx(1300, abs=150)
    assert strength["elo_low"] < 1300 - highest_measured_level("3check") < strength["elo_high"]


@pytest.mark.slow
def test_the_bundled_network_is_as_strong_as_itself():
    strength = strength_of(bundled_network("antichess"), 200)
    assert strength["elo"] == pytest.approx(0, abs=130)
    assert strength["games"] > 180


def test_a_deadline_that_has_passed_leaves_one_round():
    assert Challenger(bundled_network("3check")).strength(600, 1000, deadline=0)["games"] == 20


def test_the_sentence():
    strength = Strength(
        opponent="bundled:chess", elo=-702.4, elo_low=-850, elo_high=-555, games=60, odds=650, level=1900
    )
    assert describe_strength(strength) == (
        "At equal time it scores -702 Elo (-850 to -555, 60 games at odds of 650) against bundled:chess: "
        "about level 1900 of `play`."
    )
    assert "below the lowest level" in describe_strength(strength | {"level": 250})
