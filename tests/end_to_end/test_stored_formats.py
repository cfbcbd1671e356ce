"""Files of each format version, as a release wrote them. Never regenerate these: add a version beside them."""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from crazyengine.evaluation.loading import open_network
from crazyengine.search.settings import settings_of_model
from DeepCrazyhouse import load_xiangqi_dataset
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.logger import read_points
from driving import STORED as V1
from driving import SUPPORT, convert, invoke, read_games, settings_of, stored_games, uci_moves

V1_POLICY_LOSS = 3.31693
TUNED_CONSTANTS = {"cpuct": 1.764, "fpu_reduction": 0.335, "policy_temperature": 1.879, "check_prior_floor": 0.039}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The samples of v1-packed. Even the smallest sparse model has 1.6 MB, so they are kept in an archive."""
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(V1.with_name("v1-packed") / "samples.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            file = folder / member.name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture
def copy_of(unpacked, tmp_path):
    return lambda name: shutil.copytree(unpacked / name, tmp_path / name)


@pytest.mark.parametrize("format", ["games", "planes"])
def test_version_1_datasets_and_models_open(format, tmp_path):
    (game,) = stored_games(V1 / format)
    assert uci_moves(game) == uci_moves(read_games((V1 / "games.pgn").read_text("utf-8"))[0])
    assert (game.headers["White"], game.next().eval().white().score()) == ("Åke", 50)
    for model, tolerance in (("model.onnx", 1e-4), ("model-int8.onnx", 0.02)):
        assert evaluate_model(V1 / "run" / model, V1 / format)["policy_loss"] == pytest.approx(
            V1_POLICY_LOSS, abs=tolerance
        )
    shutil.copytree(V1 / format, tmp_path / "data")
    (tmp_path / "more.pgn").write_text('[Variant "Crazyhouse"]\n\n1. d4 1-0')
    convert(tmp_path / "more.pgn", tmp_path / "data")
    assert len(stored_games(tmp_path / "data")) == 2


def test_a_version_1_run_continues(tmp_path):
    shutil.copytree(V1 / "run", tmp_path / "run")
    settings = ["blocks=1", "channels=4", "policy_head=conv", "batch_size=8", "optimizer_name=nag", "cpu_count=1"]
    command = ["train", V1 / "games", "-o", tmp_path / "run", *(f"--set={setting}" for setting in settings)]
    assert invoke(*command, "--steps", 1)["policy_loss"] == pytest.approx(V1_POLICY_LOSS, abs=1e-4)
    assert invoke(*command, "--steps", 6)["steps"] == 6


def test_a_version_1_rl_run_continues_with_the_games_of_its_inbox(tmp_path):
    shutil.copytree(V1 / "rl", tmp_path / "rl")
    before = invoke("info", tmp_path / "rl")
    assert (before["generations"], before["games"], before["best"]) == (1, 2, 1)
    settings = ["games_per_generation=2", "batch_size=8", "gate=off", "arena_games=0", "anchor_games=0", "cpu_count=1"]
    after = invoke("rl", "-o", tmp_path / "rl", "--learner", "--generations=2", *(f"--set={s}" for s in settings))
    assert after["history"][0] == before["history"][0]
    assert [len(uci_moves(game).split()) for game in stored_games(tmp_path / "rl/games")] == [6] * 4


def test_version_1_records_and_xiangqi_open():
    assert evaluate_model(V1 / "run", V1 / "rec")["policy_loss"] == pytest.approx(V1_POLICY_LOSS, abs=1e-4)
    assert load_xiangqi_dataset("train", data_dir=V1 / "xiangqi")[1].shape == (3, 28, 10, 9)


def test_version_1_snapshots_history_and_tournament_go_on(tmp_path):
    run = shutil.copytree(V1 / "studied", tmp_path / "run")
    result = invoke("snapshots", run, "--tournament", tmp_path / "elo.png", "--games=4", "--nodes=1")
    assert [row["samples"] for row in result["snapshots"]] == [8 * 32, 8 * 33]
    assert result["tournament"]["new_games"] == 2
    assert read_points(run)[-1]["step"] == 33


def test_a_version_1_sweep_does_not_repeat_its_trial(tmp_path):
    folder = shutil.copytree(V1 / "sweep", tmp_path / "sweep")
    settings = [f"--set={setting}" for setting in ("blocks=1", "channels=4", "batch_size=8", "cpu_count=1")]
    (trial,) = invoke("sweep", V1 / "games", "-o", folder, "--over", "max_lr=0.01", "--steps", 2, *settings)["trials"]
    assert trial["steps"] == 2
    assert not (folder / trial["trial"]).exists()


@pytest.mark.parametrize(
    ("model", "policy_loss", "value_loss"),
    [
        ("sparse-run/model.onnx", 3.599772, 1.015714),
        ("sparse-run/model-int8.onnx", 3.599732, 1.015827),
        ("continuous/model.onnx", 3.637556, 1.013312),
        ("tuned/tuned.onnx", 3.637708, 1.013317),
        ("exported/net-0000.params", 3.316934, 0.980308),
    ],
)
def test_version_1_sparse_and_exported_models_give_their_figures(unpacked, model, policy_loss, value_loss):
    result = invoke("evaluate", unpacked / model, V1 / "games")
    assert (result["policy_loss"], result["value_loss"]) == pytest.approx((policy_loss, value_loss), abs=2e-5)


def test_a_version_1_float16_model_opens(unpacked):
    result = invoke("evaluate", unpacked / "exported/float16.onnx", V1 / "games")
    assert result["policy_loss"] == pytest.approx(V1_POLICY_LOSS, abs=0.002)


def test_a_version_1_sparse_run_continues(unpacked, copy_of):
    command = ["train", V1 / "games", "-o", copy_of("sparse-run"), "--init", unpacked / "start.onnx"]
    command += settings_of(batch_size=2, cpu_count=1)
    assert invoke(*command, "--steps", 2)["policy_loss"] == pytest.approx(3.599772, abs=2e-5)
    assert invoke(*command, "--steps", 4)["steps"] == 4


@pytest.mark.parametrize("name", ["continuous", "killed"])
def test_a_version_1_continuous_run_continues(name, copy_of):
    """The second run is a copy of the first, which went on and died just before it published generation 2."""
    run = copy_of(name)
    before = invoke("info", run)
    assert (before["history"][0]["steps"], before["settings"]["chess960"]) == (3, True)
    settings = settings_of(chess960=True, batch_size=2, cpu_count=1, simulations=4, games_per_generation=2)
    settings += settings_of(max_plies=4, opening_plies=1, uses_per_position=1, seed=1, anchor_games=2, arena_nodes=2)
    after = invoke("rl", "-o", run, "--generations=3", *settings)
    assert after["history"][0] == before["history"][0]
    assert [generation["steps"] > 0 for generation in after["history"]] == [True] * 3
    assert [game.board().chess960 for game in stored_games(run / "games")] == [True] * 6


def test_a_version_1_tuned_model_has_its_constants_and_its_tuning_continues(unpacked, copy_of):
    model = copy_of("tuned") / "tuned.onnx"
    constants = {**TUNED_CONSTANTS, "volatility_weight": 0}  # They were found without it.
    settings = settings_of_model(open_network(model))
    assert {name: getattr(settings, name) for name in constants} == constants
    result = invoke("tune", unpacked / "start.onnx", "-o", model, "--minutes=0.0001", "--nodes=8", "--workers=1")
    assert (result["games"], result["constants"]) == (20, constants)


def test_a_version_1_distilled_dataset_is_not_labelled_again(copy_of):
    result = invoke("distill", V1 / "run/model.onnx", V1 / "games", "-o", copy_of("distilled"), "--device=cpu")
    assert (result["games"], result["positions"], result["new_games"]) == (1, 13, 0)


@pytest.mark.parametrize(
    ("name", "arguments", "positions"),
    [("relabelled", [V1 / "games"], 13), ("taught", ["--games=1", "--variant=crazyhouse"], 356)],
)
def test_a_version_1_engines_labels_are_not_made_again(name, arguments, positions, copy_of, monkeypatch):
    # The dataset knows its teacher by this very command.
    monkeypatch.chdir(SUPPORT)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    result = invoke("teach", "uci:python greedy_engine.py", *arguments, "-o", copy_of(name), "--workers=1")
    assert (result["games"], result["positions"], result["new_games"]) == (1, positions, 0)


def test_a_version_1_imitation_continues(unpacked, copy_of):
    run = copy_of("imitation")
    assert json.loads(open_network(run / "model-int8.onnx").metadata["play"])["nodes"] == 1
    command = ["imitate", unpacked / "ann.pgn", "--player=Ann", "-o", run, "--init", V1 / "run/model.onnx"]
    result = invoke(*command, *settings_of(batch_size=8, cpu_count=1))
    assert (result["games"], result["held_out_games"], result["best_step"]) == (6, 1, 12)


def test_a_version_1_dataset_keeps_its_duplicates_when_it_grows(copy_of, tmp_path):
    data = copy_of("overlapping")
    (tmp_path / "more.pgn").write_text('[Variant "Crazyhouse"]\n\n1. d4 1-0')
    invoke("convert", tmp_path / "more.pgn", "-o", data)
    result = invoke("info", data)
    assert (result["games"], result["positions"]) == (13, 73)
