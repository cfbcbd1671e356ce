"""What `rl` recognises and repeats when it continues, and which settings it leaves to the user."""

import re
import shutil

import pytest

from DeepCrazyhouse import InputError, TrainConfig, TrainerAgent, TrainObjects
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.contender import claim_update, train_contender
from DeepCrazyhouse.rl.gate import passes_gate
from DeepCrazyhouse.rl.record import read_rl_record
from DeepCrazyhouse.rl.selfplay.config import HARDWARE_KEYS
from DeepCrazyhouse.rl.setup import open_run
from DeepCrazyhouse.storage import write_record
from DeepCrazyhouse.training.schedules import make_plan
from driving import ROOT, STORED


def test_an_update_spares_a_users_run_with_an_updates_settings(tmp_path):
    model = STORED / "run/model.onnx"
    games = STORED / "games"
    config = TrainConfig(
        export_dir=tmp_path, total_it=1, batch_size=8, val_positions=8, snapshots_per_doubling=0, cpu_count=1
    )
    TrainerAgent(model, games, config).train()
    trained = (tmp_path / "model.onnx").read_bytes()
    config.seed += 1
    with pytest.raises(InputError, match=r"run\.json is in the way"):
        train_contender(model, games, games, config)
    assert (tmp_path / "model.onnx").read_bytes() == trained


def test_an_unmarked_run_is_no_update(tmp_path):
    shutil.copy(STORED / "run/run.json", tmp_path)
    with pytest.raises(InputError, match=r"run\.json is in the way"):
        claim_update(tmp_path)


@pytest.mark.parametrize(
    ("before", "now", "promoted", "next_stage"),
    [
        ({"gate": "off", "arena_games": 0}, {"gate": "score"}, False, "arena"),
        ({"gate": "off", "arena_games": 0}, {"gate": "score"}, True, "promote"),
        ({"gate": "off", "arena_games": 0}, {"gate": "off"}, False, "promote"),
        ({"gate": "off"}, {"gate": "score"}, False, "promote"),
        ({"gate": "off"}, {"gate": "off", "start_games": 8}, False, "arena"),
        ({"gate": "score"}, {"gate": "sprt"}, False, "arena"),
        ({"gate": "sprt"}, {"gate": "sprt"}, False, "promote"),
        ({"gate": "sprt"}, {"gate": "sprt", "sprt_elo1": 20}, False, "arena"),
    ],
)
def test_a_changed_gate_gets_the_match_that_it_needs(before, now, promoted, next_stage, tmp_path):
    folder = shutil.copytree(STORED / "rl", tmp_path / "rl")
    record = read_rl_record(folder)
    record.settings.update(before)
    (generation,) = record.generations
    generation.stage = "promote"
    generation.promoted = promoted
    if before.get("arena_games") == 0:
        generation.arena = None
    write_record(folder / "rl.json", record)
    for name in ("model.onnx", "model-int8.onnx"):
        (folder / name).unlink()
    assert open_run(RLConfig(export_dir=folder, **now), None, None).in_progress.stage == next_stage


def test_no_gate_is_passed_without_a_match():
    assert not passes_gate(RLConfig(gate="score"), None)
    assert passes_gate(RLConfig(gate="off"), None)


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("total_it", 5, "uses_per_position"),
        ("nb_parts", 1, "window"),
        ("k_steps_initial", 1, "previous one"),
        ("export_weights", False, "has to play"),
        ("snapshots_per_doubling", 0, "generations/"),
    ],
)
def test_a_refused_setting_gets_its_own_advice(key, value, advice):
    with pytest.raises(InputError, match=f"{key}: the loop decides it.*{advice}"):
        RLConfig(**{key: value})


def test_the_manual_lists_the_keys_that_a_worker_chooses():
    manual = (ROOT / "docs/rl.md").read_text("utf-8")
    listed = re.search(r"A worker chooses (.*?) itself", manual)[1]
    assert set(re.findall(r"`(\w+)`", listed)) == HARDWARE_KEYS


def test_a_timed_runs_schedule_ignores_the_step():
    plan = make_plan(TrainConfig(minutes=1, total_it=100), TrainObjects(), positions=1)
    assert plan.iteration(step=0, seconds=30) == plan.iteration(step=500, seconds=30) == 50


@pytest.mark.parametrize(
    ("settings", "cluster_has_gpu", "model_type"),
    [
        ({}, False, "sparse"),
        ({"layout": "sparse", "width": 32}, False, "sparse"),
        ({"blocks": 1}, False, "small"),
        ({"layout": "tactics"}, False, "small"),
        ({"model_type": "small"}, False, "small"),
        ({}, True, "small"),
        ({"context": "cpu"}, True, "sparse"),
    ],
)
def test_a_run_from_nothing_is_sparse_unless_a_gpu_or_a_shape_says_otherwise(
    settings, cluster_has_gpu, model_type, tmp_path, monkeypatch
):
    monkeypatch.setattr("DeepCrazyhouse.devices._has_usable_gpu", lambda: False)
    record = open_run(RLConfig(export_dir=tmp_path, **settings), None, "chess", cluster_has_gpu=cluster_has_gpu)
    assert record.settings["model_type"] == model_type
    assert record.settings.get("continuous", False) == (model_type == "sparse")
