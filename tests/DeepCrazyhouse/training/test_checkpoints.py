"""A training process that is stopped or killed can be continued without any trace of the break."""

import random
import signal
import time

import numpy as np
import pytest

from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from driving import cli, saved_step, settings_of, start, wait_for


@pytest.mark.parametrize(
    ("optimizer", "threads", "stops", "chosen_framework"),
    [
        ("muon", 1, [signal.SIGKILL], "auto"),
        pytest.param("muon", 1, [signal.SIGINT, signal.SIGKILL], "auto", marks=pytest.mark.slow),
        pytest.param("muon", 2, [signal.SIGINT, signal.SIGKILL], "pytorch", marks=pytest.mark.slow),
        pytest.param("muon", 2, [signal.SIGKILL] * 4, "auto", marks=pytest.mark.slow),
        pytest.param("nag", 1, [signal.SIGKILL, signal.SIGTERM], "auto", marks=pytest.mark.slow),
        pytest.param("adamw", 1, [signal.SIGKILL] * 2, "auto", marks=pytest.mark.slow),
    ],
)
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(
    data, tmp_path, optimizer, threads, stops, chosen_framework
):
    settings = {
        "blocks": 1,
        "channels": 16,
        "dropout_rate": 0.1,
        "batch_size": 32,
        "shuffle_buffer": 300,
        "subsample": 0.3,
        "total_it": 150 * len(stops),
        "optimizer_name": optimizer,
        "batch_steps": 70,
        "val_positions": 64,
        "checkpoint_seconds": 0.05,
        "framework": chosen_framework,
        "context": "cpu",
        "cpu_count": threads,
    }
    whole = tmp_path / "whole"
    broken = tmp_path / "broken"
    # Each run gets a new process: MXNet keeps its first plan of a convolution, so an earlier test's number of threads
    # would change the rounding.
    training = ["train", data, *settings_of(**settings), "-o"]
    cli(*training, whole)

    rng = random.Random(0)
    for stop in stops:
        goal = saved_step(broken) + 25
        process = start(*training, broken)
        wait_for(lambda goal=goal: saved_step(broken) >= goal, process)
        time.sleep(rng.random() / 10)
        process.send_signal(stop)
        assert process.wait() == (-stop if stop == signal.SIGKILL else 130)
    assert not (broken / "model.onnx").exists()

    assert b"Continuing" in cli(*training, broken).stderr
    continued = read_checkpoint(Checkpoints(broken).latest)
    unbroken = read_checkpoint(Checkpoints(whole).latest)
    assert continued.progress.cursor == unbroken.progress.cursor
    assert continued.progress.best == unbroken.progress.best
    for name, array in unbroken.arrays.items():
        np.testing.assert_array_equal(continued.arrays[name], array, name)
    assert (broken / "model.onnx").read_bytes() == (whole / "model.onnx").read_bytes()
