"""`rl --init`: a trained network learns gently, and stays the run's model until another has proved itself."""

import json

import numpy as np
import pytest

from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.setup import open_run
from driving import STORED, invoke, settings_of

QUICK = {"cpu_count": 1, "simulations": 4, "arena_nodes": 4, "anchor_games": 0}


def rl(folder, init, generations=1, **settings):
    return invoke("rl", "-o", folder, "--init", init, "--generations", generations, *settings_of(**QUICK | settings))


def test_a_ruined_contender_is_not_handed_over_and_the_start_keeps_its_constants(tmp_path):
    start = read_model("bundled:atomic")
    models.set_metadata(start, search='{"cpuct": 2.5}')
    (tmp_path / "start.onnx").write_bytes(start.SerializeToString())
    (tmp_path / "book.epd").write_text("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -")
    ruin = {"warmup_steps": 1, "max_lr": 0.1, "min_lr": 0.1}
    result = rl(tmp_path / "run", tmp_path / "start.onnx", games_per_generation=160, book=tmp_path / "book.epd", **ruin)
    (generation,) = result["history"]
    assert (result["best"], generation["promoted"], generation["start"]["verdict"]) == (0, False, "H0")
    handed_over = read_model(tmp_path / "run/model-int8.onnx")
    assert json.loads(models.metadata(handed_over)["search"]) == {"cpuct": 2.5}
    for name, weights in models.arrays(start).items():
        np.testing.assert_allclose(models.arrays(handed_over)[name], weights, rtol=1e-6)


@pytest.mark.slow
def test_a_better_contender_is_handed_over(data, tmp_path):
    invoke("train", data, "-o", tmp_path / "start", "--config=sparse", "--steps=1", "--set=width=32")
    result = rl(tmp_path / "run", tmp_path / "start", games_per_generation=600, simulations=16, batch_size=256)
    assert (result["best"], result["history"][0]["start"]["verdict"]) == (1, "H1")


def test_the_warm_up_follows_all_the_training_that_a_network_has_had(tmp_path):
    samples = 12_000_000
    model = read_model("bundled:atomic")
    models.set_metadata(model, samples=str(samples), earlier_samples="0")
    (tmp_path / "start.onnx").write_bytes(model.SerializeToString())
    first = rl(tmp_path / "first", tmp_path / "start.onnx", games_per_generation=40, gate="off")
    assert (first["best"], first["history"][0]["start"]) == (1, None)
    assert first["settings"]["warmup_steps"] == round(samples / 3 / 1024)
    start, trained = (models.arrays(read_model(tmp_path / f"first/generations/000{n}.onnx")) for n in (0, 1))
    assert 0 < np.abs(trained["position.table"] - start["position.table"]).max() < 1e-4

    second = open_run(RLConfig(export_dir=tmp_path / "second"), tmp_path / "first", None)
    assert second.settings["warmup_steps"] == round((samples + first["samples"]) / 3 / 1024)
    assert (
        open_run(RLConfig(export_dir=tmp_path / "third"), "bundled:crazyhouse", None).settings["warmup_steps"] == 5000
    )


def test_only_a_trained_start_is_protected(run, tmp_path):
    assert open_run(RLConfig(export_dir=tmp_path / "a"), run, None).settings["start_games"] == 1000
    assert (
        "start_games" not in open_run(RLConfig(export_dir=tmp_path / "b"), STORED / "run/network.onnx", None).settings
    )
