"""Models for CrazyAra's engine, which reads the layout's version and the batch size from a file's name."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.convolutional.layouts import PLANE_LAYOUTS
from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE
from crazyengine.rules.variants import covers
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.onnx_nodes import attributes_of
from DeepCrazyhouse.progress import log

_ENDING = re.compile(r"(-v\d+\.\d+)?(-bsize-\d+)?(\.onnx)?$")
_VERSION_OR_BATCH_SIZE = re.compile(r"-v\d+\.\d|-bsize-")
_VERSION = re.compile(r"-v(\d+\.\d+)")
_VERSION_OF_A_PLAIN_NAME = "1.0"


def crazyara_files(output: Path, layout: PlaneLayout, batch_sizes: Sequence[int]) -> dict[Path, int | None]:
    """Return the path of each file to write, with its batch size. None stands for any size.

    `output` is an existing folder, or the start of the files' names. Raises InputError if that engine could not use
    the files.
    """
    _check_layout(layout)
    if output.is_dir():
        output = output / "model"
    prefix = _ENDING.sub("", output.name, count=1)
    if _VERSION_OR_BATCH_SIZE.search(prefix):
        raise InputError(f"CrazyAra's engine would take a part of {prefix!r} for a version or a batch size.")

    stem = f"{prefix}-v{layout.version}"
    files: dict[Path, int | None]
    if batch_sizes:
        sizes = sorted({1, *batch_sizes})  # The engine also needs a file for single positions.
        files = {output.with_name(f"{stem}-bsize-{size}.onnx"): size for size in sizes}
    else:
        files = {output.with_name(f"{stem}.onnx"): None}

    other_models = sorted(path for path in output.parent.glob("*.onnx") if path not in files)
    if other_models:
        log.warning("CrazyAra's engine may load %s instead. Give it a folder with one model.", other_models[0])
    for plan in sorted(output.parent.glob("*.trt")):
        log.warning("CrazyAra's engine may load %s, which it made from an earlier model. Delete that file.", plan)
    return files


def warn_of_wrong_version(params: Path, layout: PlaneLayout) -> None:
    """Warn if an MXNet pair's name states another layout's version. The user chose the name, and must mend it."""
    stated = _VERSION.search(params.name)
    understood = stated[1] if stated else _VERSION_OF_A_PLAIN_NAME
    if _engine_supports(layout) and understood != layout.version:
        advice = f"For that engine, choose a name like net-v{layout.version}."
        log.warning("CrazyAra's engine would give %s the planes of version %s. %s", params.name, understood, advice)


def crazyara_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    """Keep only the two outputs that the engine reads, and only operators that its runtimes know.

    OpenVINO 2023 and TensorRT 8 lack the attributes `start` and `end` of Shape, so a Gather picks those axes.
    """
    model = models.with_outputs(model, [VALUE, POLICY])
    nodes = []
    for node in model.graph.node:
        bounds = attributes_of(node)
        if node.op_type != "Shape" or "end" not in bounds:
            nodes.append(node)
            continue
        (name,) = node.output
        axes = np.arange(bounds.get("start", 0), bounds["end"], dtype=np.int64)
        model.graph.initializer.append(onnx.numpy_helper.from_array(axes, f"{name}.axes"))
        nodes.append(onnx.helper.make_node("Shape", node.input, [f"{name}.all"], name=f"{name}.all"))
        nodes.append(onnx.helper.make_node("Gather", [f"{name}.all", f"{name}.axes"], [name], name=name))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return model


def _engine_supports(layout: PlaneLayout) -> bool:
    # Only CrazyAra's layouts have a version. Asked for lichess-v1, its engine builds the planes of version 2.
    return bool(layout.version) and layout.name != "lichess-v1"


def _check_layout(layout: PlaneLayout) -> None:
    if _engine_supports(layout):
        return
    supported = [other for other in PLANE_LAYOUTS.values() if _engine_supports(other)]
    choices = ", ".join(other.name for other in supported if covers(other.variant, layout.variant))
    raise InputError(f"CrazyAra's engine lacks the layout {layout.name}. Train with --layout {choices}.")
