"""From the trunk's features to the policy and the value."""

import numpy as np

from crazyengine.encoding.layouts import Layout
from crazyengine.inference import AUXILIARY, PLIES, VALUE, WDL
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor

_OUTPUT_GAIN = 0.1  # an untrained network is undecided


def conv_policy(g: GraphBuilder, x: Tensor, layout: Layout) -> Tensor:
    size = layout.policy().size
    x = g.conv_norm_relu("policy.conv", x, x.width, 3)
    return g.flatten("policy.flat", g.conv("policy.map", x, size // g.squares, 3, gain=_OUTPUT_GAIN), size)


def from_to_policy(g: GraphBuilder, x: Tensor, layout: Layout) -> Tensor:
    """A move's logit is its map entry plus query(origin) . key(target), so that it sees both of its squares."""
    order, width = layout.policy(), 16 if x.width <= 32 else 32
    plain = g.conv("policy.map", x, order.size // g.squares, 1, bias=True, gain=_OUTPUT_GAIN)
    query, key = (
        g.reshape(f"{name}.rows", g.conv(name, x, width, 1, bias=True, gain=0.25), width, g.squares)
        for name in ("policy.query", "policy.key")
    )
    pairs = g.op("MatMul", "policy.pairs", g.op("Transpose", "policy.key.columns", key, perm=[0, 2, 1]), query.name)
    by_move = g.pick_columns("policy.by_move", g.flatten("policy.pairs.flat", pairs, g.squares**2), order.pairs)
    return g.op("Add", "policy.sum", g.flatten("policy.flat", plain, order.size), by_move.name)


def flat_policy(g: GraphBuilder, x: Tensor, layout: Layout) -> Tensor:
    x = g.flatten("policy.flat", g.conv_norm_relu("policy.conv", x, 8, 1), 8 * g.squares)
    return g.linear("policy.labels", x, layout.policy(flat=True).size, gain=_OUTPUT_GAIN)


def value_heads(
    g: GraphBuilder, x: Tensor, channels: int, hidden: int, wdl: bool, plies: bool, value_from_both: bool
) -> dict[str, Tensor]:
    x = g.flatten("value.flat", g.conv_norm_relu("value.conv", x, channels, 1), channels * g.squares)
    x = g.relu(g.linear("value.hidden", x, hidden))
    extra = {}
    if wdl:
        extra[WDL] = g.linear("value.wdl", x, 3, gain=_OUTPUT_GAIN)
    if plies:
        extra[PLIES] = g.op("Sigmoid", "value.plies.sigmoid", g.linear("value.plies", x, 1, gain=_OUTPUT_GAIN))
    if wdl and plies:
        extra = {AUXILIARY: g.op("Concat", "value.both", extra[WDL], extra[PLIES].name, width=4, axis=1), **extra}
    if wdl and not value_from_both:
        chances = g.op("Softmax", "value.chances", extra[WDL], axis=1)
        worth = g.array("value.worth", np.array([[-1.0], [0.0], [1.0]]))
        return {VALUE: g.op("MatMul", "value.expected", chances, worth, width=1), **extra}
    if value_from_both:
        x = g.relu(g.linear("value.mix", extra[AUXILIARY], 8))
    return {VALUE: g.op("Tanh", "value.tanh", g.linear("value.score", x, 1, gain=_OUTPUT_GAIN)), **extra}
