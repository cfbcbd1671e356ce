"""Checked conversions between MXNet's model files and ONNX."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.inference import INPUT
from crazyengine.jit import Array
from DeepCrazyhouse.export.claims import claim_onnx, claim_pair
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import with_layout
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.pair import MXNetPair, read_pair, write_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import ConvertedPair, pair_to_onnx
from DeepCrazyhouse.nets.verify import compare_outputs, run_model, write_checked
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath


def outputs_in_mxnet(pair: MXNetPair, converted: ConvertedPair, planes: Array) -> dict[str, Array] | None:
    """None where MXNet is not installed."""
    try:
        from DeepCrazyhouse.nets.mxnet.gluon_blocks import outputs_of_pair
    except InputError:
        log.info("MXNet is not installed, so the result is not compared with its outputs.")
        return None
    return outputs_of_pair(pair, converted, planes)


def write_mxnet(model: onnx.ModelProto, params: Path, planes: Array) -> tuple[list[Path], float]:
    """Write a pair that computes what `model` does, in MXNet or else when read back.

    Returns its files and the largest difference.
    """
    claim_pair(params)
    pair = onnx_to_pair(model)
    back = pair_to_onnx(pair)
    outputs = outputs_in_mxnet(pair, back, planes) or run_model(back.model, planes)
    difference = compare_outputs(outputs, run_model(model, planes), params)
    return [write_pair(pair, params), params], difference


def convert_mxnet_model_to_onnx(
    sym_file: StrPath,
    params_file: StrPath,
    output_names: Sequence[str] | None = None,
    input_shape: Sequence[int] | None = None,
    batch_sizes: Sequence[int] = (),
    validate: bool = True,
) -> None:
    """Write NAME-bsize-N.onnx beside NAME.params for each batch size, or without any NAME.onnx for every size.

    `output_names` are MXNet's names of the value and the policy logits; by default the heads are taken without their
    losses. `input_shape` is (channels, height, width). MXNet is not needed, but if it is there, `validate` compares
    the outputs with its own. Raises InputError, naming any operator that cannot be converted, or a
    file in the way that is no model of ours.
    """
    params = Path(params_file).expanduser()
    pair = read_pair(Path(sym_file).expanduser(), params)
    if any(size < 1 for size in batch_sizes) or (input_shape and len(input_shape) != 3):
        raise InputError("A batch size is at least 1, and input_shape is (channels, height, width).")
    stem = params.name.removesuffix(".params")
    files = {
        params.with_name(f"{stem}-bsize-{size}.onnx" if size else f"{stem}.onnx"): size for size in batch_sizes or [0]
    }
    claim_onnx(files)
    converted = pair_to_onnx(pair, output_names or (), input_shape)
    with contextlib.suppress(InputError):  # the file is of use to other tools even without a layout
        with_layout(converted.model, params.name)
    shape = [int(size) for size in models.port_shapes(converted.model)[INPUT][1:]]
    planes = np.random.default_rng(0).random((4, *shape), np.float32)
    expected = outputs_in_mxnet(pair, converted, planes) if validate else None
    for path, size in files.items():
        write_checked(models.with_batch_size(converted.model, size), path, planes, expected)
