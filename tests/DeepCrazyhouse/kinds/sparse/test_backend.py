"""Training a sparse network: the gradients against PyTorch's autograd, and the fused optimizer."""

import numpy as np
import pytest

from crazyengine.sparse.attack_maps import MAX_POSITION_FEATURES
from crazyengine.sparse.move_features import FEATURES_PER_MOVE
from DeepCrazyhouse import TrainConfig
from DeepCrazyhouse.backends.optimizers import Optimizer
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.sparse.fused_adamw import FusedAdamW
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.training.backend_choice import backend_settings
from DeepCrazyhouse.training.targets import make_targets
from driving import backend_for
from evaluators import lively_model


def test_the_gradients_are_those_of_autograd(data, framework):
    import torch

    model = lively_model()
    layout = models.layout_of(model)
    config = TrainConfig(model_type="sparse", framework=framework, val_loss_factor=0.7, phase_weights=(1, 2, 3))
    batch = next(BatchMaker(layout, layout.policy()).in_order(Dataset(data).sample_positions("train", 48)))
    targets = make_targets(batch, config)
    with backend_for(model, layout, config) as backend:
        backend.step(backend.prepare(batch.planes, targets), 0.0, 0.9, 0)
        gradients = {name: gradient.copy() for name, gradient in backend.gradients().items()}

    weights = {name: torch.tensor(models.arrays(model)[name], requires_grad=True) for name in gradients}
    functions = torch.nn.functional

    def linear(name, x):
        return functions.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def row_sums(table, features):
        return functions.embedding(torch.tensor(features.astype(int)), weights[table], padding_idx=0).sum(-2)

    hidden = (row_sums("position.table", batch.planes[:, :MAX_POSITION_FEATURES]) + weights["position.bias"]).relu()
    values = linear("value.output", functions.leaky_relu(linear("value.hidden", hidden), 0.1)).tanh()
    keys = row_sums("move.table", batch.planes[:, MAX_POSITION_FEATURES:].reshape(len(hidden), -1, FEATURES_PER_MOVE))
    logits = (keys * linear("policy.query", hidden)[:, None]).sum(-1) + torch.tensor(targets.padding)
    policy_loss = -(torch.tensor(targets.policy) * logits.log_softmax(1)).sum(1).mean()
    value_loss = (torch.tensor(targets.value_weight) * (values - torch.tensor(targets.value)) ** 2).mean()
    (policy_loss + 0.7 * value_loss).backward()
    assert len(gradients) == 9
    for name, gradient in gradients.items():
        assert np.abs(gradient).max() > 1e-3
        np.testing.assert_allclose(gradient, weights[name].grad, atol=1e-5, err_msg=name)


def test_fused_adamw_is_adamw():
    rng = np.random.default_rng(0)
    weights = {"table": rng.normal(size=(40, 32)).astype(np.float32), "bias": np.ones(32, np.float32)}
    settings = backend_settings(TrainConfig(optimizer_name="adamw"))
    plain, fused = (kind(settings, weights) for kind in (Optimizer, FusedAdamW))
    for step in range(20):
        plain.gradient_vector[:] = fused.gradient_vector[:] = rng.normal(size=len(plain.gradient_vector))
        assert fused.step(0.01, 0.9 - step / 100) == pytest.approx(plain.step(0.01, 0.9 - step / 100), rel=1e-4)
    np.testing.assert_allclose(fused.weight_vector, plain.weight_vector, atol=1e-5)
    assert np.abs(fused.weights["table"] - weights["table"]).max() > 0.05
