"""CrazyAra's `update_network`, for people who write their own loop: it trains a network into a contender's files."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import onnx

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.dataset import Dataset, NoDatasetError
from DeepCrazyhouse.data.store.manifest import MANIFEST, SPLITS
from DeepCrazyhouse.export.claims import claim_onnx
from DeepCrazyhouse.export.mxnet_models import write_mxnet
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import kind_of_model, read_float32_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model, with_layout
from DeepCrazyhouse.nets.mxnet.pair import read_pair
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.nets.verify import probe_inputs
from DeepCrazyhouse.ownership import OwnFiles, claim
from DeepCrazyhouse.rl.contender import train_contender, update_folder
from DeepCrazyhouse.storage import StrPath
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import read_settings

_CONTENDER_NAME = "model-{value_loss:.5f}-{policy_loss:.5f}-{value_acc_sign:.3f}-{policy_acc:.3f}-{index:04d}"


class Queue(Protocol):
    """Any queue will do, such as one of multiprocessing's."""

    def put(self, k_steps: int, /) -> object: ...


def _read_network(symbol_filename: StrPath, params_filename: StrPath | None, layout: str | None) -> onnx.ModelProto:
    if not params_filename:
        return read_float32_model(symbol_filename, layout)
    params = Path(params_filename).expanduser()
    pair = read_pair(Path(symbol_filename).expanduser(), params)
    return with_layout(pair_to_onnx(pair).model, params.name, layout)


def _dataset_folder(main_config: Mapping[str, Any], key: str) -> Path:
    """The dataset that a key names, either by its own folder or by that of one of its splits."""
    if not main_config.get(key):
        raise InputError(f"main_config needs {key}, the folder of a dataset.")
    folder = Path(main_config[key]).expanduser()
    if folder.name in SPLITS and (folder.parent / MANIFEST).exists():
        folder = folder.parent
    try:
        return Dataset(folder).folder
    except NoDatasetError:
        message = f"There is no data to train on: {key} is {main_config[key]}, which holds no dataset."
        raise InputError(message) from None


def _write_contender(contender: onnx.ModelProto, stem: Path, convert_to_onnx: bool) -> None:
    """Write the contender's files. Like `export`, this replaces only our own models, so an update can be repeated."""
    onnx_file = Path(f"{stem}.onnx")
    if convert_to_onnx:
        claim_onnx([onnx_file])
    if kind_of_model(contender).has(Capability.MXNET_EXPORT):
        write_mxnet(contender, Path(f"{stem}.params"), probe_inputs(models.layout_of(contender)))
    if convert_to_onnx:
        OwnFiles(onnx_file.parent, "weights").write(onnx_file, contender.SerializeToString())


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
    -<nn_update_idx>.params, and with `convert_to_onnx` also as -<nn_update_idx>.onnx. A sparse one is only the latter.
    Raises InputError if there is no data, or if a file of the user's has a name that is needed. Nothing is put on the
    queue in that case.
    """
    train = _dataset_folder(main_config, "planes_train_dir")
    val = _dataset_folder(main_config, "planes_val_dir")
    net = _read_network(symbol_filename, params_filename, train_config.layout)
    kind = kind_of_model(net)
    if not kind.has(Capability.MXNET_EXPORT) and not convert_to_onnx:
        raise InputError(f"MXNet's files cannot hold a {kind.name} network, so it needs convert_to_onnx=True.")
    contender_folder = Path(model_contender_dir).expanduser()
    claim([contender_folder], Path.is_dir)

    given = train_config.given()
    with contextlib.ExitStack() as stack:
        root = given.get("export_dir") or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        values = read_settings("rl") | {"nb_training_epochs": 1} | given
        config = TrainConfig.picked_from(values | {"export_dir": update_folder(root, nn_update_idx)})
        result = train_contender(net, train, val, config)
        contender = read_model(config.export_dir)

    name = _CONTENDER_NAME.format(index=nn_update_idx, **result.metrics)
    _write_contender(contender, contender_folder / name, convert_to_onnx)
    queue.put(result.k_steps)
