"""update_network: from the current network and replay data to a contender."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.dataset import Dataset, NoDatasetError
from DeepCrazyhouse.data.store.manifest import MANIFEST, SPLITS
from DeepCrazyhouse.export.mxnet_models import write_mxnet
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model, with_layout
from DeepCrazyhouse.nets.mxnet.pair import METADATA, read_pair, symbol_name
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.nets.verify import probe_planes
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.rl.contender import train_contender
from DeepCrazyhouse.rl.scratch import update_folder
from DeepCrazyhouse.storage import StrPath, write_file
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import read_settings

_NAMED_METRICS = "{value_loss:.5f}-{policy_loss:.5f}-{value_acc_sign:.3f}-{policy_acc:.3f}"


class Queue(Protocol):
    def put(self, k_steps: int, /) -> object: ...


def _current_network(symbol_filename: StrPath, params_filename: StrPath | None, layout: str | None) -> onnx.ModelProto:
    if not params_filename:
        return read_model(symbol_filename, "float32", layout)
    pair = read_pair(Path(symbol_filename).expanduser(), Path(params_filename).expanduser())
    return with_layout(pair_to_onnx(pair).model, Path(params_filename).name, layout)


def _dataset_folder(main_config: Mapping[str, Any], key: str) -> Path:
    if not main_config.get(key):
        raise InputError(f"main_config needs {key}, the folder of a dataset.")
    folder = Path(main_config[key]).expanduser()
    try:
        return Dataset(
            folder.parent if folder.name in SPLITS and (folder.parent / MANIFEST).exists() else folder
        ).folder
    except NoDatasetError:
        raise InputError(
            f"There is no data to train on: {key} is {main_config[key]}, which holds no dataset."
        ) from None


def _is_contender(path: Path) -> bool:
    """The same update may be repeated. Its name holds its metrics, so a trained model of ours there is that one."""
    if not path.is_file():
        return False
    if path.suffix == ".json":
        return METADATA.encode() in path.read_bytes()
    try:
        return "validation" in models.metadata(read_model(path))
    except InputError:
        return False


def _write_contender(contender: onnx.ModelProto, stem: Path, convert_to_onnx: bool) -> None:
    params = Path(f"{stem}.params")
    onnx_file = Path(f"{stem}.onnx")
    claim([symbol_name(params), params, *([onnx_file] if convert_to_onnx else [])], _is_contender)
    write_mxnet(contender, params, probe_planes(models.layout_of(contender)))
    if convert_to_onnx:
        write_file(onnx_file, contender.SerializeToString())


def update_network(
    queue: Queue,
    nn_update_idx: int,
    symbol_filename: StrPath,
    params_filename: StrPath | None,
    convert_to_onnx: bool,
    main_config: Mapping[str, Any],
    train_config: TrainConfig,
    model_contender_dir: StrPath,
) -> None:
    """Train the current network, write the contender, and put its final k steps on the queue.

    The two file names are an MXNet pair, or an ONNX model and None. `main_config` names a dataset, or its split's
    folder, as `planes_train_dir` and as `planes_val_dir`. What `train_config` does not set comes from the `rl` preset,
    for one epoch: a warm-up, a cosine rate and the mirrored momentum. If it sets `export_dir`, logs and checkpoints
    go to update-NNNN in there, and an interrupted update continues.

    The contender is model-<value loss>-<policy loss>-<sign accuracy>-<policy accuracy>, as -symbol.json and
    -<nn_update_idx>.params, and with `convert_to_onnx` also as -<nn_update_idx>.onnx.
    Raises InputError without data or if another's file has a name that it needs, and then puts nothing on the queue.
    """
    train, val = (_dataset_folder(main_config, f"planes_{split}_dir") for split in ("train", "val"))
    net = _current_network(symbol_filename, params_filename, train_config.layout)
    contenders = Path(model_contender_dir).expanduser()
    claim([contenders], Path.is_dir)
    given = train_config.model_dump(exclude_unset=True)
    config = TrainConfig(**read_settings("rl", ["nb_training_epochs=1"]) | given)
    with contextlib.ExitStack() as stack:
        root = given.get("export_dir") or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        config.export_dir = update_folder(root, nn_update_idx)
        k_steps, metrics = train_contender(net, train, val, config)
        contender = read_model(config.export_dir)
    stem = contenders / f"model-{_NAMED_METRICS.format(**metrics)}-{nn_update_idx:04d}"
    _write_contender(contender, stem, convert_to_onnx)
    queue.put(k_steps)
