"""The towers of residual blocks between the stem and the heads.

The last batch normalization of every block starts with a scale of zero, so that a new block is the identity.

RISE is CrazyAra's architecture: inverted bottleneck blocks as in MobileNet, which grow wider along the tower, with
squeeze-and-excitation in front of some. It was published for 256 channels and a fixed number of blocks. For any other
size, each block takes the shape of the published block at the same relative depth, and its width scales along.
"""

from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor

RISE_CHANNELS = 256
RISE_V2_BLOCKS = 13
RISE_V3_BLOCKS = 15

_RISE_V2_FIRST_EXCITED_BLOCK = 8
_RISE_V3_EXCITED_BLOCKS = (5, 8, 12, 13, 14)
_RISE_V3_5X5_BLOCKS = (7, 11, 12, 13)
_CHANNEL_MULTIPLE = 8


def resnet(builder: GraphBuilder, x: Tensor, blocks: int) -> Tensor:
    """Add AlphaZero's tower, with two 3x3 convolutions in each block."""
    for i in range(blocks):
        residual = builder.conv_norm_relu(f"block{i}.conv1", x, x.width, kernel=3)
        residual = builder.conv(f"block{i}.conv2", residual, x.width, kernel=3)
        residual = builder.batch_norm(f"block{i}.conv2.norm", residual, initial_scale=0)
        x = builder.op("Add", f"block{i}.sum", x, residual)
        x = builder.relu(x)
    return x


def rise_v2(builder: GraphBuilder, x: Tensor, blocks: int) -> Tensor:
    """Add the tower of RISEv2, whose kernels are all 3x3."""
    for i, depth in enumerate(_published_depths(blocks, RISE_V2_BLOCKS)):
        if depth >= _RISE_V2_FIRST_EXCITED_BLOCK:
            x = _squeeze_and_excite(builder, f"block{i}.se", x, bottleneck=True)
        x = _inverted_bottleneck(builder, f"block{i}", x, published_width=128 + 64 * depth, kernel=3)
    return x


def rise_v3(builder: GraphBuilder, x: Tensor, blocks: int) -> Tensor:
    """Add the tower of RISEv3, in which some blocks have a 5x5 kernel and are narrower to make up for it."""
    for i, depth in enumerate(_published_depths(blocks, RISE_V3_BLOCKS)):
        if depth in _RISE_V3_EXCITED_BLOCKS:
            x = _squeeze_and_excite(builder, f"block{i}.se", x, bottleneck=False)
        width = 224 + 32 * depth
        kernel = 3
        if depth in _RISE_V3_5X5_BLOCKS:
            width -= 32 * (depth // 2)
            kernel = 5
        x = _inverted_bottleneck(builder, f"block{i}", x, published_width=width, kernel=kernel)
    return x


def _published_depths(blocks: int, published_blocks: int) -> list[int]:
    """Return, for each block, the index of the published network's block whose shape it takes."""
    last = published_blocks - 1
    if blocks == 1:
        return [last]
    return [round(i * last / (blocks - 1)) for i in range(blocks)]


def _inverted_bottleneck(builder: GraphBuilder, name: str, x: Tensor, *, published_width: int, kernel: int) -> Tensor:
    """Add a block that widens the channels, convolves each of them by itself, and narrows them again."""
    scaled_width = published_width * x.width / RISE_CHANNELS
    width = max(round(scaled_width / _CHANNEL_MULTIPLE), 1) * _CHANNEL_MULTIPLE
    residual = builder.conv_norm_relu(f"{name}.expand", x, width, kernel=1)
    residual = builder.conv_norm_relu(f"{name}.depthwise", residual, width, kernel=kernel, groups=width)
    residual = builder.conv(f"{name}.project", residual, x.width, kernel=1)
    residual = builder.batch_norm(f"{name}.project.norm", residual, initial_scale=0)
    return builder.op("Add", f"{name}.sum", x, residual)


def _squeeze_and_excite(builder: GraphBuilder, name: str, x: Tensor, *, bottleneck: bool) -> Tensor:
    """Scale each channel by a gate from 0 to 1, which is computed from the means of all channels."""
    gate = builder.op("GlobalAveragePool", f"{name}.pool", x)
    gate = builder.flatten(f"{name}.flat", gate, x.width)
    if bottleneck:
        gate = builder.linear(f"{name}.squeeze", gate, max(x.width // 2, 1), bias=False)
        gate = builder.relu(gate)
    gate = builder.linear(f"{name}.excite", gate, x.width, bias=not bottleneck)
    gate = builder.op("HardSigmoid", f"{name}.gate", gate, alpha=1 / 6, beta=0.5)
    gate = builder.reshape(f"{name}.planes", gate, (x.width, 1, 1))
    return builder.op("Mul", f"{name}.gated", x, gate)
