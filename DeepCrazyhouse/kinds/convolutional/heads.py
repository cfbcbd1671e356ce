"""The heads, which turn the trunk's features into the policy and the value.

A policy map has one plane for each kind of move, and a move's logit lies on the square that the move starts from.
A flat policy has one logit for each move that can occur at all.
"""

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.interfaces import AUXILIARY, PLIES, VALUE, WDL
from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor

# The last layers start small, so that an untrained network gives a nearly uniform policy and a value near zero.
_OUTPUT_GAIN = 0.1
_QUERY_KEY_GAIN = 0.25
_FLAT_POLICY_CHANNELS = 8
_VALUE_MLP_FEATURES = 8


def conv_policy(builder: GraphBuilder, x: Tensor, layout: PlaneLayout) -> Tensor:
    """Add CrazyAra's head, in which two 3x3 convolutions give the policy map."""
    size = layout.policy().size
    x = builder.conv_norm_relu("policy.conv", x, x.width, kernel=3)
    policy_map = builder.conv("policy.map", x, size // builder.squares, kernel=3, gain=_OUTPUT_GAIN)
    return builder.flatten("policy.flat", policy_map, size)


def from_to_policy(builder: GraphBuilder, x: Tensor, layout: PlaneLayout) -> Tensor:
    """Add a head in which a move's logit is its entry in a policy map plus query(origin) . key(target).

    As in the attention policy of lc0, the logit then depends on the features of both squares.
    """
    policy = layout.policy()
    squares = builder.squares
    policy_map = builder.conv("policy.map", x, policy.size // squares, kernel=1, bias=True, gain=_OUTPUT_GAIN)
    queries = _embed_squares(builder, "policy.query", x)
    keys = _embed_squares(builder, "policy.key", x)
    keys = builder.op("Transpose", "policy.key.columns", keys, perm=[0, 2, 1])
    pair_logits = builder.op("MatMul", "policy.pairs", keys, queries)
    pair_logits = builder.flatten("policy.pairs.flat", pair_logits, squares**2)
    pair_logits = builder.pick_columns("policy.by_move", pair_logits, policy.pairs)
    map_logits = builder.flatten("policy.flat", policy_map, policy.size)
    return builder.op("Add", "policy.sum", map_logits, pair_logits)


def _embed_squares(builder: GraphBuilder, name: str, x: Tensor) -> Tensor:
    """Compute a short vector for each square, in the shape (features, squares)."""
    features = 16 if x.width <= 32 else 32
    embedded = builder.conv(name, x, features, kernel=1, bias=True, gain=_QUERY_KEY_GAIN)
    return builder.reshape(f"{name}.rows", embedded, (features, builder.squares))


def flat_policy(builder: GraphBuilder, x: Tensor, layout: PlaneLayout) -> Tensor:
    """Add a head in which a linear layer gives the flat policy."""
    x = builder.conv_norm_relu("policy.conv", x, _FLAT_POLICY_CHANNELS, kernel=1)
    x = builder.flatten("policy.flat", x, _FLAT_POLICY_CHANNELS * builder.squares)
    return builder.linear("policy.labels", x, layout.policy(flat=True).size, gain=_OUTPUT_GAIN)


def value_heads(
    builder: GraphBuilder,
    x: Tensor,
    *,
    channels: int,
    hidden_features: int,
    use_wdl: bool,
    use_plys_to_end: bool,
    use_mlp_wdl_ply: bool,
) -> dict[str, Tensor]:
    """Add the value head and the heads that share its hidden layer. Returns their outputs by name."""
    x = builder.conv_norm_relu("value.conv", x, channels, kernel=1)
    x = builder.flatten("value.flat", x, channels * builder.squares)
    hidden = builder.relu(builder.linear("value.hidden", x, hidden_features))

    outputs = {}
    if use_wdl:
        outputs[WDL] = builder.linear("value.wdl", hidden, 3, gain=_OUTPUT_GAIN)
    if use_plys_to_end:
        plies_logit = builder.linear("value.plies", hidden, 1, gain=_OUTPUT_GAIN)
        outputs[PLIES] = builder.op("Sigmoid", "value.plies.sigmoid", plies_logit)
    if use_wdl and use_plys_to_end:
        # CrazyAra's networks also give both heads as one output, which comes before the separate ones.
        both = builder.op("Concat", "value.both", outputs[WDL], outputs[PLIES], width=4, axis=1)
        outputs = {AUXILIARY: both, **outputs}

    if use_mlp_wdl_ply:
        mixed = builder.linear("value.mix", outputs[AUXILIARY], _VALUE_MLP_FEATURES)
        value = _tanh_value(builder, builder.relu(mixed))
    elif use_wdl:
        value = builder.expectation(outputs[WDL])
    else:
        value = _tanh_value(builder, hidden)
    return {VALUE: value, **outputs}


def _tanh_value(builder: GraphBuilder, x: Tensor) -> Tensor:
    score = builder.linear("value.score", x, 1, gain=_OUTPUT_GAIN)
    return builder.op("Tanh", "value.tanh", score)
