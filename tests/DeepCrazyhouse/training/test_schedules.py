"""Schedules, against CrazyAra's values and values worked out by hand."""

import gzip
import json

import matplotlib
import numpy as np
import pytest

import DeepCrazyhouse
from DeepCrazyhouse import (
    CosineAnnealingSchedule,
    CyclicalSchedule,
    InverseSquareRootSchedule,
    LinearWarmUp,
    OneCycleSchedule,
    StepDecaySchedule,
    TrainConfig,
    TrainObjects,
    TriangularSchedule,
    plot_schedule,
)
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.schedules import make_plan


def build(description):
    arguments = {
        key: build(value) if isinstance(value, dict) else class_or_number(value)
        for key, value in description["args"].items()
    }
    return getattr(DeepCrazyhouse, description["class"])(**arguments)


def class_or_number(value):
    return getattr(DeepCrazyhouse, value) if isinstance(value, str) else value


@pytest.fixture
def golden(corpus):
    return json.loads(gzip.decompress((corpus / "crazyara/golden/schedules.json.gz").read_bytes()))


def test_schedules_equal_crazyaras(golden):
    for case in golden:
        values = list(map(build(case["schedule"]), case["iterations"]))
        np.testing.assert_allclose(values, case["values"], rtol=1e-9, atol=1e-12, err_msg=str(case["schedule"]))


def test_the_crazyara_preset_follows_its_golden_schedules(golden):
    plan = make_plan(load_config("crazyara", ["total_it=1000"]), TrainObjects(), positions=1)
    for schedule, case in ((plan.learning_rate, golden[1]), (plan.momentum, golden[2])):
        np.testing.assert_allclose(list(map(schedule, case["iterations"])), case["values"], rtol=1e-9)


@pytest.mark.parametrize(
    ("schedule", "points"),
    [
        (OneCycleSchedule(1, 3, 10, 10, 0), {0: 1, 5: 3, 10: 1, 15: 0.5, 99: 0}),
        (LinearWarmUp(CosineAnnealingSchedule(0, 2, 10), 1, 4), {0: 1, 2: 1.5, 4: 2, 9: 1, 14: 0}),
        (CyclicalSchedule(TriangularSchedule, 4, 2, 0.5, min_lr=0, max_lr=1), {2: 1, 4: 0, 8: 0.5}),
        (StepDecaySchedule(1, 10, 0.5), {0: 1, 9: 1, 10: 0.5, 25: 0.25}),
        (InverseSquareRootSchedule(1, 10), {0: 1, 30: 0.5, 80: 1 / 3}),
    ],
)
def test_values_worked_out_by_hand(schedule, points):
    assert {iteration: schedule(iteration) for iteration in points} == pytest.approx(points)


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "nag"])
def test_the_default_is_one_cycle_with_mirrored_momentum(optimizer):
    config = TrainConfig(optimizer_name=optimizer, total_it=1000)
    plan = make_plan(config, TrainObjects(), positions=1)
    rates = np.array([plan.learning_rate(iteration) for iteration in range(1001)])
    momenta = np.array([plan.momentum(iteration) for iteration in range(1001)])
    peak = rates.argmax()
    assert (np.diff(rates[: peak + 1]) > 0).all()
    assert (np.diff(rates[peak:]) < 0).all()
    assert rates[[0, -1]] == pytest.approx(config.min_lr)
    assert momenta[[0, peak, -1]] == pytest.approx([0.95, 0.85, 0.95], abs=1e-3)


def test_a_timed_plan_runs_on_the_clock():
    plan = make_plan(TrainConfig(minutes=2), TrainObjects(), positions=1)
    assert plan.iteration(step=7, seconds=30) == plan.iterations / 4
    assert not plan.is_over(step=10**6, seconds=119)
    assert plan.is_over(step=1, seconds=120)


def test_plot_shows_the_values():
    matplotlib.use("agg")
    (line,) = plot_schedule(TriangularSchedule(0, 1, 4), 5).lines
    assert list(line.get_ydata()) == [0, 0.5, 1, 0.5, 0]
