"""A sparse network's weights, checked and laid out for the kernels."""

from collections.abc import Mapping, Sequence

import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE
from crazyengine.jit import Array
from crazyengine.jit.alignment import cache_aligned
from crazyengine.jit.lanes import LANES
from crazyengine.sparse.attack_maps import MAX_POSITION_FEATURES, NO_FEATURE
from crazyengine.sparse.forward import QUERY_UNITS, VALUE_UNITS, SparseWeights, evaluate_rows
from crazyengine.sparse.layout import FeatureLayout, moves_in_row

# The names of a sparse model's arrays. Each dense layer has a NAME.weight of [outputs, inputs] and a NAME.bias.
POSITION_TABLE = "position.table"
MOVE_TABLE = "move.table"
HIDDEN_BIAS = "position.bias"
VALUE_LAYER = "value.hidden"
OUTPUT_LAYER = "value.output"
QUERY_LAYER = "policy.query"
# Only an int8 model has these, with a float32 for each column of the table.
SCALES_OF_TABLE = {POSITION_TABLE: "position.scales", MOVE_TABLE: "move.scales"}

# No trained weight comes near this. Below it, no sum of the forward pass can overflow and give NaN.
_LARGEST_WEIGHT = 1e4


def check_sparse_arrays(
    arrays: Mapping[str, Array], layout: FeatureLayout, name: object, *, checks_weights: bool = True
) -> None:
    """Raise InputError unless the kernels, which check nothing, can use the arrays. `name` stands for the model."""
    width = arrays[HIDDEN_BIAS].size if HIDDEN_BIAS in arrays else 0
    if width == 0 or width % LANES:
        raise InputError(f"{name} is damaged: it needs {HIDDEN_BIAS} with a multiple of {LANES} entries.")
    shapes: dict[str, tuple[int, ...]] = {
        POSITION_TABLE: (layout.position_rows, width),
        MOVE_TABLE: (layout.move_rows, QUERY_UNITS),
        HIDDEN_BIAS: (width,),
    }
    layers = {VALUE_LAYER: (VALUE_UNITS, width), OUTPUT_LAYER: (1, VALUE_UNITS), QUERY_LAYER: (QUERY_UNITS, width)}
    for layer, (outputs, inputs) in layers.items():
        shapes[f"{layer}.weight"] = (outputs, inputs)
        shapes[f"{layer}.bias"] = (outputs,)
    is_int8 = SCALES_OF_TABLE[POSITION_TABLE] in arrays
    if is_int8:
        shapes |= {scales: shapes[table][1:] for table, scales in SCALES_OF_TABLE.items()}

    for key, shape in shapes.items():
        dtype = np.dtype(np.int8 if is_int8 and key in SCALES_OF_TABLE else np.float32)
        if key not in arrays or arrays[key].shape != shape or arrays[key].dtype != dtype:
            raise InputError(f"{name} is damaged: in the layout {layout.name} it needs {key} as {dtype} {shape}.")
        # Written this way, the test also fails for NaN.
        if checks_weights and not np.abs(arrays[key]).max() < _LARGEST_WEIGHT:
            raise InputError(f"{name} is damaged: its {key} holds a weight that is huge or not a number.")
    if checks_weights and any(arrays[table][NO_FEATURE].any() for table in SCALES_OF_TABLE):
        raise InputError(f"{name} is damaged: the first row of each table must be zero.")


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
        """Raises InputError for unfit arrays. Without `checks_weights` they may hold NaN, and must not be searched."""
        self.layout = layout
        self.policy = layout.policy()
        self.metadata = metadata or {}
        self._checks_weights = checks_weights
        self._name = name
        self.arrays = arrays  # as they were given, for making a copy of the network elsewhere
        self.weights = self._weights_of(arrays)

    @property
    def width(self) -> int:
        return len(self.weights.hidden_bias)

    def set_arrays(self, arrays: Mapping[str, Array]) -> None:
        """Take new arrays of the same width and precision. Searches that are running go on with these."""
        weights = self._weights_of(arrays)
        table = weights.position_table
        if (table.shape, table.dtype) != (self.weights.position_table.shape, self.weights.position_table.dtype):
            raise InputError(f"{self._name} cannot change its width or its precision.")
        self.arrays = arrays
        self.weights = weights

    def _weights_of(self, arrays: Mapping[str, Array]) -> SparseWeights:
        check_sparse_arrays(arrays, self.layout, self._name, checks_weights=self._checks_weights)
        position_scales = arrays.get(SCALES_OF_TABLE[POSITION_TABLE], np.ones_like(arrays[HIDDEN_BIAS]))
        move_scales = arrays.get(SCALES_OF_TABLE[MOVE_TABLE], np.ones(QUERY_UNITS, np.float32))
        weights = SparseWeights(
            position_table=arrays[POSITION_TABLE],
            position_scales=position_scales,
            hidden_bias=arrays[HIDDEN_BIAS],
            value_weights=arrays[f"{VALUE_LAYER}.weight"].T,
            value_bias=arrays[f"{VALUE_LAYER}.bias"],
            output_weights=arrays[f"{OUTPUT_LAYER}.weight"][0],
            output_bias=arrays[f"{OUTPUT_LAYER}.bias"],
            query_weights=arrays[f"{QUERY_LAYER}.weight"].T * move_scales,
            query_bias=arrays[f"{QUERY_LAYER}.bias"] * move_scales,
            move_table=arrays[MOVE_TABLE],
        )
        return SparseWeights._make(map(cache_aligned, weights))

    def __call__(self, encoded: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """The outputs for rows from the layout's `encode`. The logit of a move that is only padding is 0."""
        encoded = np.ascontiguousarray(encoded, np.uint16)
        self._check_rows(encoded)
        values = np.empty((len(encoded), 1), np.float32)
        logits = np.zeros((len(encoded), moves_in_row(encoded.shape[1])), np.float32)
        evaluate_rows(self.weights, encoded, np.empty(self.width, np.float32), values, logits)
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
