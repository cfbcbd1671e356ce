"""Training a sparse network: the gradients against PyTorch's autograd, and its optimizer."""

import numpy as np
import pytest

from crazyengine.jit.crew import Crew
from crazyengine.kinds import find_layout
from crazyengine.sparse.forward import TrunkSizes
from DeepCrazyhouse import TrainConfig
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.sparse.row_adamw import RowAdamW
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.training.backend_choice import backend_settings
from DeepCrazyhouse.training.targets import make_targets
from driving import backend_for
from evaluators import lively_model


def batch_for(model, data, config, positions):
    layout = models.layout_of(model)
    batch = next(BatchMaker(layout, layout.policy()).in_order(Dataset(data).sample_positions("train", positions)))
    return batch.planes, make_targets(batch, config)


@pytest.mark.parametrize(("first_release", "threads"), [(False, 1), (False, 3), (True, 1)])
def test_the_gradients_are_those_of_autograd(data, framework, first_release, threads):
    import torch

    model = lively_model(first_release=first_release)
    layout = models.layout_of(model)
    factors = {"val_loss_factor": 0.7, "wdl_loss_factor": 0.4}
    config = TrainConfig(
        model_type="sparse", framework=framework, phase_weights=(1, 2, 3), cpu_count=threads, **factors
    )
    inputs, targets = batch_for(model, data, config, 48)
    with backend_for(model, layout, config) as backend:
        # An earlier batch must leave nothing behind.
        for batch in (batch_for(model, data, config, 200), (inputs, targets)):
            backend.step(backend.prepare(*batch), 0.0, 0.9, 0)
        gradients = {name: gradient.copy() for name, gradient in backend.gradients().items()}

    weights = {name: torch.tensor(models.arrays(model)[name], requires_grad=True) for name in gradients}
    functions = torch.nn.functional

    def linear(name, x):
        return functions.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def row_sums(table, features):
        return functions.embedding(torch.tensor(features.astype(int)), weights[table], padding_idx=0).sum(-2)

    hidden = (row_sums("position.table", inputs[:, : layout.position_slots]) + weights["position.bias"]).relu()
    if not first_release:
        hidden = torch.cat([hidden[:, :32], hidden[:, 32:48] * hidden[:, 48:]], 1)
    outputs = linear("value.output", functions.leaky_relu(linear("value.hidden", hidden), 0.1))
    values = outputs.tanh()
    wdl_loss = 0
    if not first_release:
        chances = outputs[:, :3].softmax(1)
        values = (chances[:, 2:] - chances[:, :1]) * outputs[:, 3:].sigmoid()
        wdl_loss = -(torch.tensor(targets.wdl) * chances.log()).sum(1).mean()
    keys = row_sums("move.table", inputs[:, layout.position_slots :].reshape(len(hidden), -1, len(layout.move_slots)))
    keys = torch.cat([keys[..., :32], keys[..., 32:].relu()], -1)
    logits = (keys * linear("policy.query", hidden)[:, None]).sum(-1) + torch.tensor(targets.padding)
    policy_loss = -(torch.tensor(targets.policy) * logits.log_softmax(1)).sum(1).mean()
    value_loss = (torch.tensor(targets.value_weight) * (values - torch.tensor(targets.value)) ** 2).mean()
    (policy_loss + 0.7 * value_loss + 0.4 * wdl_loss).backward()
    assert len(gradients) == 9
    for name, gradient in gradients.items():
        assert np.abs(gradient).max() > 1e-3
        np.testing.assert_allclose(gradient, weights[name].grad, atol=1e-5, err_msg=name)


def row_adamw(weights, **settings):
    named = {table: np.zeros(len(weights[table]), bool) for table in ("position.table", "move.table")}
    settings = backend_settings(TrainConfig(optimizer_name="adamw", **settings))
    return RowAdamW(settings, weights, find_layout("chess-sparse"), named, Crew(2)), named


def small_weights():
    shapes = TrunkSizes(32, 8, 64, 4).array_shapes(find_layout("chess-sparse"))
    return {name: np.random.default_rng(0).normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


@pytest.mark.parametrize("max_grad_norm", [0, 1])
def test_the_dense_layers_move_as_in_plain_adamw(max_grad_norm):
    weights = small_weights()
    ours, _ = row_adamw(weights, max_grad_norm=max_grad_norm)
    dense = {name: array for name, array in weights.items() if not name.endswith("table")}
    plain = Optimizer(backend_settings(TrainConfig(optimizer_name="adamw", max_grad_norm=max_grad_norm)), dense)
    rng = np.random.default_rng(0)
    for step in range(20):
        for name, gradient in plain.gradients.items():
            gradient[...] = ours.gradients[name][...] = rng.normal(size=gradient.shape)
        assert ours.step(0.01, 0.9 - step / 100) == pytest.approx(plain.step(0.01, 0.9 - step / 100), rel=1e-2)
    for name in dense:
        np.testing.assert_allclose(ours.weights[name], plain.weights[name], atol=1e-5)
    assert np.abs(ours.weights["value.hidden.weight"] - weights["value.hidden.weight"]).max() > 0.05


def test_a_row_moves_by_its_own_gradient_and_by_its_family_s_and_all_rows_decay():
    weights = small_weights()
    optimizer, named = row_adamw(weights, wd=0)
    # With a constant gradient, each step of Adam is as large as the rate.
    for table in named:
        optimizer.gradients[table][2] = 0.5
        named[table][2] = True
    for _ in range(8):
        optimizer.step(0.01, 0.9)
    moved = {table: (weights[table] - optimizer.weights[table]).mean(axis=1) for table in named}
    np.testing.assert_allclose(moved["position.table"][:6], [0, 0.08, 0.16, 0.08, 0.08, 0], atol=1e-5)
    np.testing.assert_allclose(moved["move.table"][:4], [0, 0, 0.24, 0], atol=1e-5)
    assert not moved["position.table"][6:].any()

    optimizer, _ = row_adamw(weights, wd=0.5, freeze="move")
    for _ in range(8):
        optimizer.step(0.01, 0.9)
    np.testing.assert_allclose(optimizer.weights["position.table"], 0.96 * weights["position.table"], atol=1e-5)
    np.testing.assert_array_equal(optimizer.weights["move.table"], weights["move.table"])


@pytest.mark.parametrize(("earlier", "own", "share"), [(0, 0, 1), (0, 1_600_000, 1 / 2), (6_400_000, 0, 1 / 4)])
def test_the_decay_falls_with_the_root_of_all_samples(data, framework, earlier, own, share):
    model = lively_model(width=32)
    models.set_metadata(model, earlier_samples=str(earlier))
    config = TrainConfig(model_type="sparse", optimizer_name="adamw", framework=framework, wd=0.5, wd_samples=400_000)
    with backend_for(model, models.layout_of(model), config) as backend:
        batch = backend.prepare(*batch_for(model, data, config, 40))
        first_step = own // len(batch.encoded.rows)
        for step in range(first_step, first_step + 8):
            backend.step(batch, 0.01, 0.9, step)
        # No position has this feature, in which a king attacks its own king.
        unnamed_row = backend.weights()["position.table"][-1] / models.arrays(model)["position.table"][-1]
    np.testing.assert_allclose(unnamed_row, 1 - 8 * 0.01 * 0.5 * share, atol=1e-5)


def test_a_restored_state_goes_on_exactly_between_two_settlings(data, framework):
    model = lively_model(width=32)
    config = TrainConfig(model_type="sparse", optimizer_name="adamw", framework=framework, cpu_count=1)
    batch = batch_for(model, data, config, 48)
    states = []
    for steps in (3, 7, 10):
        with backend_for(model, models.layout_of(model), config) as backend:
            if steps == 7:
                backend.load_state(states[0])
            for step in range(steps):
                backend.step(backend.prepare(*batch), 0.01, 0.9, step)
            states.append(backend.state())
    for name, array in states[2].items():
        np.testing.assert_array_equal(states[1][name], array, err_msg=name)
