"""A run's snapshots and history, and what is made of them."""

import csv
import io
import math
import shutil

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from DeepCrazyhouse import TrainerAgent
from DeepCrazyhouse.analysis.divergence import divergences
from DeepCrazyhouse.analysis.runs import Snapshot
from DeepCrazyhouse.analysis.snapshot_selection import prunable_snapshots
from DeepCrazyhouse.kinds.table import flops_per_position
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.training.logger import HISTORY_FILE, append_point, read_points
from driving import STORED, first_batch, invoke, tiny_config


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def numbers(result):
    return [row["number"] for row in result["snapshots"]]


def test_a_snapshot_records_what_was_spent(run, data):
    _, batch = first_batch(data, 8)
    network = Runtime("cpu", "pytorch").load(run / "model.onnx")
    with FlopCounterMode(display=False) as counter:
        network.forward(torch.tensor(batch.planes))
    forward = flops_per_position(read_model(run))
    assert forward == pytest.approx(counter.get_total_flops() / 8, rel=0.01)
    rows = list(csv.DictReader(io.StringIO(invoke("snapshots", run, "--csv")["csv"])))
    steps = [int(row["number"]) for row in rows]
    seconds = [float(row["seconds"]) for row in rows]
    assert {32, 64, 128, 200} < set(steps)
    assert [(int(row["samples"]), int(row["flops"])) for row in rows] == [(64 * n, 3 * forward * 64 * n) for n in steps]
    assert 0 < seconds[0] < seconds[-1] == max(seconds)
    assert [row["best"] for row in rows].count("True") == 1


def test_thinning_keeps_powers_of_two_the_best_and_the_latest(copy):
    before = numbers(invoke("snapshots", copy))
    planned = invoke("snapshots", copy, "--thin", "--dry-run")
    assert numbers(planned) == before
    done = invoke("snapshots", copy, "--thin")
    assert done["removed"] == planned["removed"]
    assert numbers(done) == [32, 64, 128, 200]
    generations = [
        Snapshot(number=number, samples=0, flops=0, seconds=0, policy_acc=None, is_best=number == 6, model_file=copy)
        for number in range(11)
    ]
    assert [snapshot.number for snapshot in prunable_snapshots(generations)] == [3, 5, 7, 9]


def test_divergences_with_known_answers(run, tmp_path):
    even = [0.5, 0.5]
    uneven = [0.9, 0.1]
    expected = [[0, 0.5 * math.log(25 / 9)], [0.9 * math.log(1.8) + 0.1 * math.log(0.2), 0]]
    np.testing.assert_allclose(divergences(np.log([[even], [uneven]])), expected)
    matrix = np.array(invoke("snapshots", run, "--kl", tmp_path / "kl.svg", "--most", 3)["kl"]["matrix"])
    assert not matrix.diagonal().any()
    assert matrix[0, 2] > matrix[1, 2] > 0
    assert "<svg" in (tmp_path / "kl.svg").read_text()


@pytest.mark.slow
def test_a_tournament_goes_on_from_its_games(copy, tmp_path):
    def play(most, games):
        options = ["--most", most, "--games", games, "--nodes", 2, "--device", "cpu"]
        return invoke("snapshots", copy, "--tournament", tmp_path / "elo.png", *options)["tournament"]

    assert play(most=2, games=4)["new_games"] == 4
    assert play(most=2, games=4)["new_games"] == 0
    assert play(most=3, games=4)["new_games"] == 8
    result = play(most=2, games=40)
    first, last = result["ratings"]
    assert (result["new_games"], first["games"], first["number"], last["number"]) == (36, 40, 32, 200)
    assert first["elo_low"] < first["elo"] < last["elo"] < last["elo_high"]
    assert "Elo against compute" in invoke("report", copy)["sections"]


def test_generations_are_snapshots():
    first, second = invoke("snapshots", STORED / "rl")["snapshots"]
    assert (first["flops"], first["best"], second["number"], second["best"]) == (0, False, 1, True)
    assert second["flops"] > second["samples"] > 0


def test_what_a_crash_undid_is_forgotten(data, tmp_path):
    TrainerAgent(None, data, tiny_config(tmp_path, total_it=4)).train()
    lost = tmp_path / "snapshots/000000006.onnx"
    OwnFiles(tmp_path, "weights").write(lost, (tmp_path / "model.onnx").read_bytes())
    append_point(tmp_path, 6, {"lost": 1})
    with (tmp_path / HISTORY_FILE).open("a") as file:
        file.write('{"step": 7, "tra')
    TrainerAgent(None, data, tiny_config(tmp_path, total_it=8)).train()
    points = read_points(tmp_path)
    assert not lost.exists()
    assert not any("lost" in point for point in points)
    assert [point["step"] for point in points if "val/policy_acc" in point] == [4, 8]
