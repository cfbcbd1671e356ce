"""The towers of blocks between the stem and the heads. A block starts as the identity, with a zero last scale."""

from DeepCrazyhouse.nets.builder import GraphBuilder, Tensor


def resnet(g: GraphBuilder, x: Tensor, blocks: int) -> Tensor:
    """AlphaZero's."""
    for i in range(blocks):
        y = g.conv_norm_relu(f"block{i}.conv1", x, x.width, 3)
        y = g.norm(f"block{i}.conv2.norm", g.conv(f"block{i}.conv2", y, x.width, 3), scale=0)
        x = g.relu(g.op("Add", f"block{i}.sum", x, y.name))
    return x


def _squeeze_excite(g: GraphBuilder, name: str, x: Tensor, bottleneck: bool) -> Tensor:
    y = g.flatten(f"{name}.flat", g.op("GlobalAveragePool", f"{name}.pool", x), x.width)
    if bottleneck:
        y = g.relu(g.linear(f"{name}.squeeze", y, max(x.width // 2, 1), bias=False))
    y = g.linear(f"{name}.excite", y, x.width, bias=not bottleneck)
    gate = g.op("HardSigmoid", f"{name}.gate", y, alpha=1 / 6, beta=0.5)
    return g.op("Mul", f"{name}.gated", x, g.reshape(f"{name}.planes", gate, x.width, 1, 1).name)


def _mobile_block(g: GraphBuilder, name: str, x: Tensor, width_at_256: int, size: int) -> Tensor:
    width = max(round(width_at_256 * x.width / 256 / 8), 1) * 8
    y = g.conv_norm_relu(f"{name}.expand", x, width, 1)
    y = g.conv_norm_relu(f"{name}.depthwise", y, width, size, groups=width)
    y = g.norm(f"{name}.project.norm", g.conv(f"{name}.project", y, x.width, 1), scale=0)
    return g.op("Add", f"{name}.sum", x, y.name)


def _stand_ins(blocks: int, published: int) -> list[int]:
    """For each block, the block of the published network whose shape it takes."""
    return [round(i * (published - 1) / (blocks - 1)) if blocks > 1 else published - 1 for i in range(blocks)]


def rise_v2(g: GraphBuilder, x: Tensor, blocks: int) -> Tensor:
    for i, like in enumerate(_stand_ins(blocks, 13)):
        if like >= 8:
            x = _squeeze_excite(g, f"block{i}.se", x, bottleneck=True)
        x = _mobile_block(g, f"block{i}", x, 128 + 64 * like, 3)
    return x


def rise_v3(g: GraphBuilder, x: Tensor, blocks: int) -> Tensor:
    for i, like in enumerate(_stand_ins(blocks, 15)):
        if like in (5, 8, 12, 13, 14):
            x = _squeeze_excite(g, f"block{i}.se", x, bottleneck=False)
        large = like in (7, 11, 12, 13)
        x = _mobile_block(g, f"block{i}", x, 224 + 32 * (like - large * (like // 2)), 5 if large else 3)
    return x
