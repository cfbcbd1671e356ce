"""The settings that are in force in a run, given the user's, the network and the cores."""

from pathlib import Path

import pytest

from crazyengine.errors import InputError
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.resolution import RunSettings, resolve
from DeepCrazyhouse.rl.timing import games_of_generation
from evaluators import lively_model


def sparse_run(cores=1, width=256, **given):
    return RunSettings.of(resolve(RLConfig(**given), lively_model("chess", width), cores), Path())


def depth_and_uses(settings):
    return settings.selfplay.simulations, settings.loop.uses_per_position


def test_each_record_has_its_own_values_and_is_frozen():
    settings = sparse_run(max_lr=0.002, simulations=9, window_positions=500, cpu_count=3, minutes=5)
    assert (settings.training.max_lr, settings.training.schedule, settings.training.minutes) == (0.002, "cosine", None)
    assert (settings.selfplay.simulations, settings.loop.window_positions, settings.loop.minutes) == (9, 500, 5)
    assert settings.training.cpu_count == settings.selfplay.cpu_count == 3
    assert not hasattr(settings.loop, "max_lr")
    for record, key in ((settings.training, "seed"), (settings.selfplay, "seed"), (settings.loop, "window")):
        with pytest.raises(InputError, match="frozen"):
            setattr(record, key, 1)


def test_generations_grow_unless_their_size_is_given():
    loop = sparse_run().loop
    assert [games_of_generation(loop, number) for number in (1, 2, 3, 7, 10**6)] == [250, 500, 1000, 8000, 8000]
    assert games_of_generation(sparse_run(games_per_generation=900).loop, 1) == 900


@pytest.mark.parametrize("cores", [1, 4, 5, 30, 1000])
def test_more_cores_search_deeper_and_never_ask_more_of_the_learner(cores):
    assert depth_and_uses(sparse_run(cores=4)) == (64, 2)
    simulations, uses = depth_and_uses(sparse_run(cores))
    assert uses >= 1
    assert cores * uses / simulations <= 1.01 * 4 * 2 / 64
    assert depth_and_uses(sparse_run(cores, simulations=10, uses_per_position=7)) == (10, 7)


def test_training_after_self_play_needs_no_fitting_to_the_cores():
    assert depth_and_uses(sparse_run(cores=64, continuous=False)) == (64, 2)


def test_a_wider_network_leaves_the_learner_less_time():
    assert sparse_run(30, width=512).selfplay.simulations > sparse_run(30, width=256).selfplay.simulations
