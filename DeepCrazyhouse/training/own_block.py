"""A user's own Gluon block as an ONNX model."""

import json
from typing import Any

import onnx

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from DeepCrazyhouse.nets.mxnet.pair import METADATA
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx


def block_to_onnx(block: Any, layout: Layout) -> onnx.ModelProto:
    """Raises InputError for a block that ONNX cannot express. It must have run since it was hybridized."""
    from DeepCrazyhouse.nets.mxnet.gluon_blocks import pair_of_block

    pair = pair_of_block(block)
    for node in pair.symbol["nodes"]:
        if node["op"] == "null" and node["name"] == "data":
            node.setdefault("attrs", {})[METADATA] = json.dumps({"layout": layout.name, "variant": layout.variant})
    try:
        return pair_to_onnx(pair).model
    except InputError as error:
        raise InputError(f"{error} With export_weights=False the block trains without being exported.") from error
