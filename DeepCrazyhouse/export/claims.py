"""Decides which existing files `export` and `quantize` may replace."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.nets.model_files import metadata_of_file
from DeepCrazyhouse.nets.mxnet.pair import PARAMS_SUFFIX, find_symbol, symbol_name
from DeepCrazyhouse.ownership import NameTakenError, OwnFiles, claim, is_record
from DeepCrazyhouse.training.run_files import is_model_of_run
from DeepCrazyhouse.training.run_record import RUN_FILE, RunRecord

_PRECISION_OF_RUN_MODEL = {MODEL_FILE: "float32", INT8_FILE: "int8"}

# These patterns match the files that a run needs, relative to the run's folder. None lies more than two levels deep.
_TRAINING_RUN_FILES = re.compile(
    r"(network|model|model-int8|snapshots/\d{9,})\.onnx|history\.jsonl|checkpoints/(best|latest|previous)\.safetensors"
)
_RL_RUN_FILES = re.compile(r"(model|generations/\d{4,})(-int8)?\.onnx")
_RUN_FILE_DEPTH = 2


class _RLRunMarker(BaseModel):
    """The fields by which rl.json is recognised. The full record cannot be imported, since `rl` imports `export`."""

    format_version: int = 1
    origin: str
    generations: list[object]


def check_source_is_kept(source: Path, outputs: Iterable[Path]) -> None:
    """Raise InputError if writing the outputs would replace a file of the model `source`."""
    source_files = [source]
    if source.suffix == PARAMS_SUFFIX:
        source_files.append(find_symbol(source))
    for output in outputs:
        for path in (output, symbol_name(output)):
            if path.exists() and any(path.samefile(file) for file in source_files):
                raise InputError(f"The output {path} is the model itself, which would be lost. Choose another name.")


def claim_onnx(
    paths: Iterable[Path], *, named_by_user: Path | None = None, source: Path | None = None, precision: str = "float32"
) -> None:
    """Raise NameTakenError unless ONNX files that are made from `source` can be written to `paths` without loss.

    The path that the user named may replace any ONNX file. A path that we derived may replace only a model of ours.
    """
    for path in paths:
        _check_no_run_needs(path, source, precision)
        if path == named_by_user and (path.suffix.lower() == ".onnx" or metadata_of_file(path)):
            claim([path], Path.is_file)
        else:
            OwnFiles(path.parent, "weights").claim([path])


def claim_pair(params: Path) -> None:
    """Raise NameTakenError if either file of an MXNet pair exists and was not written by us."""
    OwnFiles(params.parent, "weights").claim([symbol_name(params), params])


def _check_no_run_needs(path: Path, source: Path | None, precision: str) -> None:
    """Raise NameTakenError for a path that belongs to a run, even if the run has not written that file yet."""
    absolute = path.parent.resolve() / path.name
    for folder in absolute.parents[:_RUN_FILE_DEPTH]:
        name = absolute.relative_to(folder).as_posix()
        # A run's model may be made anew from that same run, for example with another calibration.
        is_like_its_model = _PRECISION_OF_RUN_MODEL.get(name) == precision
        is_from_the_run = source is not None and source.resolve() in (folder, folder / MODEL_FILE)
        if _TRAINING_RUN_FILES.fullmatch(name) and is_record(folder / RUN_FILE, RunRecord):
            may_write = is_like_its_model and (is_from_the_run or (source and is_model_of_run(folder, source)))
        elif _RL_RUN_FILES.fullmatch(name) and is_record(folder / "rl.json", _RLRunMarker):
            may_write = is_like_its_model and is_from_the_run and name == INT8_FILE
        else:
            continue
        if not may_write:
            raise NameTakenError(f"{path} belongs to the run in {folder}, which needs it. Choose another output.")
