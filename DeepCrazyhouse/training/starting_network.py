"""The network that a run starts from: a new one, a model to fine-tune, or a user's own Gluon block."""

import contextlib
import json
import os
from dataclasses import dataclass
from typing import Any

import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import Layout
from crazyengine.player.styles import STYLE_METADATA
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import (
    build_network,
    kind_of_layout,
    read_float32_model,
    reshaped_start,
    start_for_variant,
)
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.mxnet.pair import METADATA
from DeepCrazyhouse.nets.mxnet.to_onnx import pair_to_onnx
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.config import NetworkSettings, TrainConfig
from DeepCrazyhouse.training.run_record import NETWORK_FILE, ORIGIN, earlier_record
from DeepCrazyhouse.training.training_data import TrainingData, check_fit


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


def read_start(net: Any, request: NetworkSettings, data: TrainingData) -> onnx.ModelProto | None:
    """Return the model that TrainerAgent's `net` is or names, or None if it is no model."""
    if isinstance(net, str | os.PathLike):
        net = read_float32_model(net, request.layout)
        if STYLE_METADATA in models.metadata(net):
            log.warning("The start plays like a person, without a search. The new model will play in that way too.")
    if not isinstance(net, onnx.ModelProto):
        return None
    net = start_for_variant(net, data.variant)
    check_fit(models.layout_of(net), data)
    return reshaped_start(request, net)


def open_starting_network(net: Any, config: TrainConfig, data: TrainingData) -> StartingNetwork:
    """Return the network to train, for a `net` that is a model, a block or None."""
    if isinstance(net, onnx.ModelProto):
        layout = models.layout_of(net)
        return StartingNetwork(net=models.with_batch_size(net, None), layout=layout, origin=models.fingerprint(net))

    layout = data.layout(config.layout_name)
    if net is not None:
        kind_of_layout(layout).require(Capability.OWN_BLOCK)
        return StartingNetwork(net=net, layout=layout, origin="block")

    # A continued run keeps the network that it began with, because a later release may build another.
    earlier = earlier_record(config.export_dir)
    if earlier:
        with contextlib.suppress(InputError):
            model = read_model(config.export_dir / NETWORK_FILE)
            if models.layout_of(model).variant == layout.variant:
                origin = earlier.fingerprints.get(ORIGIN, "new")
                return StartingNetwork(net=model, layout=models.layout_of(model), origin=origin)
    model = build_network(config, layout, config.seed)
    return StartingNetwork(net=model, layout=models.layout_of(model), origin="new")


def _block_to_onnx(block: Any, layout: Layout) -> onnx.ModelProto:
    """Return a block's graph and weights. Raises InputError if ONNX cannot express it."""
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
