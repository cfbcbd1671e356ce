"""The optimizers: Muon, AdamW and SGD with Nesterov momentum. Both frameworks use this one implementation.

An optimizer thus has one formula and one state format, and a run can move between the frameworks. All weights lie in
one vector, so that a step is a few array operations however many layers there are. Only operations that NumPy and
PyTorch spell alike are used, and none of them makes the host wait for a GPU.

Muon applies to the weights of convolutions. It treats a layer's Nesterov momentum as a matrix, and replaces it with
the nearest matrix whose singular values are all about 1. AdamW moves the other weights of a Muon run.
"""

import collections
import enum
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.backends.base import BackendSettings
from DeepCrazyhouse.backends.freezing import frozen_names

AnyArray = Any
"""A NumPy array or a PyTorch tensor."""

BETA2 = 0.99  # The decay of Adam's average of squared gradients. Its first beta is the schedule's momentum.
EPSILON = 1e-8
# Checkpoints store the products of Adam's betas under this name. Each product is the share of a moving average that
# gradients have not yet filled.
_BETA_PRODUCTS_KEY = "unfilled"

_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_MUON_MIN_RANK = 16  # Conv weights whose matrix has a shorter side than this are left to AdamW.
_MUON_UPDATE_RMS = 0.2  # Muon's updates are scaled to the usual size of AdamW's, so one learning rate suits both.


class OptimizerDefaults(NamedTuple):
    max_lr: float
    wd: float


OPTIMIZER_DEFAULTS = {
    "muon": OptimizerDefaults(max_lr=0.015, wd=0.1),
    "adamw": OptimizerDefaults(max_lr=0.006, wd=0.1),
    "nag": OptimizerDefaults(max_lr=0.35, wd=1e-4),
}


class UpdateNorms(NamedTuple):
    gradient_norm: AnyArray  # The norm before clipping.
    update_ratio: AnyArray  # The norm of the update, divided by that of the weights.


class _WeightKind(enum.IntEnum):
    """The weight vector is sorted in this order, so that each rule applies to one slice of it."""

    MUON_CONV = 0
    OTHER_MATRIX = 1
    VECTOR = 2  # Biases and normalization scales, which do not decay.


class _ConvStack(NamedTuple):
    """Conv weights of similar shape, which are orthogonalized together in a few batched matrix products."""

    updates: list[AnyArray]  # Views of each layer's update as a wide matrix.
    buffer: AnyArray  # [layers, rows, columns], where narrower matrices are padded with zeros, which changes nothing.


def _norm(vector: AnyArray) -> AnyArray:
    return (vector @ vector) ** 0.5


def _as_wide_matrix(conv_weights: AnyArray) -> AnyArray:
    """Return a view of one layer's conv weights as a matrix with no more rows than columns."""
    matrix = conv_weights.reshape(len(conv_weights), -1)
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _kind_of(weight: Array, optimizer_name: str) -> _WeightKind:
    if optimizer_name == "muon" and weight.ndim == 4 and len(_as_wide_matrix(weight)) >= _MUON_MIN_RANK:
        return _WeightKind.MUON_CONV
    return _WeightKind.OTHER_MATRIX if weight.ndim > 1 else _WeightKind.VECTOR


def orthogonalize(matrices: AnyArray) -> AnyArray:
    """Bring the singular values of each wide matrix in a stack near 1, by Muon's Newton-Schulz iteration."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    norms = (matrices * matrices).sum((1, 2))[:, None, None] ** 0.5
    matrices = matrices / (norms + EPSILON)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.swapaxes(1, 2)
        matrices = linear * matrices + (cubic * gram + quintic * gram @ gram) @ matrices
    return matrices


class Optimizer:
    """Holds the weights. A back end fills `gradients`, calls `step`, and then reads `weights`.

    Both map the weights' names to views of `gradient_vector` and `weight_vector`. `to_device` turns a NumPy array into
    the kind of array to compute with, such as a tensor on a GPU.
    """

    def __init__(
        self,
        settings: BackendSettings,
        weights: Mapping[str, Array],
        to_device: Callable[[Array], AnyArray] = np.asarray,
    ) -> None:
        self._name = settings.optimizer_name
        self._max_grad_norm = settings.max_grad_norm
        self._full_decay = OPTIMIZER_DEFAULTS[self._name].wd if settings.wd is None else settings.wd
        self._weight_decay = self._full_decay
        self._to_device = to_device

        kinds = {name: _kind_of(weight, self._name) for name, weight in weights.items()}
        ordered_names = sorted(weights, key=lambda name: (kinds[name], name))
        self.shapes = {name: weights[name].shape for name in ordered_names}
        muon_names = [name for name in ordered_names if kinds[name] == _WeightKind.MUON_CONV]
        muon_size = sum(weights[name].size for name in muon_names)
        decayed_size = sum(weights[name].size for name in ordered_names if kinds[name] != _WeightKind.VECTOR)
        self._muon_slice = slice(muon_size)
        self._adam_slice = slice(muon_size, None)
        self._decayed_slice = slice(decayed_size)

        flat_weights = np.concatenate([weights[name].ravel() for name in ordered_names], dtype=np.float32)
        self.weight_vector = to_device(flat_weights)
        self.gradient_vector = self._zeros(len(flat_weights))
        self.weights = self._views(self.weight_vector)
        self.gradients = self._views(self.gradient_vector)

        self._first_moment = self._zeros(len(flat_weights))
        self._second_moment = self._zeros(len(flat_weights))
        # The products of all steps' beta1 and of their beta2, for Adam's bias correction. They are products rather
        # than powers because beta1 follows a schedule.
        self._beta_products = to_device(np.ones(2, np.float32))
        self._update = self._zeros(len(flat_weights))
        self._conv_stacks = self._stack_conv_weights(muon_names)
        self._frozen = {name: to_device(weights[name].copy()) for name in frozen_names(settings.freeze, weights)}

    def state(self) -> dict[str, AnyArray]:
        """Return views of all but the weights, under their names in a checkpoint. Writing to them restores a state."""
        state = {f"momentum/{name}": view for name, view in self._views(self._first_moment).items()}
        if self._name != "nag":
            state |= {f"variance/{name}": view for name, view in self._views(self._second_moment).items()}
        state[_BETA_PRODUCTS_KEY] = self._beta_products
        return state

    def scale_weight_decay(self, share: float) -> None:
        """Let the next steps have this share of the settings' weight decay."""
        self._weight_decay = share * self._full_decay

    def step(self, learning_rate: AnyArray, momentum: AnyArray) -> UpdateNorms:
        """Update the weights from `gradients`."""
        for name in self._frozen:
            self.gradients[name][...] = 0
        gradient_norm = self._clip_gradient()
        self._move_weights(learning_rate, momentum)
        # Weight decay needs no gradient, so it has moved the frozen weights too.
        for name, values in self._frozen.items():
            self.weights[name][...] = values
        return UpdateNorms(gradient_norm=gradient_norm, update_ratio=_norm(self._update) / _norm(self.weight_vector))

    def _clip_gradient(self) -> AnyArray:
        """Scale the gradient down to the largest norm allowed, if there is one. Returns the norm that it had."""
        norm = _norm(self.gradient_vector)
        if self._max_grad_norm:
            self.gradient_vector *= self._max_grad_norm / norm.clip(min=self._max_grad_norm)
        return norm

    def _move_weights(self, learning_rate: AnyArray, momentum: AnyArray) -> None:
        if self._name == "nag":
            self._compute_nesterov_update(momentum)
        else:
            self._update_moments(momentum)
            self._compute_adam_update()
            self._compute_muon_update(momentum)
            self._add_weight_decay()

        self._update *= learning_rate
        self.weight_vector -= self._update

    def _add_weight_decay(self) -> None:
        decayed = self._decayed_slice
        self._update[decayed] += self._weight_decay * self.weight_vector[decayed]

    def _compute_nesterov_update(self, momentum: AnyArray) -> None:
        """Compute SGD's update. Unlike in AdamW, the weight decay passes through the momentum with the gradient."""
        self._update[:] = self.gradient_vector
        self._add_weight_decay()
        self._first_moment *= momentum
        self._first_moment += self._update
        self._update += momentum * self._first_moment

    def _update_moments(self, beta1: AnyArray) -> None:
        """Advance the moving averages of the gradient and, for AdamW's weights, of its square."""
        adam = self._adam_slice
        self._beta_products[:1] *= beta1
        self._beta_products[1:] *= BETA2
        self._first_moment += (1 - beta1) * (self.gradient_vector - self._first_moment)
        self._second_moment[adam] += (1 - BETA2) * (self.gradient_vector[adam] ** 2 - self._second_moment[adam])

    def _compute_adam_update(self) -> None:
        adam = self._adam_slice
        bias_corrections = 1 - self._beta_products
        mean = self._first_moment[adam] / bias_corrections[0]
        root_mean_square = (self._second_moment[adam] / bias_corrections[1]) ** 0.5
        self._update[adam] = mean / (root_mean_square + EPSILON)

    def _compute_muon_update(self, momentum: AnyArray) -> None:
        """Compute the update of Muon's weights, of which an AdamW run has none."""
        muon = self._muon_slice
        self._update[muon] = momentum * self._first_moment[muon] + (1 - momentum) * self.gradient_vector[muon]
        for stack in self._conv_stacks:
            for i, update in enumerate(stack.updates):
                stack.buffer[i, :, : update.shape[1]] = update
            orthogonal = orthogonalize(stack.buffer)
            for i, update in enumerate(stack.updates):
                columns = update.shape[1]
                update[...] = _MUON_UPDATE_RMS * math.sqrt(columns) * orthogonal[i, :, :columns]

    def _stack_conv_weights(self, names: list[str]) -> list[_ConvStack]:
        """Stack the layers whose matrices have equal rows, and columns that round up to the same power of two."""
        updates = self._views(self._update)
        matrices_by_shape = collections.defaultdict(list)
        for name in names:
            matrix = _as_wide_matrix(updates[name])
            rows, columns = matrix.shape
            matrices_by_shape[rows, (columns - 1).bit_length()].append(matrix)

        stacks = []
        for (rows, _), matrices in matrices_by_shape.items():
            widest = max(matrix.shape[1] for matrix in matrices)
            stacks.append(_ConvStack(updates=matrices, buffer=self._zeros(len(matrices), rows, widest)))
        return stacks

    def _zeros(self, *shape: int) -> AnyArray:
        return self._to_device(np.zeros(shape, np.float32))

    def _views(self, vector: AnyArray) -> dict[str, AnyArray]:
        """Cut a vector that is laid out like the weight vector into one view for each weight."""
        views = {}
        start = 0
        for name, shape in self.shapes.items():
            stop = start + math.prod(shape)
            views[name] = vector[start:stop].reshape(shape)
            start = stop
        return views
