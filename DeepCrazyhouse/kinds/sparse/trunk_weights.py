"""The first weights of a shared-trunk network: random ones, or those that carry on from another network."""

import math
from collections.abc import Mapping

import numpy as np

from crazyengine.jit import Array
from crazyengine.sparse import groups
from crazyengine.sparse.attack_maps import NO_FEATURE
from crazyengine.sparse.forward import (
    HIDDEN_BIAS,
    KEY_UNITS,
    MOVE_TABLE,
    OUTPUT_LAYER,
    OUTPUTS,
    POSITION_TABLE,
    QUERY_LAYER,
    VALUE_LAYER,
    TrunkSizes,
)
from crazyengine.sparse.groups import FeatureGroup
from crazyengine.sparse.layout import FeatureLayout

_TABLE_DEVIATION = 0.03  # Of a new table's weights. A sum of a hundred rows then starts well below 1.
_WIDTH_PER_GATE = 4
_OUTPUT_GAIN = 0.3
_FIRST_PACE_LOGIT = 3
_FIRST_DRAW_LOGIT = -3  # Of a network that carries on from one without draws.
_STAND_INS = {groups.MOVE_RISKS: groups.MOVE_SAFETY, groups.MOVE_SAFETY: groups.MOVE_RISKS}  # They nearly agree.


def random_arrays(layout: FeatureLayout, sizes: TrunkSizes, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(seed)
    arrays = {name: np.zeros(shape) for name, shape in sizes.array_shapes(layout).items()}
    for table in (POSITION_TABLE, MOVE_TABLE):
        arrays[table] = rng.normal(0, _TABLE_DEVIATION, arrays[table].shape)
        arrays[table][NO_FEATURE] = 0
    for layer, gain in ((VALUE_LAYER, 1), (OUTPUT_LAYER, _OUTPUT_GAIN), (QUERY_LAYER, 1)):
        outputs, inputs = arrays[f"{layer}.weight"].shape
        arrays[f"{layer}.weight"] = rng.normal(0, gain / np.sqrt(inputs), (outputs, inputs))
    # With this, the move table's first column starts out as each feature's own bias, whatever the position.
    arrays[f"{QUERY_LAYER}.bias"][0] = 1
    arrays[f"{OUTPUT_LAYER}.bias"][OUTPUTS - 1 :] = _FIRST_PACE_LOGIT
    return {name: values.astype(np.float32) for name, values in arrays.items()}


def new_arrays(layout: FeatureLayout, width: int, seed: int) -> dict[str, Array]:
    gates = width // _WIDTH_PER_GATE
    return random_arrays(layout, TrunkSizes(width, gates=gates, key_units=KEY_UNITS, outputs=OUTPUTS), seed)


def _rows_of(layout: FeatureLayout, group: FeatureGroup) -> slice:
    first_row = layout.first_rows[group.number]
    return slice(first_row, first_row + math.prod(group.shape))


def carried_over(old: Mapping[str, Array], old_layout: FeatureLayout, layout: FeatureLayout) -> dict[str, Array]:
    """Return a network for `layout` with the whole key and all outputs. What is new in it has no effect yet."""
    width = len(old[HIDDEN_BIAS])
    old_keys, units = old[f"{QUERY_LAYER}.weight"].shape
    arrays = random_arrays(layout, TrunkSizes(width, width - units, KEY_UNITS, OUTPUTS), seed=0)
    for table, table_groups in ((POSITION_TABLE, layout.position_groups), (MOVE_TABLE, layout.move_groups)):
        old_columns = arrays[table][:, : old[table].shape[1]]
        old_columns.fill(0)
        for group in table_groups:
            source = group if group in old_layout.groups else _STAND_INS.get(group, group)
            if source in old_layout.groups:
                old_columns[_rows_of(layout, group)] = old[table][_rows_of(old_layout, source)]

    arrays[HIDDEN_BIAS] = old[HIDDEN_BIAS]
    for part in ("weight", "bias"):
        arrays[f"{VALUE_LAYER}.{part}"] = old[f"{VALUE_LAYER}.{part}"]
        arrays[f"{QUERY_LAYER}.{part}"][:old_keys] = old[f"{QUERY_LAYER}.{part}"]
        arrays[f"{QUERY_LAYER}.{part}"][old_keys:] = 0
        arrays[f"{OUTPUT_LAYER}.{part}"] = old[f"{OUTPUT_LAYER}.{part}"]
    if len(old[f"{OUTPUT_LAYER}.bias"]) == 1:
        # Without draws, the softmax of -x and x has the expectation tanh(x).
        signs = np.array([-1, 0, 1, 0], np.float32)
        offsets = np.array([0, _FIRST_DRAW_LOGIT, 0, _FIRST_PACE_LOGIT], np.float32)
        arrays[f"{OUTPUT_LAYER}.weight"] = signs[:, None] * old[f"{OUTPUT_LAYER}.weight"]
        arrays[f"{OUTPUT_LAYER}.bias"] = signs * old[f"{OUTPUT_LAYER}.bias"] + offsets
    return arrays
