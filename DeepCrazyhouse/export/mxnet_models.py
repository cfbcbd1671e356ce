"""Converts model files between MXNet and ONNX, and checks each result before it is written."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.export.claims import claim_onnx, claim_pair
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import with_layout
from DeepCrazyhouse.nets.mxnet.from_onnx import onnx_to_pair
from DeepCrazyhouse.nets.mxnet.gluon_blocks import outputs_in_mxnet
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, read_pair, write_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.nets.verify import compare_outputs, run_model, write_checked
from DeepCrazyhouse.storage import StrPath

_RANDOM_POSITIONS = 4


def write_mxnet(model: onnx.ModelProto, params: Path, planes: Array) -> float:
    """Write a model as an MXNet pair, and return the largest difference between their outputs on `planes`.

    The pair is run by MXNet. Where that is not installed, the pair is converted back and run by ONNX Runtime.
    """
    claim_pair(params)
    pair = onnx_to_pair(model)
    converted_back = pair_to_onnx(pair)
    outputs = outputs_in_mxnet(pair, converted_back, planes)
    if outputs is None:
        outputs = run_model(converted_back.model, planes)
    max_difference = compare_outputs(outputs, expected=run_model(model, planes), path=params)
    write_pair(pair, params)
    return max_difference


def convert_mxnet_model_to_onnx(
    sym_file: StrPath,
    params_file: StrPath,
    output_names: Sequence[str] | None = None,
    input_shape: Sequence[int] | None = None,
    batch_sizes: Sequence[int] = (),
    validate: bool = True,
) -> None:
    """Write NAME-bsize-N.onnx beside NAME.params for each batch size. Without sizes, write NAME.onnx for any size.

    `output_names` are MXNet's names for the value and the policy logits. By default, the heads are taken without their
    losses. `input_shape` is (channels, height, width). MXNet is not needed, but if it is installed, `validate` compares
    the outputs with its own. Raises InputError for an operator that cannot be converted, and for a file in the way that
    is no model of ours.
    """
    params = Path(params_file).expanduser()
    pair = read_pair(Path(sym_file).expanduser(), params)
    if any(size < 1 for size in batch_sizes) or (input_shape and len(input_shape) != 3):
        raise InputError("A batch size is at least 1, and input_shape is (channels, height, width).")
    stem = params.name.removesuffix(PARAMS_SUFFIX)
    files: dict[Path, int | None] = {params.with_name(f"{stem}-bsize-{size}.onnx"): size for size in batch_sizes}
    files = files or {params.with_name(f"{stem}.onnx"): None}
    claim_onnx(files)

    converted = pair_to_onnx(pair, output_names or (), input_shape)
    model = converted.model
    with contextlib.suppress(InputError):  # Other tools can use the file even if it fits none of our layouts.
        model = with_layout(model, params.name)
    planes = np.random.default_rng(0).random((_RANDOM_POSITIONS, *models.input_shape(model)), np.float32)
    expected = outputs_in_mxnet(pair, converted, planes) if validate else None
    for path, batch_size in files.items():
        write_checked(models.with_batch_size(model, batch_size), path, planes, expected)
