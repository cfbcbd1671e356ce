"""One formula and one state format for each optimizer, whichever framework computes the gradients.

All weights lie in one vector, so that a step is a few array operations however many layers there are. They are
those that NumPy and PyTorch spell alike, and none makes the host wait for a GPU.
"""

import collections
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from crazyengine.jit import Array

Values = Any
"""A NumPy array or a PyTorch tensor."""


class Usual(NamedTuple):
    max_lr: float
    wd: float


USUAL = {"muon": Usual(0.015, 0.1), "adamw": Usual(0.006, 0.1), "nag": Usual(0.35, 1e-4)}
"""The rate and weight decay of an optimizer, unless they are set."""

_VARIANCE_DECAY = 0.99
_EPSILON = 1e-8


def _norm(vector: Values) -> Values:
    return (vector @ vector) ** 0.5


def _wide(kernel: Values) -> Values:
    """A view as a matrix with no more rows than columns."""
    matrix = kernel.reshape(len(kernel), -1)
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def orthogonalize(x: Values) -> Values:
    """Bring the singular values of each of a stack of wide matrices near one, by Muon's Newton-Schulz iteration."""
    x = x / ((x * x).sum((1, 2))[:, None, None] ** 0.5 + _EPSILON)
    for _ in range(5):
        gram = x @ x.swapaxes(1, 2)
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


class Optimizer:
    """Fill `gradients`, call `step`, read `weights`. Both map names to views of one vector, which `put` places.

    Muon moves the kernels of convolutions, scaled to the size of AdamW's updates, and AdamW moves the rest.
    Biases and normalization scales do not decay.
    """

    def __init__(
        self,
        name: str,
        weights: Mapping[str, Array],
        decay: float | None,
        max_norm: float,
        put: Callable[[Array], Values] = np.asarray,
    ) -> None:
        self._name, self._max_norm = name, max_norm
        self._decay = USUAL[name].wd if decay is None else decay

        def kind(key: str) -> int:
            is_kernel = name == "muon" and weights[key].ndim == 4 and len(_wide(weights[key])) >= 16
            return 0 if is_kernel else 1 if weights[key].ndim > 1 else 2

        def zeros(*shape: int) -> Values:
            return put(np.zeros(shape, np.float32))

        self.shapes = {key: weights[key].shape for key in sorted(weights, key=lambda key: (kind(key), key))}
        self._kernels_end, self._decayed_end, size = (
            sum(weights[key].size for key in weights if kind(key) <= last) for last in range(3)
        )
        self.weight_vector = put(np.concatenate([weights[key].ravel() for key in self.shapes], dtype=np.float32))
        self.gradient_vector, self._momentum, self._variance, self._direction = (zeros(size) for _ in range(4))
        self._unfilled = zeros(2) + 1  # how much of each moving average is still its starting zero
        self.weights, self.gradients = self._views(self.weight_vector), self._views(self.gradient_vector)
        # Kernels of like shapes share a stack. The zeros that pad them change nothing.
        groups = collections.defaultdict(list)
        for key, view in self._views(self._direction).items():
            if kind(key) == 0:
                rows, columns = _wide(view).shape
                groups[rows, (columns - 1).bit_length()].append(_wide(view))
        self._stacks = [
            (kernels, zeros(len(kernels), rows, max(kernel.shape[1] for kernel in kernels)))
            for (rows, _), kernels in groups.items()
        ]

    def _views(self, vector: Values) -> dict[str, Values]:
        bounds = itertools.pairwise(itertools.accumulate(map(math.prod, self.shapes.values()), initial=0))
        return {
            key: vector[a:b].reshape(shape) for (key, shape), (a, b) in zip(self.shapes.items(), bounds, strict=True)
        }

    def state(self) -> dict[str, Values]:
        """Views of everything but the weights. Writing to them restores a state."""
        vectors = {"momentum": self._momentum} | ({} if self._name == "nag" else {"variance": self._variance})
        named = {f"{kind}/{key}": view for kind, vector in vectors.items() for key, view in self._views(vector).items()}
        return named | {"unfilled": self._unfilled}

    def step(self, rate: Values, momentum: Values) -> tuple[Values, Values]:
        """Returns the gradient's norm before clipping, and the update's norm over the weights'."""
        norm = _norm(self.gradient_vector)
        if self._max_norm:
            self.gradient_vector *= self._max_norm / norm.clip(min=self._max_norm)
        (self._nesterov if self._name == "nag" else self._adaptive)(momentum)
        self._direction *= rate
        self.weight_vector -= self._direction
        return norm, _norm(self._direction) / _norm(self.weight_vector)

    def _add_decay(self) -> None:
        self._direction[: self._decayed_end] += self._decay * self.weight_vector[: self._decayed_end]

    def _nesterov(self, momentum: Values) -> None:
        self._direction[:] = self.gradient_vector
        self._add_decay()
        self._momentum *= momentum
        self._momentum += self._direction
        self._direction += momentum * self._momentum

    def _adaptive(self, momentum: Values) -> None:
        gradient, kernels, rest = self.gradient_vector, slice(self._kernels_end), slice(self._kernels_end, None)
        self._unfilled[:1] *= momentum
        self._unfilled[1:] *= _VARIANCE_DECAY
        filled = 1 - self._unfilled
        self._momentum += (1 - momentum) * (gradient - self._momentum)
        self._variance[rest] += (1 - _VARIANCE_DECAY) * (gradient[rest] ** 2 - self._variance[rest])
        spread = (self._variance[rest] / filled[1]) ** 0.5
        self._direction[rest] = self._momentum[rest] / filled[0] / (spread + _EPSILON)
        self._direction[kernels] = momentum * self._momentum[kernels] + (1 - momentum) * gradient[kernels]
        for views, stack in self._stacks:
            for i, view in enumerate(views):
                stack[i, :, : view.shape[1]] = view
            even = orthogonalize(stack)
            for i, view in enumerate(views):
                view[...] = 0.2 * math.sqrt(view.shape[1]) * even[i, :, : view.shape[1]]
        self._add_decay()
