"""The networks on offer, and the settings that shape them."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import onnx
from pydantic import Field, PositiveInt

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.inference import POLICY, VALUE
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.nets import heads, trunks
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor
from DeepCrazyhouse.nets.models import label, set_metadata
from DeepCrazyhouse.settings import Settings


class Family(NamedTuple):
    trunk: Callable[[GraphBuilder, Tensor, int], Tensor]
    blocks: int
    channels: int
    policy_head: str
    value_channels: int
    value_hidden: int
    stem: int = 3  # its kernel's size on our own planes, which already tell of a square's surroundings


FAMILIES = {
    "small": Family(trunks.resnet, 4, 32, "from_to", 4, 32, stem=1),
    "resnet": Family(trunks.resnet, 19, 256, "conv", 4, 256),
    "risev2": Family(trunks.rise_v2, 13, 256, "conv", 8, 256),
    "risev3": Family(trunks.rise_v3, 15, 256, "conv", 8, 256),
}
_MAP_HEADS = {"conv": heads.conv_policy, "from_to": heads.from_to_policy}


class Architecture(Settings):
    """A size or head that is None takes the usual one of the `model_type`."""

    model_type: Literal["small", "resnet", "risev2", "risev3"] = "small"
    blocks: PositiveInt | None = None
    channels: PositiveInt | None = None
    policy_head: Literal["from_to", "conv"] | None = None
    select_policy_from_plane: bool = True
    use_wdl: bool = True
    use_plys_to_end: bool = True
    use_mlp_wdl_ply: bool = False
    dropout_rate: float = Field(default=0.0, ge=0, lt=1)

    def shape(self) -> dict[str, object]:
        """These settings alone, also of a subclass, with the usual sizes and head filled in."""
        family = FAMILIES[self.model_type]
        head = self.policy_head or (family.policy_head if self.select_policy_from_plane else None)
        usual = {"blocks": self.blocks or family.blocks, "channels": self.channels or family.channels}
        return self.model_dump(include=set(Architecture.model_fields)) | usual | {"policy_head": head}


def _upright(g: GraphBuilder, layout: Layout) -> Tensor:
    """Turn the planes like the policy map, so that a move's logit is computed at its own square."""
    places = np.arange(np.prod(layout.shape)).reshape(layout.shape)[:, ::-1]
    turned = g.pick_columns("upright", g.flatten("upright.flat", g.input, places.size), places)
    return g.reshape("upright.planes", turned, *layout.shape)._replace(width=layout.channels)


def build_network(architecture: Architecture, layout: Layout, seed: int = 0) -> onnx.ModelProto:
    a, family = architecture, FAMILIES[architecture.model_type]
    if a.use_mlp_wdl_ply and not (a.use_wdl and a.use_plys_to_end):
        raise InputError("use_mlp_wdl_ply needs both use_wdl and use_plys_to_end.")
    if a.policy_head and not a.select_policy_from_plane:
        raise InputError("policy_head chooses among the map heads, so it needs select_policy_from_plane.")
    g = GraphBuilder(layout.channels, seed, layout.board)
    planes = _upright(g, layout) if layout.variant == XIANGQI else g.input
    x = g.conv_norm_relu("stem", planes, a.channels or family.channels, 3 if layout.version else family.stem)
    x = family.trunk(g, x, a.blocks or family.blocks)
    if a.dropout_rate:
        x = g.op("Dropout", "dropout", x, g.array("dropout.rate", np.array(a.dropout_rate)))
    policy_head = _MAP_HEADS[a.policy_head or family.policy_head] if a.select_policy_from_plane else heads.flat_policy
    policy = policy_head(g, x, layout)
    values = heads.value_heads(
        g, x, family.value_channels, family.value_hidden, a.use_wdl, a.use_plys_to_end, a.use_mlp_wdl_ply
    )
    model = g.finish({VALUE: values.pop(VALUE), POLICY: policy, **values})
    set_metadata(model, architecture=json.dumps(a.shape()))
    label(model, layout)
    return model
