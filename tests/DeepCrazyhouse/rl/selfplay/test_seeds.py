"""Two folders get different games, unless a seed is given."""

import shutil

import pytest

from driving import STORED, invoke, settings_of, stored_games, uci_moves
from outside_engines import GREEDY

BRIEF = settings_of(simulations=2, max_plies=12, cpu_count=1)


def moves_in(folder):
    return {uci_moves(game) for game in stored_games(folder)}


def check_seeds(command, seed, tmp_path):
    for name, given in {"a": [], "b": [], "c": [seed], "d": [seed]}.items():
        invoke(*command, "-o", tmp_path / name, "--games=2", *given)
    assert not moves_in(tmp_path / "a") & moves_in(tmp_path / "b")
    assert moves_in(tmp_path / "c") == moves_in(tmp_path / "d")
    # A folder of version 1 holds the games of this seed, and is continued without it.
    for name in "ac":
        assert invoke(*command, "-o", tmp_path / name, "--games=3")["new_games"] == 1
        assert len(moves_in(tmp_path / name)) == 3


def test_self_play(tmp_path):
    check_seeds(["selfplay", STORED / "run/model.onnx", *BRIEF, "--device=cpu"], "--set=seed=42", tmp_path)


@pytest.mark.slow
def test_an_engines_games(tmp_path):
    check_seeds(["teach", GREEDY, "--variant=crazyhouse", "--workers=1"], "--seed=0", tmp_path)


def test_the_games_of_a_run(tmp_path, monkeypatch):
    def stop(*_, **__):
        raise MemoryError

    monkeypatch.setattr("DeepCrazyhouse.process_pool.ProcessPool.start", lambda _: None)
    monkeypatch.setattr("DeepCrazyhouse.rl.update_trainer.ReplayWindow", stop)
    for name, given in {"a": [], "b": [], "c": ["--set=seed=1"], "d": ["--set=seed=1"]}.items():
        shutil.copytree(STORED / "rl", tmp_path / name, ignore=shutil.ignore_patterns("inbox"))
        with pytest.raises(MemoryError):
            invoke("rl", "-o", tmp_path / name, *BRIEF, "--set=games_per_generation=2", "--device=cpu", *given)
    assert moves_in(tmp_path / "a/games") & moves_in(tmp_path / "b/games") == moves_in(STORED / "rl/games")
    assert moves_in(tmp_path / "c/games") == moves_in(tmp_path / "d/games")
