"""A sparse network of any architecture, with its weights laid out for the kernels."""

from collections.abc import Mapping, Sequence

import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE, WDL
from crazyengine.jit import Array, kernel, kernel_of
from crazyengine.jit.alignment import cache_aligned
from crazyengine.search.tree import Outlook
from crazyengine.sparse.architecture import ModelArrays, SparseWeights
from crazyengine.sparse.forward import POSITION_TABLE, SharedTrunk
from crazyengine.sparse.layout import EncodedRows, FeatureLayout, count_moves, count_position_features, move_features_of

_MIN_CHANCE = 1e-12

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
def _evaluate_rows(
    weights: SparseWeights, encoded: EncodedRows, activations: Array, outlooks: Array, logits: Array
) -> None:
    """Evaluate encoded positions. The logits of the padding are left as they are."""
    for row in range(len(encoded.rows)):
        kernel_of(weights, "activate")(weights, encoded.rows[row], count_position_features(encoded, row), activations)
        outlook = kernel_of(weights, "evaluate")(weights, activations)
        for column in range(len(outlook)):
            outlooks[row, column] = outlook[column]
        moves = move_features_of(encoded, row)
        kernel_of(weights, "logits")(weights, activations, moves, logits[row][: count_moves(moves)])


def _wdl_logits(expectations: Array, draws: Array) -> Array:
    """Return the logarithms of the chances of a loss, a draw and a win."""
    chances = np.stack([(1 - draws - expectations) / 2, draws, (1 - draws + expectations) / 2], axis=1)
    logits: Array = np.log(np.maximum(chances, _MIN_CHANCE)).astype(np.float32)
    return logits


class SparseNetwork:
    """A sparse network, which several threads may use at once.

    A search takes its `weights` and evaluates them itself. Calling the network evaluates encoded positions.
    """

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
        self.outputs = (VALUE, POLICY, WDL) if self.weights.knows_draws else (VALUE, POLICY)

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
        outlooks = np.empty((len(encoded), len(Outlook._fields)))
        moves = (encoded.shape[1] - self.layout.position_slots) // len(self.layout.move_slots)
        logits = np.zeros((len(encoded), moves), np.float32)
        activations = np.zeros(self.weights.activation_size, np.float32)
        _evaluate_rows(self.weights, self.layout.for_kernels(encoded), activations, outlooks, logits)
        values, expectations, draws = outlooks.T
        results = {VALUE: values[:, None].astype(np.float32), POLICY: logits, WDL: _wdl_logits(expectations, draws)}
        return {name: results[name] for name in outputs or self.outputs}

    def _check_rows(self, encoded: Array) -> None:
        slots = self.layout.position_slots
        is_long_enough = encoded.ndim == 2 and encoded.shape[1] >= slots
        if not (
            is_long_enough
            and encoded[:, :slots].max(initial=0) < self.layout.position_rows
            and encoded[:, slots:].max(initial=0) < self.layout.move_rows
        ):
            raise InputError(f"{self._name} takes the features of the layout {self.layout.name}, and got others.")
