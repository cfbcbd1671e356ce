"""Which files `export` and `quantize` may replace."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.nets.mxnet.pair import is_our_params, is_our_symbol, symbol_name
from DeepCrazyhouse.nets.provenance import is_our_model, try_parse_onnx
from DeepCrazyhouse.ownership import NameTakenError, claim, is_record
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import RUN_FILE, RunRecord

_MODELS = {MODEL_FILE: "float32", INT8_FILE: "int8"}
_OF_TRAIN = re.compile(
    r"(network|model|model-int8|snapshots/\d{9,})\.onnx|history\.jsonl|checkpoints/(best|latest|previous)\.safetensors"
)
_OF_RL = re.compile(r"(model|generations/\d{4,})(-int8)?\.onnx")


class _RLRecord(BaseModel):
    """Enough of rl.json to know it, since `rl` builds on this package."""

    format_version: int = 1
    origin: str
    generations: list[object]


def _is_own_model(run: Path, name: str, source: Path | None, precision: str) -> bool:
    """A run's model may be made anew from that run, as with another calibration."""
    if source is None or _MODELS.get(name) != precision:
        return False
    source = source.resolve()
    return source in (run, run / MODEL_FILE) or RunFiles(run).is_model(source)


def _spare_runs(path: Path, source: Path | None, precision: str) -> None:
    """Raises NameTakenError for a name that some run needs, even if it has not yet written that file."""
    place = path.parent.resolve() / path.name
    for folder in place.parents[:2]:
        name = place.relative_to(folder).as_posix()
        if _OF_TRAIN.fullmatch(name) and is_record(folder / RUN_FILE, RunRecord):
            is_needed = not _is_own_model(folder, name, source, precision)
        else:
            is_needed = bool(_OF_RL.fullmatch(name)) and is_record(folder / "rl.json", _RLRecord)
        if is_needed:
            raise NameTakenError(f"{path} belongs to the run in {folder}, which needs it. Choose another output.")


def claim_onnx(
    paths: Iterable[Path], named: Path | None = None, source: Path | None = None, precision: str = "float32"
) -> None:
    """Raises NameTakenError unless these files, made from `source`, can be written without loss.

    The one that the user `named` may be any ONNX file. A name that we made up must hold a model of ours.
    """

    def may_go(path: Path) -> bool:
        if path != named:
            return is_our_model(path)
        return path.is_file() and (path.suffix.lower() == ".onnx" or try_parse_onnx(path) is not None)

    for path in paths:
        _spare_runs(path, source, precision)
        claim([path], may_go)


def claim_pair(params: Path) -> None:
    """Raises NameTakenError if either file of an MXNet pair is there and is not ours."""
    claim([symbol_name(params)], is_our_symbol)
    claim([params], is_our_params)
