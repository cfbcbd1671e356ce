"""What trains which head, what the log says of it, and runs that would train nothing."""

import numpy as np
import pytest

from DeepCrazyhouse import InputError, TrainerAgent, TrainObjects
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.backends.step_metrics import mean_over_steps, metrics_of_step
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT
from DeepCrazyhouse.data.phases import phases_of
from DeepCrazyhouse.kinds.table import build_network
from DeepCrazyhouse.training.logger import read_points
from DeepCrazyhouse.training.targets import make_targets
from driving import backend_for, convert, first_batch, invoke, tiny_config

LOSSES = ("loss", "policy_loss", "value_loss", "wdl_loss", "plys_to_end_loss")


def one_step(layout, batch, config):
    """Return the metrics and the gradients of a new network on one batch."""
    with backend_for(build_network(config, layout), layout, config) as backend:
        prepared = backend.prepare(batch.planes, make_targets(batch, config))
        backend.step(prepared, learning_rate=0, momentum=0.9, step_number=0)
        (metrics,) = backend.read_metrics()
        gradients = {name: array.copy() for name, array in backend.gradients().items()}
    return metrics, gradients


@pytest.fixture
def openings(tmp_path):
    """A dataset of opening positions only, none of which has a result or an evaluation."""
    (tmp_path / "a.pgn").write_text("1. e4 e5 2. Nf3 *\n\n1. d4 d5 *\n")
    convert(tmp_path / "a.pgn", tmp_path / "data", keep_unfinished=True)
    return tmp_path / "data"


def test_phase_weights_change_the_gradient_but_not_the_metrics(data, tmp_path, framework):
    layout, batch = first_batch(data)
    batch.results[:20] = NO_RESULT
    assert len(set(phases_of(batch.positions))) > 1
    plain, _ = one_step(layout, batch, tiny_config(tmp_path, framework=framework))
    weighted, _ = one_step(layout, batch, tiny_config(tmp_path, framework=framework, phase_weights=(0.5, 3, 7)))
    assert [weighted[name] for name in LOSSES] == pytest.approx([plain[name] for name in LOSSES], rel=1e-5)
    assert weighted["gradient_norm"] > 1.2 * plain["gradient_norm"]


def test_an_evaluation_without_a_result_trains_the_value_alone(data, tmp_path, framework):
    layout, batch = first_batch(data)
    batch.results[:] = NO_RESULT
    batch.evals[:32] = 543
    batch.evals[32:] = NO_EVAL
    config = tiny_config(tmp_path, framework=framework, policy_loss_factor=0, q_value_ratio=0.25)
    targets = make_targets(batch, config)
    np.testing.assert_allclose(targets.value[:32], np.tanh(1), rtol=1e-6)
    assert targets.value_weight.ravel().tolist() == [1] * 32 + [0] * 32
    metrics, _ = one_step(layout, batch, config)
    assert metrics["gradient_norm"] > 0
    assert metrics["value_loss"] == pytest.approx(np.tanh(1) ** 2, abs=0.25)
    assert not {"wdl_loss", "plys_to_end_loss"} & set(metrics)
    for off in ({"val_loss_factor": 0}, {"q_value_ratio": 0}):
        _, gradients = one_step(layout, batch, config.model_copy(update=off))
        assert not any(gradient.any() for gradient in gradients.values())


def test_steps_count_by_their_positions():
    factors = {"value_loss": 0.5}
    batch_means = [
        {"loss": 0, "value_loss": 0.25, "value_share": 0.25},
        {"loss": 0, "value_loss": 0.0, "value_share": 0.0},
        {"loss": 0, "value_loss": 3.0, "value_share": 0.75},
    ]
    steps = [metrics_of_step(means, factors) for means in batch_means]
    assert [step.get("value_loss") for step in steps] == [1, None, 4]
    assert mean_over_steps(steps, factors) == {"loss": 1.625, "value_loss": 3.25}


def test_an_untrained_networks_logged_losses_are_those_of_guessing(tmp_path):
    (tmp_path / "a.pgn").write_text("1. e4 e5 2. Nf3 1-0\n\n1. d4 d5 2. c4 e6 3. Nc3 Nf6 *\n")
    convert(tmp_path / "a.pgn", tmp_path / "data", keep_unfinished=True)
    config = tiny_config(tmp_path / "run", total_it=5, batch_size=4, max_lr=1e-5)
    TrainerAgent(None, tmp_path / "data", config).train()
    (point,) = (point for point in read_points(tmp_path / "run") if "train/loss" in point)
    assert point["train/value_loss"] == pytest.approx(1, abs=0.25)
    assert point["train/wdl_loss"] == pytest.approx(np.log(3), abs=0.25)


NO_MAIN_LOSS = {"policy_loss_factor": 0, "val_loss_factor": 0}


@pytest.mark.parametrize(
    ("settings", "weights", "cause"),
    [
        ({"phase_weights": "0,0,0"}, None, "0 for every phase"),
        ({}, {0: 0, 1: 0, 2: 0}, "0 for every phase"),
        ({"phase_weights": "0,1,1"}, None, "every phase that has training positions"),
        (NO_MAIN_LOSS | {"wdl_loss_factor": 0, "plys_to_end_loss_factor": 0}, None, "are all 0"),
        (NO_MAIN_LOSS | {"use_wdl": False, "use_plys_to_end": False}, None, "no other head"),
        ({"policy_loss_factor": 0}, None, "has a result"),
    ],
)
def test_a_run_that_would_train_nothing_is_refused(openings, tmp_path, settings, weights, cause):
    config = tiny_config(tmp_path / "run", **settings)
    with pytest.raises(InputError, match=f"Nothing would be trained.*{cause}"):
        TrainerAgent(None, openings, config, TrainObjects(phase_weights=weights)).train()
    assert not (tmp_path / "run").exists()


def test_rl_refuses_to_train_nothing_before_it_plays(tmp_path):
    with pytest.raises(InputError, match="Nothing would be trained"):
        invoke("rl", "-o", tmp_path, "--generations=1", "--set=phase_weights=0,0,0")
    assert not (tmp_path / "generations").exists()


def test_the_report_draws_no_value_loss_that_was_not_measured(openings, tmp_path, monkeypatch):
    TrainerAgent(None, openings, tiny_config(tmp_path / "run", total_it=2)).train()
    figures = []
    monkeypatch.setattr(Page, "plot", lambda _, figure: figures.append(figure))
    invoke("report", tmp_path / "run")
    policy, _, value = figures[0].axes
    assert [len(line.get_xdata()) for line in policy.lines] == [1, 1]
    assert [len(line.get_xdata()) for line in value.lines] == [0, 0]


def test_weight_on_one_phase_with_positions_is_enough(openings, tmp_path):
    TrainerAgent(None, openings, tiny_config(tmp_path / "run", total_it=2, phase_weights="1,0,0")).train()
    assert (tmp_path / "run/model.onnx").exists()
