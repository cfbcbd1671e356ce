"""Training a from-to head without building its whole output.

The head adds two tables, one of them reordered. A masked loss reads only the legal moves, a hundredth of the output,
so it is far cheaper to look those up in both tables.
"""

import copy

import onnx

from crazyengine.inference import POLICY
from crazyengine.jit import Array
from DeepCrazyhouse.nets.models import arrays
from DeepCrazyhouse.nets.onnx_nodes import picked_columns

PAIRS = "policy_pairs"


def split_policy(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Array | None]:
    """A graph and `places` such that the true policy is `POLICY + PAIRS[:, places]`, or the same graph and None."""
    model = copy.deepcopy(model)
    makers, stored = {node.output[0]: node for node in model.graph.node}, arrays(model)
    total = makers[POLICY]
    gather = makers.get(total.input[-1])
    name = picked_columns(gather, makers) if gather and total.op_type == "Add" else None
    if gather is None or name not in stored:
        return model, None
    places = stored[name][0]
    total.CopyFrom(onnx.helper.make_node("Identity", [total.input[0]], [POLICY]))
    gather.CopyFrom(onnx.helper.make_node("Identity", [gather.input[0]], [PAIRS]))
    model.graph.output.append(onnx.helper.make_tensor_value_info(PAIRS, onnx.TensorProto.FLOAT, [None, None]))
    return model, places
