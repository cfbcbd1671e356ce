"""The shared optimizers, against MXNet's own and against plain linear algebra."""

import numpy as np
import pytest

from DeepCrazyhouse.backends.optimizers import Optimizer, orthogonalize
from DeepCrazyhouse.training.backend_choice import backend_settings
from DeepCrazyhouse.training.config import TrainConfig

SHAPES = {"bias": (16,), "kernel": (16, 4, 3, 3), "dense": (3, 5), "tall kernel": (49, 16, 1, 1)}


def arrays(seed):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}


def stepped(name, steps, decay=0.0, max_norm=0.0):
    """Return the weights after some steps. They start as `arrays(0)`, and step n has the gradients `arrays(n)`."""
    settings = backend_settings(TrainConfig(optimizer_name=name, wd=decay, max_grad_norm=max_norm))
    optimizer = Optimizer(settings, arrays(0))
    for step in range(1, steps + 1):
        for key, gradient in arrays(step).items():
            optimizer.gradients[key][...] = gradient
        optimizer.step(learning_rate=0.01, momentum=0.9)
    return optimizer.weights


@pytest.mark.parametrize(
    ("name", "mxnet_name", "options"), [("nag", "nag", {"momentum": 0.9}), ("adamw", "adam", {"beta2": 0.99})]
)
def test_steps_equal_mxnets_own_optimizers(name, mxnet_name, options, mx):
    update = mx.optimizer.get_updater(mx.optimizer.create(mxnet_name, learning_rate=0.01, **options))
    weights = {key: mx.nd.array(values) for key, values in arrays(0).items()}
    for step in range(1, 6):
        for index, (key, gradient) in enumerate(arrays(step).items()):
            update(index, mx.nd.array(gradient), weights[key])
    for key, ours in stepped(name, 5).items():
        np.testing.assert_allclose(ours, weights[key].asnumpy(), atol=1e-5)


def test_orthogonalizing_keeps_directions_and_evens_out_their_lengths():
    matrices = np.random.default_rng(0).normal(size=(2, 16, 40)).astype(np.float32)
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    inner = left.swapaxes(1, 2) @ orthogonalize(matrices) @ right.swapaxes(1, 2)
    lengths = np.diagonal(inner, axis1=1, axis2=2)
    assert 0.6 < lengths.min() <= lengths.max() < 1.25
    np.testing.assert_allclose(inner, lengths[:, None] * np.eye(16), atol=1e-3)


def test_muon_moves_kernels_by_their_own_orthogonal_gradient_and_the_rest_like_adamw():
    muon = stepped("muon", 1)
    adamw = stepped("adamw", 1)
    for key in ("bias", "dense"):
        np.testing.assert_array_equal(muon[key], adamw[key])
    as_wide_matrix = {"kernel": lambda array: array.reshape(1, 16, 36), "tall kernel": lambda array: array.T[0]}
    for key, wide in as_wide_matrix.items():
        gradient = wide(arrays(1)[key])
        expected = 0.01 * 0.2 * np.sqrt(gradient.shape[2]) * orthogonalize(gradient)
        np.testing.assert_allclose(wide(arrays(0)[key] - muon[key]), expected, atol=1e-5)


def test_decay_is_decoupled_and_spares_biases():
    plain = stepped("adamw", 1)
    decayed = stepped("adamw", 1, decay=2)
    np.testing.assert_array_equal(plain["bias"], decayed["bias"])
    np.testing.assert_allclose(plain["dense"] - decayed["dense"], 0.02 * arrays(0)["dense"], atol=1e-6)


def test_clipping_bounds_the_whole_gradient():
    before = arrays(0)
    after = stepped("nag", 1, max_norm=5)
    moved = np.concatenate([(after[key] - before[key]).ravel() for key in before])
    assert np.linalg.norm(moved) == pytest.approx(0.01 * 1.9 * 5, rel=1e-3)
