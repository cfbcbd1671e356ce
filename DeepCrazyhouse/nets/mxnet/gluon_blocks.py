"""Converts between models and Gluon blocks, and runs a pair in MXNet itself."""

import json
import tempfile
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import onnx

from crazyengine.interfaces import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.library import has_mxnet, import_mxnet
from DeepCrazyhouse.nets.mxnet.pair import MXNetPair, SymbolNode, find_symbol, read_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import ConvertedPair
from DeepCrazyhouse.progress import log

# For each loss layer, this gives the operator that computes the same output without a label.
_LOSS_REPLACEMENTS = {"SoftmaxOutput": "softmax", "LinearRegressionOutput": "_copy"}


def block_from_graph(model: onnx.ModelProto) -> Any:
    """Return a block with the model's outputs. Its parameters have the names and values of the model's arrays."""
    return _block_from_pair(onnx_to_pair(model), INPUT, learned_names=set(models.learned_names(model)))


def pair_of_block(block: Any) -> MXNetPair:
    """Return the graph and the weights of a block. The block must have run since it was hybridized."""
    with tempfile.TemporaryDirectory() as folder:
        block.export(f"{folder}/model")
        params = Path(folder, "model-0000.params")
        return read_pair(find_symbol(params), params)


def outputs_in_mxnet(pair: MXNetPair, converted: ConvertedPair, planes: Array) -> dict[str, Array] | None:
    """Return what MXNet itself computes for the outputs of a converted pair, or None if MXNet is not installed."""
    if not has_mxnet():
        log.info("MXNet is not installed, so the result is not compared with its outputs.")
        return None
    mx = import_mxnet()
    symbol = pair.symbol | {
        "nodes": [_without_label(node) for node in pair.symbol["nodes"]],
        "heads": [[head.node_index, head.output_index, 0] for head in converted.outputs.values()],
    }
    # MXNet warns that it cannot infer the types of some arrays, and then rightly takes them as float32.
    with warnings.catch_warnings(action="ignore"):
        block = _block_from_pair(pair._replace(symbol=symbol), converted.input_name, learned_names=())
        outputs = dict(zip(converted.outputs, block(mx.nd.array(planes)), strict=True))
    return {name: values.asnumpy().reshape(len(planes), -1) for name, values in outputs.items()}


def _without_label(node: SymbolNode) -> SymbolNode:
    """Replace a loss layer, which would ask for its label even in the middle of the graph."""
    if node["op"] not in _LOSS_REPLACEMENTS:
        return node
    return {**node, "op": _LOSS_REPLACEMENTS[node["op"]], "inputs": node["inputs"][:1], "attrs": {}}


def _block_from_pair(pair: MXNetPair, input_name: str, learned_names: Collection[str]) -> Any:
    mx = import_mxnet()
    symbol = mx.sym.load_json(json.dumps(pair.symbol))
    block = mx.gluon.SymbolBlock(symbol, mx.sym.var(input_name, dtype="float32"))
    arrays = pair.arrays_by_name()
    for name, parameter in block.collect_params().items():
        parameter.shape = arrays[name].shape
        parameter.grad_req = "write" if name in learned_names else "null"
        parameter.initialize(mx.init.Zero())
        parameter.set_data(mx.nd.array(arrays[name], dtype="float32"))
    return block
