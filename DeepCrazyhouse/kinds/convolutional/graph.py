"""The settings that shape a convolutional network, and how its ONNX graph is put together."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from pydantic import Field, PositiveInt

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY, VALUE
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.kinds.base import ShapeSettings
from DeepCrazyhouse.kinds.convolutional import heads, trunks
from DeepCrazyhouse.nets.builder import PROBE_BATCH_SIZE, GraphBuilder, Tensor
from DeepCrazyhouse.nets.onnx_nodes import nodes_of


class Family(NamedTuple):
    """What a `model_type` stands for. The settings can override `blocks`, `channels` and `policy_head`."""

    trunk: Callable[[GraphBuilder, Tensor, int], Tensor]
    blocks: int
    channels: int
    policy_head: str = "conv"
    value_channels: int = 8
    value_hidden_features: int = 256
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
    "resnet": Family(trunk=trunks.resnet, blocks=19, channels=256, value_channels=4),
    "risev2": Family(trunk=trunks.rise_v2, blocks=trunks.RISE_V2_BLOCKS, channels=trunks.RISE_CHANNELS),
    "risev3": Family(trunk=trunks.rise_v3, blocks=trunks.RISE_V3_BLOCKS, channels=trunks.RISE_CHANNELS),
}
_POLICY_MAP_HEADS = {"conv": heads.conv_policy, "from_to": heads.from_to_policy}


class ConvolutionalShape(ShapeSettings):
    """The settings that shape a convolutional network. None takes the default of the `model_type`."""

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


def full_shape(shape: ConvolutionalShape) -> dict[str, Any]:
    family = FAMILIES[shape.model_type]
    settings = shape.model_dump(include=set(ConvolutionalShape.model_fields))
    settings["blocks"] = shape.blocks or family.blocks
    settings["channels"] = shape.channels or family.channels
    if shape.select_policy_from_plane:
        settings["policy_head"] = shape.policy_head or family.policy_head
    return settings


def build_graph(shape: ConvolutionalShape, layout: PlaneLayout, seed: int) -> onnx.ModelProto:
    _check_heads(shape)
    family = FAMILIES[shape.model_type]
    builder = GraphBuilder(layout.shape, seed)

    planes = _flip_ranks(builder, layout) if layout.variant == XIANGQI else builder.input
    is_crazyara_layout = bool(layout.version)
    stem_kernel = 3 if is_crazyara_layout else family.stem_kernel
    x = builder.conv_norm_relu("stem", planes, shape.channels or family.channels, kernel=stem_kernel)
    x = family.trunk(builder, x, shape.blocks or family.blocks)
    if shape.dropout_rate:
        x = builder.op("Dropout", "dropout", x, builder.array("dropout.rate", shape.dropout_rate))

    if shape.select_policy_from_plane:
        policy_head = _POLICY_MAP_HEADS[shape.policy_head or family.policy_head]
    else:
        policy_head = heads.flat_policy
    policy = policy_head(builder, x, layout)
    value_outputs = heads.value_heads(
        builder,
        x,
        channels=family.value_channels,
        hidden_features=family.value_hidden_features,
        use_wdl=shape.use_wdl,
        use_plys_to_end=shape.use_plys_to_end,
        use_mlp_wdl_ply=shape.use_mlp_wdl_ply,
    )

    # The value and the policy are always the first two outputs.
    value = value_outputs.pop(VALUE)
    return builder.finish({VALUE: value, POLICY: policy, **value_outputs})


def _check_heads(shape: ConvolutionalShape) -> None:
    if shape.use_mlp_wdl_ply and not (shape.use_wdl and shape.use_plys_to_end):
        raise InputError("use_mlp_wdl_ply needs both use_wdl and use_plys_to_end.")
    if shape.policy_head and not shape.select_policy_from_plane:
        raise InputError("policy_head chooses among the map heads, so it needs select_policy_from_plane.")


def _flip_ranks(builder: GraphBuilder, layout: PlaneLayout) -> Tensor:
    """Turn xiangqi's planes upside down, since its policy map counts the ranks from the other side.

    A move's logit is then computed at the square that the move starts from.
    """
    indices = np.arange(np.prod(layout.shape)).reshape(layout.shape)
    flat = builder.flatten("upright.flat", builder.input, indices.size)
    flipped = builder.pick_columns("upright", flat, indices[:, ::-1])
    planes = builder.reshape("upright.planes", flipped, layout.shape)
    return planes._replace(width=layout.channels)


def count_flops(model: onnx.ModelProto) -> int:
    """Count the operations of a forward pass: two for each multiply-add in a convolution or a matrix product."""
    multiply_adds = 0
    for node in nodes_of(model):
        if node.op_type == "Conv":
            weight_shape = node.input_shapes[1]
            multiply_adds += math.prod(node.output_shape) * math.prod(weight_shape[1:])
        elif node.op_type in ("Gemm", "MatMul"):
            inner_size = node.input_shapes[0][-1]
            multiply_adds += math.prod(node.output_shape) * inner_size
    return 2 * multiply_adds // PROBE_BATCH_SIZE
