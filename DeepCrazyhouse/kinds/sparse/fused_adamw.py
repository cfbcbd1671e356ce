"""AdamW in one pass over the weights.

A sparse network has many weights and a quick step, of which NumPy's dozen passes would take a third.
"""

import math

import numpy as np

from crazyengine.jit import Array, kernel
from DeepCrazyhouse.backends.optimizers import BETA2, EPSILON, Optimizer

# The moments of a feature that never occurs decay for ever. They are cut off before they become subnormal numbers,
# with which many processors are a hundred times slower.
_MIN_MOMENT = 1e-30


@kernel
def _adam_update(gradient: Array, first: Array, second: Array, update: Array, beta1: float, corrections: Array) -> None:
    # All of this is float32, so that the loop is vectorized as widely as it can be.
    first_rate = np.float32(1 - beta1)
    second_rate = np.float32(1 - BETA2)
    first_scale = np.float32(1 / corrections[0])
    second_scale = np.float32(1 / corrections[1])
    for i in range(len(gradient)):
        mean = first[i] + first_rate * (gradient[i] - first[i])
        mean_square = second[i] + second_rate * (gradient[i] * gradient[i] - second[i])
        first[i] = np.float32(0) if abs(mean) < np.float32(_MIN_MOMENT) else mean
        second[i] = np.float32(0) if mean_square < np.float32(_MIN_MOMENT) else mean_square
        update[i] = mean * first_scale / (math.sqrt(mean_square * second_scale) + np.float32(EPSILON))


@kernel
def _apply_update(weights: Array, update: Array, weight_decay: float, learning_rate: float) -> None:
    for i in range(len(weights)):
        update[i] = np.float32(learning_rate) * (update[i] + np.float32(weight_decay) * weights[i])
        weights[i] -= update[i]


class FusedAdamW(Optimizer):
    """The same formula and state as `Optimizer`, for NumPy arrays and a network without convolutions."""

    def _move_weights(self, learning_rate: float, momentum: float) -> None:
        self._beta_products *= np.array([momentum, BETA2], np.float32)
        corrections = 1 - self._beta_products
        _adam_update(self.gradient_vector, self._first_moment, self._second_moment, self._update, momentum, corrections)
        decayed = self._decayed_slice
        others = slice(decayed.stop, None)
        _apply_update(self.weight_vector[decayed], self._update[decayed], self._weight_decay, learning_rate)
        _apply_update(self.weight_vector[others], self._update[others], 0.0, learning_rate)
