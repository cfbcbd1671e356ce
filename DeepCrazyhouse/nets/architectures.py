"""The kinds of network that can be trained, the settings that shape them, and how a new one is put together."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import onnx
from pydantic import Field, PositiveInt

from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE, Layout
from crazyengine.jit.lanes import LANES
from crazyengine.rules.variants import XIANGQI
from crazyengine.sparse.layout import FeatureLayout
from crazyengine.sparse.layouts import SPARSE_FAMILY
from DeepCrazyhouse.nets import heads, models, trunks
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor
from DeepCrazyhouse.nets.sparse import new_sparse_arrays, sparse_graph
from DeepCrazyhouse.settings import Settings


class Family(NamedTuple):
    """What a `model_type` stands for. The settings can override `blocks`, `channels` and `policy_head`."""

    trunk: Callable[[GraphBuilder, Tensor, int], Tensor]
    blocks: int
    channels: int
    policy_head: str
    value_channels: int
    value_hidden_features: int
    # The size of the first kernel on our own layouts. It can be 1, since their planes already describe what surrounds
    # a square. On CrazyAra's layouts it is always 3.
    stem_kernel: int = 3


FAMILIES = {
    "small": Family(
        trunk=trunks.resnet,
        blocks=4,
        channels=32,
        policy_head="from_to",
        value_channels=4,
        value_hidden_features=32,
        stem_kernel=1,
    ),
    "resnet": Family(
        trunk=trunks.resnet,
        blocks=19,
        channels=256,
        policy_head="conv",
        value_channels=4,
        value_hidden_features=256,
    ),
    "risev2": Family(
        trunk=trunks.rise_v2,
        blocks=trunks.RISE_V2_BLOCKS,
        channels=trunks.RISE_CHANNELS,
        policy_head="conv",
        value_channels=8,
        value_hidden_features=256,
    ),
    "risev3": Family(
        trunk=trunks.rise_v3,
        blocks=trunks.RISE_V3_BLOCKS,
        channels=trunks.RISE_CHANNELS,
        policy_head="conv",
        value_channels=8,
        value_hidden_features=256,
    ),
}
_DEFAULT_WIDTH = 128
_POLICY_MAP_HEADS = {"conv": heads.conv_policy, "from_to": heads.from_to_policy}


class Architecture(Settings):
    """The settings that shape a network. A size or a head that is None takes the default of the `model_type`."""

    # The kind of network: a key of FAMILIES, which are all convolutional, or "sparse".
    model_type: Literal["small", "resnet", "risev2", "risev3", "sparse"] = "small"
    # The number of a sparse network's hidden units. All the settings below it are for convolutional networks.
    width: int | None = Field(default=None, ge=LANES, le=4096, multiple_of=LANES)
    # The number of residual blocks in the trunk.
    blocks: PositiveInt | None = None
    # The number of channels that pass from one block to the next.
    channels: PositiveInt | None = None
    # The head that computes the policy map. See `heads.from_to_policy` and `heads.conv_policy`.
    policy_head: Literal["from_to", "conv"] | None = None
    # True gives the policy as a map of planes, and False as a flat list of moves from a linear layer.
    select_policy_from_plane: bool = True
    # This adds a win/draw/loss head. The value is then P(win) - P(loss).
    use_wdl: bool = True
    # This adds a head that predicts how many plies are left, like the moves-left head of lc0.
    use_plys_to_end: bool = True
    # This computes the value by a small MLP from the two heads above, and so needs both.
    use_mlp_wdl_ply: bool = False
    # The share of the trunk's features that training drops in front of the heads.
    dropout_rate: float = Field(default=0.0, ge=0, lt=1)

    @property
    def is_sparse(self) -> bool:
        return self.model_type == SPARSE_FAMILY

    def check_kind(self, layout: Layout) -> None:
        """Raise InputError unless the layout and all settings that were given suit the kind of network."""
        if layout.is_sparse != self.is_sparse:
            needed = "model_type=sparse" if layout.is_sparse else "a convolutional network, not model_type=sparse"
            raise InputError(f"The layout {layout.name} needs {needed}.")
        if self.width and not self.is_sparse:
            raise InputError("width is a setting of sparse networks. A convolutional one has blocks and channels.")
        for key in Architecture.model_fields:
            is_given = key in self.model_fields_set and getattr(self, key) is not None
            if self.is_sparse and is_given and key not in ("model_type", "width"):
                raise InputError(f"{key} is a setting of convolutional networks. A sparse one has only a width.")

    def shape(self) -> dict[str, object]:
        """Return the settings of this kind of network, not a subclass's, with the defaults filled in."""
        if self.is_sparse:
            return {"model_type": self.model_type, "width": self.width or _DEFAULT_WIDTH}
        family = FAMILIES[self.model_type]
        settings = self.model_dump(include=set(Architecture.model_fields) - {"width"})
        settings["blocks"] = self.blocks or family.blocks
        settings["channels"] = self.channels or family.channels
        if self.select_policy_from_plane:
            settings["policy_head"] = self.policy_head or family.policy_head
        return settings


def build_network(architecture: Architecture, layout: Layout, seed: int = 0) -> onnx.ModelProto:
    """Return an untrained network for `layout`. Raises InputError if the settings conflict."""
    architecture.check_kind(layout)
    if isinstance(layout, FeatureLayout):
        model = sparse_graph(new_sparse_arrays(layout, architecture.width or _DEFAULT_WIDTH, seed))
    else:
        model = _convolutional_graph(architecture, layout, seed)
    models.set_metadata(model, architecture=json.dumps(architecture.shape()))
    models.set_required_metadata(model, layout)
    return model


def _convolutional_graph(architecture: Architecture, layout: Layout, seed: int) -> onnx.ModelProto:
    _check_heads(architecture)
    family = FAMILIES[architecture.model_type]
    builder = GraphBuilder(layout.shape, seed)

    planes = _flip_ranks(builder, layout) if layout.variant == XIANGQI else builder.input
    is_crazyara_layout = bool(layout.version)
    stem_kernel = 3 if is_crazyara_layout else family.stem_kernel
    x = builder.conv_norm_relu("stem", planes, architecture.channels or family.channels, kernel=stem_kernel)
    x = family.trunk(builder, x, architecture.blocks or family.blocks)
    if architecture.dropout_rate:
        x = builder.op("Dropout", "dropout", x, builder.array("dropout.rate", architecture.dropout_rate))

    if architecture.select_policy_from_plane:
        policy_head = _POLICY_MAP_HEADS[architecture.policy_head or family.policy_head]
    else:
        policy_head = heads.flat_policy
    policy = policy_head(builder, x, layout)
    value_outputs = heads.value_heads(
        builder,
        x,
        channels=family.value_channels,
        hidden_features=family.value_hidden_features,
        use_wdl=architecture.use_wdl,
        use_plys_to_end=architecture.use_plys_to_end,
        use_mlp_wdl_ply=architecture.use_mlp_wdl_ply,
    )

    # The value and the policy are always the first two outputs.
    value = value_outputs.pop(VALUE)
    return builder.finish({VALUE: value, POLICY: policy, **value_outputs})


def _check_heads(architecture: Architecture) -> None:
    if architecture.use_mlp_wdl_ply and not (architecture.use_wdl and architecture.use_plys_to_end):
        raise InputError("use_mlp_wdl_ply needs both use_wdl and use_plys_to_end.")
    if architecture.policy_head and not architecture.select_policy_from_plane:
        raise InputError("policy_head chooses among the map heads, so it needs select_policy_from_plane.")


def _flip_ranks(builder: GraphBuilder, layout: Layout) -> Tensor:
    """Turn xiangqi's planes upside down, since its policy map counts the ranks from the other side.

    A move's logit is then computed at the square that the move starts from.
    """
    indices = np.arange(np.prod(layout.shape)).reshape(layout.shape)
    flat = builder.flatten("upright.flat", builder.input, indices.size)
    flipped = builder.pick_columns("upright", flat, indices[:, ::-1])
    planes = builder.reshape("upright.planes", flipped, layout.shape)
    return planes._replace(width=layout.channels)
