"""A continued run keeps its settings, and no setting is ignored in silence."""

import pytest

from DeepCrazyhouse import InputError, TrainConfig, TrainerAgent
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.setup import open_run
from DeepCrazyhouse.storage import write_record
from DeepCrazyhouse.training.logger import read_points
from driving import STORED, TINY, invoke, settings_of, stored_games

SMALL = {"width": 32, "cpu_count": 1, "simulations": 4, "games_per_generation": 4, "max_plies": 20, "anchor_games": 0}


def test_rl_keeps_what_a_command_leaves_out(tmp_path):
    settings = settings_of(**SMALL, chess960=True, seed=1, max_lr=0.0003)
    first = invoke("rl", "-o", tmp_path, "--config=sparse", "--variant=chess", "--generations=1", *settings)
    second = invoke("rl", "-o", tmp_path, "--generations=2", "--set=simulations=6")
    assert second["settings"] == first["settings"] | {"generations": 2, "simulations": 6}
    assert [game.board().chess960 for game in stored_games(tmp_path / "games")] == [True] * 8
    assert invoke("rl", "-o", tmp_path)["history"] == second["history"]

    # A default that depends on another setting follows that one, and one length replaces the other.
    third = invoke("rl", "-o", tmp_path, *settings_of(gate="score", chess960=False, minutes=0.0001))["settings"]
    assert (third["chess960"], third["simulations"]) == (False, 6)
    assert third.keys().isdisjoint({"arena_games", "generations"})


def test_rl_counts_what_it_deletes(tmp_path, caplog):
    settings = settings_of(**SMALL, max_disk_gb=1e-6)
    result = invoke("rl", "-o", tmp_path, "--config=sparse", "--generations=3", *settings)
    assert result["games"] - result["deleted_games"] == len(stored_games(tmp_path / "games")) == 4
    assert caplog.text.count("Deleted the 4 games and the network of generation") == 2


def test_train_keeps_what_a_command_leaves_out(data, run, tmp_path):
    settings = settings_of(**TINY, optimizer_name="nag", mirror=False)
    invoke("train", data, "-o", tmp_path, "--init", run, "--steps=2", *settings)
    before = invoke("info", tmp_path)["settings"]
    assert invoke("train", data, "-o", tmp_path)["steps"] == 2
    assert invoke("train", data, "-o", tmp_path, "--steps=3")["steps"] == 3
    assert invoke("info", tmp_path)["settings"] == before | {"total_it": 3}
    with pytest.raises(InputError, match="mirror was False and is now True"):
        invoke("train", data, "-o", tmp_path, "--set=mirror=true")


def test_a_sparse_run_of_train_stays_sparse(data, tmp_path):
    invoke("train", data, "-o", tmp_path, "--config=sparse", "--steps=1", *settings_of(width=32, batch_size=256))
    assert invoke("train", data, "-o", tmp_path, "--steps=2")["samples"] == 512


@pytest.mark.parametrize("key", ["use_wdl", "use_plys_to_end", "select_policy_from_plane"])
@pytest.mark.parametrize("command", ["train", "rl"])
def test_a_sparse_network_refuses_heads_that_it_lacks(command, key, tmp_path):
    data = [STORED / "games"] if command == "train" else []
    with pytest.raises(InputError, match=f"{key} is a setting of convolutional networks"):
        invoke(command, *data, "-o", tmp_path, "--config=sparse", f"--set={key}=true")


@pytest.mark.parametrize("key", ["plys_to_end_loss_factor", "mirror"])
def test_train_names_a_setting_without_effect(key, caplog):
    TrainerAgent(None, STORED / "games", TrainConfig(model_type="sparse", **{key: 1}), warn_of_data=False)
    assert caplog.text.count("has no effect") == caplog.text.count(f"{key} has no effect") == 1


def test_rl_names_each_setting_without_effect_and_no_other(tmp_path, caplog):
    unused = {"dirichlet_alpha": 1, "fast_simulations": 2, "window": 2, "supervised_share": 0.5, "sprt_elo1": 9}
    open_run(RLConfig(export_dir=tmp_path, model_type="sparse", **SMALL, **unused), None, None)
    assert {message.split()[0] for message in caplog.messages if "has no effect" in message} == set(unused)


def test_a_continued_run_of_train_still_adds_validations_to_a_short_curve(data, tmp_path):
    settings = settings_of(**TINY | {"val_positions": 8})
    invoke("train", data, "-o", tmp_path, "--steps=1", *settings)
    invoke("train", data, "-o", tmp_path, "--steps=120")
    assert sum("val/loss" in point for point in read_points(tmp_path)) > 2


def test_rl_keeps_the_defaults_that_it_began_with(tmp_path):
    request = RLConfig(export_dir=tmp_path, model_type="sparse", width=32)
    began = open_run(request, None, None, playing_cores=30)
    write_record(tmp_path / "rl.json", began)
    assert began.settings["simulations"] > 64
    assert open_run(request, None, None, playing_cores=2).settings == began.settings


def test_the_anchor_that_a_user_names_is_not_deleted(tmp_path):
    invoke("rl", "-o", tmp_path, "--config=sparse", "--generations=2", *settings_of(**SMALL))
    anchor = tmp_path / "generations/0001.onnx"
    invoke("rl", "-o", tmp_path, "--generations=3", *settings_of(anchor=anchor, anchor_games=2, max_disk_gb=1e-6))
    assert anchor.exists()
    assert not anchor.with_name("0002.onnx").exists()
