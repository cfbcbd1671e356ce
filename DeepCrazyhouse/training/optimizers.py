"""One formula and one state format for each optimizer, whichever framework computes the gradients.

All weights lie in one vector, so that a step is a few array operations however many layers there are.
"""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array


class Usual(NamedTuple):
    max_lr: float
    wd: float


USUAL = {"muon": Usual(0.015, 0.1), "adamw": Usual(0.006, 0.1), "nag": Usual(0.35, 1e-4)}
"""The rate and weight decay of an optimizer, unless they are set."""

_VARIANCE_DECAY = 0.99
_EPSILON = 1e-8


def orthogonalize(matrices: Array) -> Array:
    """Bring the singular values of each of a stack of matrices near one, by Muon's Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.swapaxes(1, 2) if tall else matrices
    x = x / (np.linalg.norm(x, axis=(1, 2), keepdims=True) + _EPSILON)
    for _ in range(5):
        gram = x @ x.swapaxes(1, 2)
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    result: Array = x.swapaxes(1, 2) if tall else x
    return result


class Optimizer:
    """Fill `gradients`, call `step`, read `weights`. Both map names to views of one vector.

    Muon moves the kernels of convolutions, scaled to the size of AdamW's updates, and AdamW moves the rest.
    Biases and normalization scales do not decay.
    """

    def __init__(self, name: str, weights: Mapping[str, Array], decay: float | None, max_norm: float) -> None:
        self._name, self._max_norm = name, max_norm
        self._decay = USUAL[name].wd if decay is None else decay

        def place(key: str) -> tuple[int, tuple[int, ...]]:
            shape = weights[key].shape
            is_kernel = name == "muon" and len(shape) == 4 and min(shape[0], math.prod(shape[1:])) >= 16
            return (0 if is_kernel else 1 if len(shape) > 1 else 2), shape

        self._shapes = {key: weights[key].shape for key in sorted(weights, key=place)}
        sizes = [sum(weights[key].size for key in weights if place(key)[0] <= kind) for kind in range(3)]
        self._kernels_end, self._decayed_end, size = sizes
        kernels = [shape for key, shape in self._shapes.items() if place(key)[0] == 0]
        self._stacks = [(len(list(same)), shape[0], math.prod(shape[1:])) for shape, same in itertools.groupby(kernels)]
        self._w, self._g, self._momentum, self._variance = np.zeros((4, size), np.float32)
        self._unfilled = np.ones(2)  # how much of each moving average is still its starting zero
        self.weights, self.gradients = self._views(self._w), self._views(self._g)
        for key, view in self.weights.items():
            view[...] = weights[key]

    def _views(self, vector: Array) -> dict[str, Array]:
        ends = list(itertools.accumulate(map(math.prod, self._shapes.values())))
        pieces = zip(self._shapes.items(), np.split(vector, ends[:-1]), strict=True)
        return {key: piece.reshape(shape) for (key, shape), piece in pieces}

    def state(self) -> dict[str, Array]:
        """Views of everything but the weights. Writing to them restores a state."""
        vectors = {"momentum": self._momentum} | ({} if self._name == "nag" else {"variance": self._variance})
        named = {f"{kind}/{key}": view for kind, vector in vectors.items() for key, view in self._views(vector).items()}
        return named | {"unfilled": self._unfilled}

    def step(self, rate: float, momentum: float) -> tuple[float, float]:
        """Returns the gradient's norm before clipping, and the update's norm over the weights'."""
        norm = float(np.linalg.norm(self._g))
        if 0 < self._max_norm < norm:
            self._g *= self._max_norm / norm
        direction = self._nesterov(momentum) if self._name == "nag" else self._adaptive(momentum)
        direction *= rate
        self._w -= direction
        return norm, float(np.linalg.norm(direction) / np.linalg.norm(self._w))

    def _add_decay(self, vector: Array) -> Array:
        vector[: self._decayed_end] += self._decay * self._w[: self._decayed_end]
        return vector

    def _nesterov(self, momentum: float) -> Array:
        gradient = self._add_decay(self._g.copy())
        self._momentum *= momentum
        self._momentum += gradient
        gradient += momentum * self._momentum
        return gradient

    def _adaptive(self, momentum: float) -> Array:
        self._unfilled *= (momentum, _VARIANCE_DECAY)
        filled, variance_filled = (1 - self._unfilled).tolist()
        self._momentum += (1 - momentum) * (self._g - self._momentum)
        direction, rest = np.empty_like(self._w), slice(self._kernels_end, None)
        self._variance[rest] += (1 - _VARIANCE_DECAY) * (self._g[rest] ** 2 - self._variance[rest])
        direction[rest] = self._momentum[rest] / filled / (np.sqrt(self._variance[rest] / variance_filled) + _EPSILON)
        start = 0
        for stack in self._stacks:
            here = slice(start, start := start + math.prod(stack))
            ahead = momentum * self._momentum[here] + (1 - momentum) * self._g[here]
            direction[here] = (0.2 * math.sqrt(max(stack[1:])) * orthogonalize(ahead.reshape(stack))).ravel()
        return self._add_decay(direction)
