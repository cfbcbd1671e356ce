"""The network that a run starts from: a new one, a model to fine-tune, or a user's own Gluon block."""

import json
import os
from dataclasses import dataclass
from typing import Any

import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from crazyengine.player.styles import STYLE_METADATA
from DeepCrazyhouse.kinds.table import build_network, read_float32_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.mxnet.pair import METADATA
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import read_settings
from DeepCrazyhouse.training.run_record import earlier_network, earlier_origin, earlier_settings
from DeepCrazyhouse.training.training_data import TrainingData, check_fit

_POSITIONS_OF_LITTLE_DATA = 500_000


@dataclass(frozen=True, kw_only=True)
class StartingNetwork:
    net: Any  # An ONNX model or a Gluon HybridBlock.
    layout: Layout
    origin: str  # "new", "block", or the fingerprint of a given model. A run continues only from the same origin.

    @property
    def is_given_model(self) -> bool:
        return self.origin not in ("new", "block")

    @property
    def is_block(self) -> bool:
        return not isinstance(self.net, onnx.ModelProto)

    def to_onnx(self) -> onnx.ModelProto:
        """Return the graph. A block is exported with its current weights, and must have run since it was hybridized."""
        return _block_to_onnx(self.net, self.layout) if self.is_block else self.net


def open_starting_network(net: Any, config: TrainConfig, data: TrainingData, is_update: bool) -> StartingNetwork:
    """Interpret TrainerAgent's `net`. A given model's architecture and layout are written into `config`."""
    if isinstance(net, str | os.PathLike):
        net = read_float32_model(net, config.layout)
        if STYLE_METADATA in models.metadata(net):
            log.warning("The start plays like a person, without a search. The new model will play in that way too.")

    if isinstance(net, onnx.ModelProto):
        layout = models.layout_of(net)
        check_fit(layout, data)
        config.adopt(net)
        if models.is_trained(net) and not is_update:
            _fill_in_fine_tuning_defaults(config, data)
        _fill_in_sparse_defaults(config)
        return StartingNetwork(net=models.with_batch_size(net, None), layout=layout, origin=models.fingerprint(net))

    _fill_in_sparse_defaults(config)
    layout = data.layout(config.layout_name)
    if net is not None:
        if layout.is_sparse:
            raise InputError("A block of your own takes planes, so it cannot have a sparse layout.")
        return StartingNetwork(net=net, layout=layout, origin="block")

    model = earlier_network(config.export_dir, layout.variant)
    origin = earlier_origin(config.export_dir) if model else None
    model = model or build_network(config, layout, config.seed)
    return StartingNetwork(net=model, layout=models.layout_of(model), origin=origin or "new")


def _fill_in_fine_tuning_defaults(config: TrainConfig, data: TrainingData) -> None:
    positions = sum(part.positions for part in data.parts("train"))
    if config.max_lr or config.optimizer_name == "nag" or positions >= _POSITIONS_OF_LITTLE_DATA:
        return
    defaults = read_settings("finetune")
    earlier = earlier_settings(config.export_dir)
    # A run that has begun with the usual rate goes on with it.
    if earlier.get("max_lr", defaults["max_lr"]) != defaults["max_lr"] or config.min_lr > defaults["max_lr"]:
        return
    config.fill_in(defaults)
    log.info(
        "There are only %s positions, so the preset finetune applies. Set max_lr to overrule it.", f"{positions:,}"
    )


def _fill_in_sparse_defaults(config: TrainConfig) -> None:
    if not config.is_sparse:
        return
    defaults = read_settings("sparse")
    if config.optimizer_name == "nag":
        del defaults["max_lr"], defaults["wd"]  # These suit only AdamW.
    elif config.optimizer_name == "muon":
        if "optimizer_name" in config.model_fields_set:
            log.warning("Muon is for convolutions, so AdamW trains this sparse network.")
        config.optimizer_name = "adamw"
    config.fill_in(defaults)


def _block_to_onnx(block: Any, layout: Layout) -> onnx.ModelProto:
    """Raises InputError for a block that ONNX cannot express."""
    # This import loads MXNet, which a run without a block may not have.
    from DeepCrazyhouse.nets.mxnet.gluon_blocks import pair_of_block

    pair = pair_of_block(block)
    # The converter reads the layout from an attribute of the input node.
    for node in pair.symbol["nodes"]:
        if node["op"] == "null" and node["name"] == "data":
            attributes = node.setdefault("attrs", {})
            attributes[METADATA] = json.dumps({"layout": layout.name, "variant": layout.variant})
    try:
        return pair_to_onnx(pair).model
    except InputError as error:
        raise InputError(f"{error} With export_weights=False the block trains without being exported.") from error
