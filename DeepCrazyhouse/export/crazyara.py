"""Names model files for CrazyAra's engine, which reads the layout's version and the batch size from a file's name."""

import re
from collections.abc import Sequence
from pathlib import Path

from crazyengine.encoding.layouts import LAYOUTS, Layout
from crazyengine.errors import InputError
from crazyengine.rules.variants import covers
from DeepCrazyhouse.progress import log

_ENDING = re.compile(r"(-v\d+\.\d+)?(-bsize-\d+)?(\.onnx)?$")
_VERSION_OR_BATCH_SIZE = re.compile(r"-v\d+\.\d|-bsize-")


def crazyara_files(output: Path, layout: Layout, batch_sizes: Sequence[int]) -> dict[Path, int | None]:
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
    return files


def _engine_supports(layout: Layout) -> bool:
    # Only CrazyAra's layouts have a version. Asked for lichess-v1, its engine builds the planes of version 2.
    return bool(layout.version) and layout.name != "lichess-v1"


def _check_layout(layout: Layout) -> None:
    if _engine_supports(layout):
        return
    supported = [other for other in LAYOUTS.values() if _engine_supports(other)]
    choices = ", ".join(other.name for other in supported if covers(other.variant, layout.variant))
    raise InputError(f"CrazyAra's engine lacks the layout {layout.name}. Train with --layout {choices}.")
