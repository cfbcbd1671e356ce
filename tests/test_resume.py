"""Real training processes, really stopped."""

import random
import signal
import time

import numpy as np
import pytest

from DeepCrazyhouse.training.checkpoints import Checkpoints, read_checkpoint
from driving import cli, saved_step, start, wait_for


@pytest.mark.parametrize(
    ("optimizer", "threads", "stops", "chosen"),
    [
        ("muon", 1, [signal.SIGKILL], "auto"),
        pytest.param("muon", 1, [signal.SIGINT, signal.SIGKILL], "auto", marks=pytest.mark.slow),
        pytest.param("muon", 2, [signal.SIGINT, signal.SIGKILL], "pytorch", marks=pytest.mark.slow),
        pytest.param("muon", 2, [signal.SIGKILL] * 4, "auto", marks=pytest.mark.slow),
        pytest.param("nag", 1, [signal.SIGKILL, signal.SIGTERM], "auto", marks=pytest.mark.slow),
        pytest.param("adamw", 1, [signal.SIGKILL] * 2, "auto", marks=pytest.mark.slow),
    ],
)
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(data, tmp_path, optimizer, threads, stops, chosen):
    settings = [
        *("blocks=1", "channels=16", "batch_size=32", "dropout_rate=0.1", "shuffle_buffer=300", "subsample=0.3"),
        *("batch_steps=70", "val_positions=64", "checkpoint_seconds=0.05"),
        *(f"optimizer_name={optimizer}", f"cpu_count={threads}", f"framework={chosen}", "context=cpu"),
    ]
    command = ["train", data, "--steps", 150 * len(stops), *(f"--set={setting}" for setting in settings), "-o"]
    whole, broken, rng = tmp_path / "whole", tmp_path / "broken", random.Random(0)
    cli(*command, whole)
    for stop in stops:
        process, goal = start(*command, broken), saved_step(broken) + 25
        wait_for(lambda goal=goal: saved_step(broken) >= goal, process)
        time.sleep(rng.random() / 10)
        process.send_signal(stop)
        assert process.wait() == (-stop if stop == signal.SIGKILL else 130)
    assert not (broken / "model.onnx").exists()
    assert b"Continuing" in cli(*command, broken).stderr
    ours, theirs = (read_checkpoint(Checkpoints(folder).latest) for folder in (broken, whole))
    assert (ours.progress.cursor, ours.progress.best) == (theirs.progress.cursor, theirs.progress.best)
    for name, array in theirs.arrays.items():
        np.testing.assert_array_equal(ours.arrays[name], array, name)
    assert (broken / "model.onnx").read_bytes() == (whole / "model.onnx").read_bytes()
