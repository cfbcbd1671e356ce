"""What an architecture of sparse networks provides. `forward` has one, and `network` lists them all."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.search.tree import Outlook
from crazyengine.sparse.attack_maps import NO_FEATURE
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.move_features import MoveFeatures

# No trained weight comes near this. Below it, no sum of the forward pass can overflow and give NaN.
_MAX_WEIGHT = 1e4


@dataclass(frozen=True)
class ModelArrays:
    """Hands out a model's arrays, and raises InputError for one that the kernels, which check nothing, cannot use."""

    arrays: Mapping[str, Array]
    layout_name: str
    model_name: object
    checks_weights: bool

    def __contains__(self, key: str) -> bool:
        return key in self.arrays

    def size_of(self, key: str, allowed: Container[int]) -> int:
        if key not in self or self.arrays[key].size not in allowed:
            raise self._damaged(f"its {key} is missing, or has a size that no network has")
        return self.arrays[key].size

    def get(self, key: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        if key not in self or self.arrays[key].shape != shape or self.arrays[key].dtype != dtype:
            raise self._damaged(f"in the layout {self.layout_name} it needs {key} as {np.dtype(dtype)} {shape}")
        # Written this way, the test also fails for NaN.
        if self.checks_weights and not np.abs(self.arrays[key]).max() < _MAX_WEIGHT:
            raise self._damaged(f"its {key} holds a weight that is huge or not a number")
        return self.arrays[key]

    def table(self, key: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        """Return an array that has a row for each feature."""
        table = self.get(key, shape, dtype)
        if self.checks_weights and table[NO_FEATURE].any():
            raise self._damaged("the first row of each table must be zero")
        return table

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self.model_name} is damaged: {cause}.")


class SparseWeights(Protocol):
    """An architecture is a named tuple of arrays, whose methods `activate`, `evaluate` and `logits` are kernels.

    The search takes the tuple as an argument, and is compiled once for each architecture.
    """

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, layout: FeatureLayout) -> Self: ...

    @property
    def activation_size(self) -> int:
        """How many float32 `activate` writes."""

    @property
    def knows_draws(self) -> bool:
        """Whether the model has the output WDL."""

    def activate(self, features: Array, count: int, activations: Array, /) -> None:
        """Compute what the value and the policy share, for the position that has the first `count` of `features`."""

    def evaluate(self, activations: Array, /) -> Outlook: ...

    def logits(self, activations: Array, moves: MoveFeatures, logits: Array, /) -> None:
        """Fill `logits` for as many moves."""

    def __iter__(self) -> Iterator[Array]: ...
