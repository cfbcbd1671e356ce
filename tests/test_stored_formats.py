"""Files of each format version, as a release wrote them. Never regenerate these: add a version beside them."""

import shutil

import pytest

from DeepCrazyhouse import load_xiangqi_dataset
from DeepCrazyhouse.training.evaluation import evaluate_model
from DeepCrazyhouse.training.logger import read_points
from driving import STORED as V1
from driving import convert, invoke, read_games, stored_games, uci_moves

V1_POLICY_LOSS = 3.31693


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
    (tmp_path / "more.pgn").write_text("1. d4 1-0")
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
