"""Files of each format version, as a release wrote them. Never regenerate these: add a version beside them."""

import shutil

import pytest

from DeepCrazyhouse.training.evaluation import evaluate_model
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
