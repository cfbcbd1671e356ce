"""The range test, the noise scale, sweeps and `bench`."""

import csv
import logging
import math
import shutil

import numpy as np
import pytest

from DeepCrazyhouse import TrainConfig
from DeepCrazyhouse.analysis.csv_tables import csv_text
from DeepCrazyhouse.analysis.inference_speed import engine_settings
from DeepCrazyhouse.analysis.noise import noise_scale
from DeepCrazyhouse.analysis.sweep import read_axes, run_sweep
from DeepCrazyhouse.analysis.sweep_ranking import best_trial, means_over_seeds
from DeepCrazyhouse.analysis.sweep_trials import scaled_shape
from DeepCrazyhouse.data.store.repeats import RepeatFinder
from DeepCrazyhouse.ownership import FILE_LIST
from DeepCrazyhouse.progress import log
from driving import STORED, TINY, convert, invoke, settings_of


@pytest.mark.parametrize("truth", [10, 300, 3000])
def test_a_synthetic_gradients_noise_scale_is_found(truth):
    rng = np.random.default_rng(truth)
    size = 4000
    batch_size = 64
    signal = rng.normal(size=size)
    noise = math.sqrt(truth * (signal @ signal) / size / batch_size)
    gradients = ((signal + rng.normal(0, noise, size)).astype(np.float32) for _ in range(64))
    assert noise_scale(gradients, batch_size) == pytest.approx(truth, rel=0.1)
    assert noise_scale([signal, -signal], batch_size) is None


def test_the_noise_scale_of_a_run(run, tmp_path):
    result = invoke("noise", run, "-o", tmp_path / "noise.png", "--most", 3, "--batches", 16)
    assert 1 < result["snapshots"][0]["noise_scale"] < 10_000
    assert result["suggested_batch_size"].bit_count() == 1


def test_the_range_test_stops_when_the_loss_blows_up(data, tmp_path):
    result = invoke("lr-range", data, "-o", tmp_path / "a.pdf", "--steps", 121, "--high", 100, *settings_of(**TINY))
    np.testing.assert_allclose(result["rates"], np.geomspace(1e-4, 100, 121)[: len(result["rates"])], rtol=1e-6)
    assert len(result["rates"]) < 121
    assert min(result["losses"]) < min(result["losses"][5], result["losses"][-1])
    assert 1e-3 < result["suggested_max_lr"] < 0.1
    assert {path.name for path in tmp_path.iterdir()} == {"a.pdf", FILE_LIST}


@pytest.mark.slow
def test_a_sweep_passes_over_a_failed_trial_and_continues(data, tmp_path):
    def sweep(rates):
        options = ["--over", f"max_lr={rates}", "--alpha", 2, "--steps", 2, *settings_of(**TINY)]
        return invoke("sweep", data, "-o", tmp_path, *options)["trials"]

    failed, passed = sweep("=1+1,0.01")
    assert "Bad value '=1+1' for max_lr" in failed["error"]
    assert (passed["blocks"], passed["channels"], passed["steps"]) == (2, 16, 2)
    assert sweep("0.01,=1+1") == [passed, failed]  # a second measurement would have given other speeds
    with (tmp_path / "sweep.csv").open() as file:
        assert [row["max_lr"] for row in csv.DictReader(file)] == ["0.01", "'=1+1"]
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_sweep_warns_of_a_leak_once(tmp_path, capfd, monkeypatch):
    """The first trial fails at once, and the second one trains."""
    # Only a dataset of the first release can have a leak.
    monkeypatch.setattr(RepeatFinder, "add_stored", lambda *_: None)
    for split in ("train", "val"):
        convert(shutil.copy(STORED / "games.pgn", tmp_path / f"{split}.pgn"), tmp_path / "data", dataset_type=split)
    monkeypatch.setattr(log, "handlers", [logging.StreamHandler()])
    capfd.readouterr()
    axes = {"max_lr": ["fast", "0.01"]}
    settings = [f"{key}={value}" for key, value in TINY.items()]
    arguments = (tmp_path / "data", tmp_path / "trials", "default", [*settings, "total_it=2"], axes)
    failed, passed = run_sweep(*arguments)["trials"]
    assert capfd.readouterr().err.count("has a leak") == 1
    assert "Bad value 'fast' for max_lr" in failed["error"]
    assert passed["steps"] == 2
    assert run_sweep(*arguments)["trials"] == [failed, passed]


def test_axes_shapes_and_cells():
    assert read_axes(["blocks= 1, 2,2", "phase_weights=[1,1,1],[1,2,3]"]) == {
        "blocks": ["1", "2"],
        "phase_weights": ["[1,1,1]", "[1,2,3]"],
    }
    shapes = [tuple(scaled_shape(TrainConfig(blocks=8, channels=64), alpha).values()) for alpha in (0.5, 1, 2)]
    assert shapes == [(4, 128), (8, 91), (16, 64)]
    assert csv_text([{"a": -1, "b": "-1+A1"}, {"c": " @x"}]) == "a,b,c\n-1,'-1+A1,\n,,' @x\n"


def test_bench(run):
    result = invoke("bench", run, "--batch-size=1", "--batch-size=16", "--threads=1", "--seconds=0.01", "--device=cpu")
    kinds = [(row["precision"], row["batch_size"]) for row in result["speeds"] if row["positions_per_second"] > 0]
    assert kinds == [("float32", 1), ("float32", 16), ("int8", 1), ("int8", 16)]
    speeds = {(1, 16): 50, (2, 4): 70, (2, 16): 95, (2, 64): 100, (4, 16): 99}
    rows = [
        {"precision": "int8", "threads": threads, "batch_size": batch_size, "positions_per_second": speed}
        for (threads, batch_size), speed in speeds.items()
    ]
    assert engine_settings(rows) == {"precision": "int8", "Threads": 2, "Batch Size": 16}


def test_settings_are_ranked_by_their_mean_over_the_seeds():
    elos = {("a", 1): 90, ("a", 2): -70, ("b", 1): 30, ("b", 2): 50}
    rows = [{"wd": wd, "seed": seed, "elo": elo, "policy_acc": -elo} for (wd, seed), elo in elos.items()]
    assert best_trial(rows, ["wd", "seed"]) is rows[3]
    first, second = means_over_seeds(rows, ["wd", "seed"])
    assert (first["wd"], first["seeds"], first["elo"], second["elo"]) == ("b", 2, 40, 10)
    assert second["elo_spread"] == pytest.approx(np.std([90, -70], ddof=1))
    del rows[0]["elo"]
    assert best_trial(rows, ["wd", "seed"]) is rows[1]  # Accuracy decides, until every trial has played.


@pytest.mark.slow
def test_a_finished_sweep_can_be_ranked_by_matches(data, tmp_path):
    options = ["--config=sparse", "--over=total_it=1,60", "--seeds=2", *settings_of(width=32, batch_size=256)]
    by_accuracy = invoke("sweep", data, "-o", tmp_path, *options)
    assert (by_accuracy["ranked_by"], len(by_accuracy["trials"])) == ("policy_acc", 4)
    by_matches = invoke("sweep", data, "-o", tmp_path, *options, "--games=40")
    trained, untrained = by_matches["means"]
    assert (by_matches["ranked_by"], trained["total_it"], trained["seeds"]) == ("elo", "60", 2)
    assert trained["elo"] > untrained["elo"] + 100
    for before, after in zip(by_accuracy["trials"], by_matches["trials"], strict=True):
        assert before.items() < after.items()  # Nothing was trained again.
