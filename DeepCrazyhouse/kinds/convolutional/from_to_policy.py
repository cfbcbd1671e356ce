"""Lets a back end train a from-to policy head without computing the head's whole output.

The head adds two tables of logits: a policy map, and a table for all pairs of squares that is first reordered to match
the map. A masked loss reads only the legal moves, which are about a hundredth of the output. It is therefore far
cheaper to look those moves up in both tables than to reorder and add the tables.
"""

import copy
from typing import Any

import onnx
from onnx import helper

from crazyengine.interfaces import POLICY
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.onnx_nodes import picked_columns, producers_of

PAIRS = "policy_pairs"
"""The name of the extra output that holds the logits for all pairs of squares."""


def split_policy(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Array | None]:
    """Return a copy that outputs both tables, and `columns` such that the true policy is `POLICY + PAIRS[:, columns]`.

    For a model with another policy head, the copy is unchanged and `columns` is None.
    """
    model = copy.deepcopy(model)
    producers = producers_of(model)
    add = producers[POLICY]
    gather = producers.get(add.input[-1])
    if add.op_type != "Add" or gather is None:
        return model, None
    arrays = models.arrays(model)
    columns_name = picked_columns(gather, producers)
    if columns_name not in arrays:
        return model, None

    add.CopyFrom(helper.make_node("Identity", [add.input[0]], [POLICY]))
    gather.CopyFrom(helper.make_node("Identity", [gather.input[0]], [PAIRS]))
    model.graph.output.append(helper.make_tensor_value_info(PAIRS, onnx.TensorProto.FLOAT, [None, None]))
    return model, arrays[columns_name].ravel()


def join_policy(outputs: dict[str, Any], columns: Any) -> None:
    """Replace the two tables among a split model's outputs by the true policy. They may be arrays or tensors."""
    if columns is not None:
        outputs[POLICY] = outputs[POLICY] + outputs.pop(PAIRS)[:, columns]
