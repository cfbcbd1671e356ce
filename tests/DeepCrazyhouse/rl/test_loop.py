"""The loop's parts: replay, the gate, limits and refusals."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from crazyengine.inference import Network
from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.gate import passes_gate
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.rl.record import Match, model_path, source_name
from DeepCrazyhouse.rl.replay_window import ReplayWindow, training_steps, window_of
from DeepCrazyhouse.rl.resolution import RunSettings
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.training.presets import read_settings
from driving import TINY_RL, cli_json, convert, invoke, tensorboard_events
from evaluators import Material

# A test that needs validation games must not leave it to chance whether a few games hold any.
HALF_HELD_OUT = {"val_share": 0.5, "seed": 1}


def rl(folder, init=None, variant=None, **settings):
    return run_rl(RLConfig(**TINY_RL | {"export_dir": folder} | settings), init, variant)


@pytest.fixture(scope="module")
def parts():
    found = []
    config = SelfPlayConfig(simulations=2, games_per_part=20, cpu_count=1)
    SelfPlay(config, "crazyhouse").play(
        Material("crazyhouse"), GameRequest("test", seed=[], store=found.append, games=120)
    )
    return found


def test_the_replay_holds_the_window_and_a_share_of_supervised_games(parts, data, tmp_path):
    store = GameStore(tmp_path / "games", "crazyhouse", 0.2)
    for number, games in enumerate(parts, 1):
        store.add(source_name(number), games)
    window = ReplayWindow(
        store.folder, 6, RunSettings.of({"window": 3, "supervised_data": data, "supervised_share": 0.4}, tmp_path)
    )
    recent = [part for number in (4, 5, 6) for part in store.source(source_name(number)).parts]
    assert window.parts()[: len(recent)] == recent
    assert window.positions("val") == sum(part.positions for part in recent if part.split == "val") > 0
    supervised_positions = sum(part.positions for part in window.parts()[len(recent) :])
    assert supervised_positions / window.positions("train") == pytest.approx(0.4, abs=0.04)
    assert window.sample_positions("train", 10**6).size == window.positions("train")


def test_the_window_grows_and_each_position_is_used_as_often_as_set():
    assert [len(window_of(number, 4)) for number in range(1, 9)] == [1, 2, 2, 3, 3, 4, 4, 4]
    values = {"uses_per_position": 3, "batch_size": 100, "games_per_generation": 50}
    settings = RunSettings.of(values, Path())
    assert training_steps(settings, 50, 4000) == 120
    assert training_steps(settings, 1000, 80_000) == 240
    mixed = RunSettings.of(values | {"supervised_data": "data", "supervised_share": 0.25}, Path())
    assert training_steps(mixed, 50, 4000) == 160


def test_the_inbox_counts_a_part_once_and_sets_a_damaged_one_aside(parts, tmp_path):
    inbox = Inbox(tmp_path)
    store = GameStore(tmp_path / "games", "crazyhouse", 0.2)
    inbox.put(parts[0])
    inbox.move_to(store, "first")
    inbox.put(parts[0])  # as if the learner had died before it could delete the file
    inbox.put(parts[1])
    (inbox.folder / f"{20 * 'c'}.zip").write_bytes(next(inbox.folder.iterdir()).read_bytes()[:-40])
    inbox.move_to(GameStore(tmp_path / "games", "crazyhouse", 0.2), "second")
    assert [source.games for source in Dataset(tmp_path / "games").manifest.current] == [20, 20]
    assert [path.name for path in inbox.folder.iterdir()] == [f"{20 * 'c'}.damaged"]


@pytest.mark.parametrize(
    ("settings", "verdict", "passes"),
    [
        ({"gate_score": 0.55}, None, True),
        ({"gate_score": 0.56}, None, False),
        ({"gate": "off", "gate_score": 1}, None, True),
        ({"gate": "sprt"}, "H0", False),
        ({"gate": "sprt"}, "H1", True),
        ({"gate": "sprt"}, None, False),
    ],
)
def test_the_gate(settings, verdict, passes):
    match = Match(opponent="", games=20, wins=10, draws=2, losses=8, elo=0, elo_low=0, elo_high=0, verdict=verdict)
    assert passes_gate(RLConfig(**settings), match) == passes


@pytest.mark.slow
def test_a_run_records_rejects_promotes_and_keeps_within_its_disk(run, data, tmp_path):
    # The match has too few games for a verdict.
    first = rl(tmp_path, run, generations=1, gate="sprt", supervised_data=data, **HALF_HELD_OUT)
    (row,) = first["history"]
    assert (first["best"], row["promoted"], row["arena"]["games"], row["selfplay"]["games"]) == (0, False, 4, 12)
    assert (tmp_path / "model.onnx").read_bytes() == model_path(tmp_path, 0).read_bytes()
    assert row["samples"] == pytest.approx(2 * row["selfplay"]["positions"] / 0.9, abs=32)

    result = rl(tmp_path, generations=3, gate="off", max_disk_gb=1e-5, anchor=str(run / "model.onnx"), **HALF_HELD_OUT)
    assert (result["best"], result["games"], result["history"][0]) == (3, 36, row | {"deleted_games": 12})
    second, third = result["history"][1:]
    assert (second["arena"]["opponent"], third["arena"]["opponent"]) == ("generation 0", "generation 2")
    assert third["anchor"]["opponent"] == str(run / "model.onnx")
    assert third["chained_elo"] == second["arena"]["elo"] + third["arena"]["elo"]
    assert Network(tmp_path / "model-int8.onnx").metadata["generation"] == "3"
    assert [source.name for source in Dataset(tmp_path / "games").manifest.current] == [source_name(3)]
    assert len(list(tmp_path.glob("games/*/*.zip"))) == len(Dataset(tmp_path / "games").parts())
    assert sorted(path.stem for path in tmp_path.glob("generations/*")) == ["0000", "0000-int8", "0003", "0003-int8"]
    logged = {
        (v.tag, event.step): v.simple_value for event in tensorboard_events(tmp_path) for v in event.summary.value
    }
    assert logged["selfplay/games", 1] == 12
    assert logged["elo/anchor", 3] == pytest.approx(third["anchor"]["elo"])
    assert {("train/samples", 2), ("seconds/train", 2), ("val/policy_loss", 2)} <= set(logged)
    assert invoke("info", tmp_path)["history"] == result["history"]
    with pytest.raises(InputError, match=r"another network.*Leave out --init"):
        rl(tmp_path, model_path(tmp_path, 3), generations=4)
    with pytest.raises(InputError, match="would replace"):
        invoke("train", data, "-o", tmp_path, "--steps", 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"channels": 32}, "has channels 16"),
        ({"variant": "chess"}, "is for crazyhouse"),
        ({"total_it": 5}, "the loop decides"),
        ({"simulatons": 5}, "Did you mean 'simulations'"),
        ({"arena_games": 0}, "gate=off"),
        ({"anchor": "uci:no-such-engine"}, "does not start"),
        ({"book": "missing.epd"}, "does not exist"),
        ({"min_lr": 1}, "above max_lr"),
        ({"supervised_data": "{chess}"}, "holds chess games"),
    ],
)
def test_bad_settings_are_refused_before_any_game(settings, cause, run, tmp_path):
    (tmp_path / "a.pgn").write_text("1. e4 1-0")
    convert(tmp_path / "a.pgn", tmp_path / "chess")
    settings = {key: tmp_path / "chess" if value == "{chess}" else value for key, value in settings.items()}
    with pytest.raises(InputError, match=cause):
        rl(tmp_path / "rl", run, generations=1, **settings)
    assert not (tmp_path / "rl/rl.json").exists()


def test_a_settings_file_may_use_the_tables_of_the_groups(tmp_path):
    file = tmp_path / "rl.toml"
    file.write_text('window = 3\n[search]\nsearch = "puct"\n[gate]\ngate = "off"\n[machine]\nparallel_games = 5\n')
    config = RLConfig(**read_settings(str(file), kind=RLConfig))
    assert (config.window, config.search, config.gate, config.parallel_games) == (3, "puct", "off", 5)


def test_a_supervised_run_is_not_overwritten(run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    with pytest.raises(InputError, match="would replace"):
        rl(tmp_path / "run", tmp_path / "run", generations=1)


def test_a_network_of_nan_stops_the_run(run, tmp_path):
    model = read_model(run)
    broken = models.with_weights(model, {"value.wdl.bias": np.full(3, np.nan, np.float32)})
    (tmp_path / "nan.onnx").write_bytes(broken.SerializeToString())
    with pytest.raises(InputError, match="not a number"):
        rl(tmp_path / "rl", tmp_path / "nan.onnx", generations=1)
    assert not list(tmp_path.rglob("*.zip"))


@pytest.mark.slow
def test_a_timed_run_learns_from_random_weights(tmp_path):
    settings = ["blocks=1", "channels=16", "simulations=8", "games_per_generation=300", "arena_games=0", "gate=off"]
    result = cli_json("rl", "-o", tmp_path, "--minutes", 1.5, *(f"--set={setting}" for setting in settings))
    assert 45 < result["seconds"] < 110
    assert json.loads((tmp_path / "rl.json").read_text())["finished"]
    assert cli_json("arena", tmp_path / "model-int8.onnx", model_path(tmp_path, 0), "--nodes", 8)["elo_low"] > 0
