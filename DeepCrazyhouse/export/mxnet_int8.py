"""int8 models for MXNet's MKLDNN operators, as CrazyAra's MXNet back end loads them."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

from crazyengine.errors import InputError
from crazyengine.inference import INPUT, POLICY, VALUE, in_batches
from crazyengine.jit import Array
from DeepCrazyhouse.nets.mxnet.library import import_mxnet, without_native_messages
from DeepCrazyhouse.nets.mxnet.pair import MXNetPair

BATCH = 64
_MODES = {"minmax": "naive", "entropy": "entropy"}


def _loaded(pair: MXNetPair) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    mx = import_mxnet()
    arg, aux = (
        {
            key[4:]: mx.nd.array(values, dtype=values.dtype)
            for key, values in pair.arrays.items()
            if key.startswith(kind)
        }
        for kind in ("arg:", "aux:")
    )
    return mx.sym.load_json(json.dumps(pair.symbol)), arg, aux


def fused(pair: MXNetPair) -> MXNetPair:
    """With each convolution joined to what follows it, as MXNet runs float32 fastest."""
    with without_native_messages():
        return pair._replace(symbol=json.loads(_loaded(pair)[0].get_backend_symbol("MKLDNN").tojson()))


def pair_to_int8(pair: MXNetPair, planes: Array, calibration: str, excluded: Sequence[str]) -> MXNetPair:
    mx, (symbol, arg, aux) = import_mxnet(), _loaded(pair)
    with without_native_messages(), warnings.catch_warnings(action="ignore"):
        symbol = symbol.get_backend_symbol("MKLDNN_QUANTIZE")
        symbol, arg, aux = mx.contrib.quantization.quantize_model(
            symbol,
            arg,
            aux,
            data_names=[INPUT],
            label_names=[],
            ctx=mx.cpu(),
            excluded_sym_names=_kept_in_float32(symbol, excluded),
            calib_mode=_MODES[calibration],
            calib_data=mx.io.NDArrayIter(planes, batch_size=min(BATCH, len(planes)), last_batch_handle="discard"),
            quantized_dtype="auto",  # with "int8", a graph that keeps its first convolution in float32 cannot run
            logger=None,
        )
        symbol = symbol.get_backend_symbol("MKLDNN_QUANTIZE")
    arrays = {
        f"{kind}:{name}": values.asnumpy() for kind, own in (("arg", arg), ("aux", aux)) for name, values in own.items()
    }
    return MXNetPair(json.loads(symbol.tojson()), arrays)


def _kept_in_float32(symbol: Any, layers: Sequence[str]) -> list[str]:
    """The nodes that are or have swallowed one of some layers, and the 1-D convolutions, which have no int8 form."""
    kept = []
    for node in json.loads(symbol.tojson())["nodes"]:
        parts = [node, *(inner for graph in node.get("subgraphs", ()) for inner in graph["nodes"])]
        names = {part["name"] for part in parts if part["op"] != "null"}
        if names & set(layers) or (node["op"] == "Convolution" and node["attrs"]["kernel"].endswith(",)")):
            kept.append(node["name"])
    return kept


class MXNetModel:
    """A pair with a value and a policy, run by MXNet on planes of one shape."""

    def __init__(self, pair: MXNetPair, shape: Sequence[int]) -> None:
        mx, (symbol, arg, aux) = import_mxnet(), _loaded(pair)
        try:
            with without_native_messages():
                self._bound = symbol.bind(
                    mx.cpu(), arg | {INPUT: mx.nd.zeros((BATCH, *shape))}, aux_states=aux, grad_req="null"
                )
                self._bound.forward()[0].wait_to_read()
        except mx.MXNetError as error:
            raise InputError(f"MXNet cannot run this model: {str(error).strip().splitlines()[-1]}") from error

    def _run(self, planes: Array) -> dict[str, Array]:
        outputs = self._bound.forward(**{INPUT: planes})
        return {name: values.asnumpy() for name, values in zip((VALUE, POLICY), outputs, strict=True)}

    def __call__(self, planes: Array, outputs: Sequence[str] | None = None) -> dict[str, Array]:
        return in_batches(self._run, planes, BATCH)
