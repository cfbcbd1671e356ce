"""The setting `features`, and starting from a network that has others."""

import numpy as np
import pytest

from crazyengine.errors import InputError
from crazyengine.evaluation.loading import open_network
from crazyengine.interfaces import POLICY, VALUE, WDL
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import positions_of_game
from DeepCrazyhouse.kinds.table import Architecture, build_network, read_float32_model, reshaped_start
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from driving import invoke, settings_of
from evaluators import lively_model
from random_games import random_game

USUAL = (
    "chess-sparse+attack_pairs+move_risks+move_flights+move_defence+material_sets+exchanges+forks"
    "+weak_pawns+pawn_contacts+open_files+bishops_pawns+outposts+passer_paths+passer_kings+opposition-move_safety"
)
BRIEF = settings_of(games_per_generation=8, simulations=4, max_plies=30, anchor_games=0, cpu_count=1, start_games=0)


def outputs_of(model, variant):
    network = open_network(model.SerializeToString())
    return network(network.layout.encode(positions_of_game(random_game(variant, 0, plies=60))))


@pytest.mark.parametrize(
    ("features", "name"),
    [
        (None, USUAL),
        ("default", USUAL),
        ("-attack_pairs", USUAL.replace("+attack_pairs", "")),
        ("default-move_risks, +move_safety", USUAL.replace("+move_risks", "").replace("-move_safety", "")),
    ],
)
def test_the_setting_changes_the_usual_groups(features, name):
    model = build_network(Architecture(model_type="sparse", width=32, features=features), find_layout("chess-sparse"))
    assert models.metadata(model)["layout"] == name


def test_a_list_names_all_groups_and_the_model_states_them():
    model = lively_model("chess", 32, features="move_target, pieces")
    assert models.metadata(model)["features"] == "pieces,move_target"
    assert models.arrays(model)["position.table"].shape == (1 + 2 * 6 * 64 * 4, 32)
    assert not np.ptp(outputs_of(lively_model("chess", 32, features="move_target"), "chess")[VALUE])


def test_a_new_group_leaves_a_network_as_it_was():
    start = lively_model("chess", features="-attack_pairs-move_flights")
    widened = reshaped_start(Architecture(features="default"), start)
    assert models.metadata(widened)["layout"] == USUAL
    for name, expected in outputs_of(start, "chess").items():
        np.testing.assert_allclose(outputs_of(widened, "chess")[name], expected, atol=1e-5)


def test_a_network_of_the_first_release_keeps_its_opinions_and_gains_draws():
    start = read_float32_model("bundled:crazyhouse")
    before = outputs_of(start, "crazyhouse")
    after = outputs_of(reshaped_start(Architecture(features="-move_risks+move_safety"), start), "crazyhouse")
    np.testing.assert_allclose(after[POLICY], before[POLICY], atol=1e-4)
    np.testing.assert_allclose(after[VALUE], before[VALUE], atol=0.06)
    assert WDL in after.keys() - before.keys()


@pytest.fixture
def first_release(tmp_path_factory):
    path = tmp_path_factory.mktemp("start") / "model.onnx"
    path.write_bytes(lively_model("chess", first_release=True).SerializeToString())
    return path


def test_a_run_goes_on_from_the_first_release_with_new_features_and_meets_it(mx, first_release, tmp_path):
    command = ["rl", "-o", tmp_path, "--init", first_release, *BRIEF]
    invoke(*command, "--set=features=default", "--generations=1")
    assert invoke(*command, "--generations=2")["generations"] == 2
    assert open_network(tmp_path / "model.onnx").layout.name == USUAL
    with pytest.raises(InputError, match="features cannot change"):
        invoke(*command, "--set=features=-mobility", "--generations=3")
    assert invoke("arena", tmp_path, first_release, "--games=2", "--nodes=8")["games"] == 2


def test_without_the_setting_a_start_keeps_its_shape(mx, first_release, tmp_path):
    invoke("rl", "-o", tmp_path, "--init", first_release, "--generations=1", *BRIEF)
    assert open_network(tmp_path / "model.onnx").layout.name == "chess-sparse"


def test_a_sweep_takes_a_group_out(mx, data, tmp_path):
    options = ["--config=sparse", "--steps=2", *settings_of(width=32, cpu_count=1, val_positions=64)]
    invoke("sweep", data, "-o", tmp_path, "--over=features=default,-mobility", *options)
    stated = [models.metadata(read_model(file))["features"] for file in tmp_path.glob("*/model.onnx")]
    assert sorted("mobility" in features for features in stated) == [False, True]
