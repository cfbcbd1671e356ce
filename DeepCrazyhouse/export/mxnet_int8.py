"""Quantizes an MXNet pair for MXNet's MKLDNN operators, which is how CrazyAra's MXNet back end runs int8."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

from crazyengine.errors import InputError
from crazyengine.inference import in_batches
from crazyengine.interfaces import INPUT, POLICY, VALUE
from crazyengine.jit import Array
from DeepCrazyhouse.nets.mxnet.library import import_mxnet, without_native_messages
from DeepCrazyhouse.nets.mxnet.pair import VARIABLE, MXNetPair

_BATCH_SIZE = 64
_MXNET_CALIBRATION_MODES = {"minmax": "naive", "entropy": "entropy"}


def _to_native(pair: MXNetPair) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """Return a pair as MXNet's own objects: a Symbol, and its weights and running statistics as NDArrays."""
    mx = import_mxnet()

    def arrays_with(prefix: str) -> dict[str, Any]:
        return {
            key.removeprefix(prefix): mx.nd.array(values, dtype=values.dtype)
            for key, values in pair.arrays.items()
            if key.startswith(prefix)
        }

    return mx.sym.load_json(json.dumps(pair.symbol)), arrays_with("arg:"), arrays_with("aux:")


def fuse_layers(pair: MXNetPair) -> MXNetPair:
    """Join each convolution with the layers that follow it, since MXNet runs float32 fastest in that form."""
    with without_native_messages():
        symbol, _, _ = _to_native(pair)
        fused = symbol.get_backend_symbol("MKLDNN")
    return pair._replace(symbol=json.loads(fused.tojson()))


def pair_to_int8(pair: MXNetPair, planes: Array, calibration: str, excluded: Sequence[str]) -> MXNetPair:
    """Return an int8 pair, calibrated on `planes`. The layers named in `excluded` stay float32."""
    mx = import_mxnet()
    symbol, arg_params, aux_params = _to_native(pair)
    with without_native_messages(), warnings.catch_warnings(action="ignore"):
        fused = symbol.get_backend_symbol("MKLDNN_QUANTIZE")
        batches = mx.io.NDArrayIter(planes, batch_size=min(_BATCH_SIZE, len(planes)), last_batch_handle="discard")
        symbol, arg_params, aux_params = mx.contrib.quantization.quantize_model(
            fused,
            arg_params,
            aux_params,
            data_names=[INPUT],
            label_names=[],
            ctx=mx.cpu(),
            excluded_sym_names=_nodes_kept_in_float32(fused, excluded),
            calib_mode=_MXNET_CALIBRATION_MODES[calibration],
            calib_data=batches,
            quantized_dtype="auto",  # With "int8", a graph that keeps its first convolution in float32 cannot run.
            logger=None,
        )
        # A second pass fuses the operators that the quantization has added.
        symbol = symbol.get_backend_symbol("MKLDNN_QUANTIZE")
    arrays = {f"arg:{name}": values.asnumpy() for name, values in arg_params.items()}
    arrays |= {f"aux:{name}": values.asnumpy() for name, values in aux_params.items()}
    return MXNetPair(symbol=json.loads(symbol.tojson()), arrays=arrays)


def _nodes_kept_in_float32(fused_symbol: Any, excluded: Sequence[str]) -> list[str]:
    """Name the fused nodes that contain an excluded layer, and the 1-D convolutions, which have no int8 form."""
    kept = []
    for node in json.loads(fused_symbol.tojson())["nodes"]:
        inner_nodes = [inner for subgraph in node.get("subgraphs", ()) for inner in subgraph["nodes"]]
        layers = {part["name"] for part in (node, *inner_nodes) if part["op"] != VARIABLE}
        is_1d_convolution = node["op"] == "Convolution" and node["attrs"]["kernel"].endswith(",)")
        if is_1d_convolution or layers.intersection(excluded):
            kept.append(node["name"])
    return kept


class MXNetModel:
    """Runs a pair in MXNet. The pair's outputs must be the value and the policy, in that order."""

    def __init__(self, pair: MXNetPair, input_shape: Sequence[int]) -> None:
        mx = import_mxnet()
        symbol, arg_params, aux_params = _to_native(pair)
        try:
            with without_native_messages():
                arguments = arg_params | {INPUT: mx.nd.zeros((_BATCH_SIZE, *input_shape))}
                self._executor = symbol.bind(mx.cpu(), arguments, aux_states=aux_params, grad_req="null")
                self._executor.forward()[0].wait_to_read()
        except mx.MXNetError as error:
            last_line = str(error).strip().splitlines()[-1]
            raise InputError(f"MXNet cannot run this model: {last_line}") from error

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        """Return the value and the policy for any number of positions. Both are computed, whatever `outputs` says."""
        return in_batches(self._run_batch, planes, _BATCH_SIZE)

    def _run_batch(self, planes: Array) -> dict[str, Array]:
        value, policy = self._executor.forward(**{INPUT: planes})
        return {VALUE: value.asnumpy(), POLICY: policy.asnumpy()}
