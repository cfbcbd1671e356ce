"""Between models and Gluon blocks."""

import json
import tempfile
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import onnx

from crazyengine.inference import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.library import import_mxnet
from DeepCrazyhouse.nets.mxnet.pair import MXNetPair, find_symbol, read_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import ConvertedPair

mx = import_mxnet()

_AT_INFERENCE = {"SoftmaxOutput": "softmax", "LinearRegressionOutput": "_copy"}


def _block(pair: MXNetPair, input_name: str, learned: Collection[str]) -> Any:
    arrays = {key.split(":", 1)[-1]: values for key, values in pair.arrays.items()}
    block = mx.gluon.SymbolBlock(mx.sym.load_json(json.dumps(pair.symbol)), mx.sym.var(input_name, dtype="float32"))
    for name, parameter in block.collect_params().items():
        parameter.shape, parameter.grad_req = arrays[name].shape, "write" if name in learned else "null"
        parameter.initialize(mx.init.Zero())
        parameter.set_data(mx.nd.array(arrays[name], dtype="float32"))
    return block


def block_from_graph(model: onnx.ModelProto) -> Any:
    """A block with the graph's outputs, whose parameters have the names and values of the graph's arrays."""
    return _block(onnx_to_pair(model), INPUT, set(models.learned_names(model)))


def pair_of_block(block: Any) -> MXNetPair:
    """The graph and weights of a hybridized block that has run."""
    with tempfile.TemporaryDirectory() as folder:
        block.export(f"{folder}/model")
        params = Path(folder, "model-0000.params")
        return read_pair(find_symbol(params), params)


def outputs_of_pair(pair: MXNetPair, converted: ConvertedPair, planes: Array) -> dict[str, Array]:
    """What MXNet itself computes at the places that a conversion took its outputs from."""
    heads = [[*entry, 0] for entry in converted.entries.values()]
    # A loss in the middle of the graph would ask for its label.
    nodes = [
        node | {"op": _AT_INFERENCE[node["op"]], "inputs": node["inputs"][:1], "attrs": {}}
        if node["op"] in _AT_INFERENCE
        else node
        for node in pair.symbol["nodes"]
    ]
    with warnings.catch_warnings(action="ignore"):  # about the types of arrays, which it then takes as float32
        block = _block(MXNetPair(pair.symbol | {"nodes": nodes, "heads": heads}, pair.arrays), converted.input_name, ())
        outputs = zip(converted.entries, block(mx.nd.array(planes)), strict=True)
    return {name: values.asnumpy().reshape(len(planes), -1) for name, values in outputs}
