"""A sparse network of any architecture, with its weights laid out for the kernels."""

from collections.abc import Mapping, Sequence

import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE
from crazyengine.jit import Array, kernel, kernel_of
from crazyengine.jit.alignment import cache_aligned
from crazyengine.sparse.architecture import ModelArrays, SparseWeights
from crazyengine.sparse.attack_maps import MAX_POSITION_FEATURES
from crazyengine.sparse.forward import POSITION_TABLE, SharedTrunk
from crazyengine.sparse.layout import (
    FeatureLayout,
    count_moves,
    count_position_features,
    features_of_move,
    moves_in_row,
)

# A model has the first of these architectures whose key is the name of one of its arrays.
ARCHITECTURES: dict[str, type[SparseWeights]] = {POSITION_TABLE: SharedTrunk}


def find_architecture(arrays: Mapping[str, Array], name: object = "The model") -> type[SparseWeights]:
    """Return the architecture that a model's arrays belong to. Raises InputError if there is none."""
    for key, architecture in ARCHITECTURES.items():
        if key in arrays:
            return architecture
    raise InputError(f"{name} is damaged, or is from a later release: it needs {' or '.join(ARCHITECTURES)}.")


def check_sparse_arrays(
    arrays: Mapping[str, Array], layout: FeatureLayout, name: object, *, checks_weights: bool = True
) -> SparseWeights:
    """Return the arrays as the kernels take them. Raises InputError if they are unfit. `name` stands for the model."""
    architecture = find_architecture(arrays, name)
    weights = architecture.from_arrays(ModelArrays(arrays, layout.name, name, checks_weights), layout)
    return architecture(*map(cache_aligned, weights))


@kernel
def _evaluate_rows(weights: SparseWeights, encoded: Array, scratch: Array, values: Array, logits: Array) -> None:
    """Evaluate encoded positions. The logits of the padding are left as they are."""
    for row in range(len(encoded)):
        features = encoded[row]
        count = count_position_features(features)
        values[row, 0] = kernel_of(weights, "value")(weights, features, count, scratch)
        moves = features_of_move(features, 0)
        move_logits = logits[row][: count_moves(features)]
        kernel_of(weights, "logits")(weights, features, count, scratch, True, moves, move_logits)


class SparseNetwork:
    """A sparse network, which several threads may use at once.

    A search takes its `weights` and evaluates them itself. Calling the network evaluates encoded positions.
    """

    outputs = (VALUE, POLICY)

    def __init__(
        self,
        layout: FeatureLayout,
        arrays: Mapping[str, Array],
        *,
        metadata: Mapping[str, str] | None = None,
        name: object = "The model",
        checks_weights: bool = True,
    ) -> None:
        """Check the arrays, or raise InputError. Without `checks_weights` they may hold NaN."""
        self.layout = layout
        self.policy = layout.policy()
        self.metadata = metadata or {}
        self._checks_weights = checks_weights
        self._name = name
        self.arrays = arrays  # As they were given, for making a copy of the network elsewhere.
        self.weights = check_sparse_arrays(arrays, layout, name, checks_weights=checks_weights)

    def set_arrays(self, arrays: Mapping[str, Array]) -> None:
        """Take new arrays of the same width and precision. Searches that are running go on with these."""
        weights = check_sparse_arrays(arrays, self.layout, self._name, checks_weights=self._checks_weights)
        if [(each.shape, each.dtype) for each in weights] != [(each.shape, each.dtype) for each in self.weights]:
            raise InputError(f"{self._name} cannot change its width or its precision.")
        self.arrays = arrays
        self.weights = weights

    def __call__(self, encoded: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """The outputs for rows from the layout's `encode`. The logit of a move that is only padding is 0."""
        encoded = np.ascontiguousarray(encoded, np.uint16)
        self._check_rows(encoded)
        values = np.empty((len(encoded), 1), np.float32)
        logits = np.zeros((len(encoded), moves_in_row(encoded.shape[1])), np.float32)
        _evaluate_rows(self.weights, encoded, np.empty(self.weights.scratch_size, np.float32), values, logits)
        results = {VALUE: values, POLICY: logits}
        return {name: results[name] for name in outputs or self.outputs}

    def _check_rows(self, encoded: Array) -> None:
        is_long_enough = encoded.ndim == 2 and encoded.shape[1] >= MAX_POSITION_FEATURES
        if not (
            is_long_enough
            and encoded[:, :MAX_POSITION_FEATURES].max(initial=0) < self.layout.position_rows
            and encoded[:, MAX_POSITION_FEATURES:].max(initial=0) < self.layout.move_rows
        ):
            raise InputError(f"{self._name} takes the features of the layout {self.layout.name}, and got others.")
