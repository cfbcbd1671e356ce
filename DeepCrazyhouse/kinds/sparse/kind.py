"""The sparse kind of network."""

from crazyengine.sparse.layout import SPARSE_FAMILY
from crazyengine.sparse.network import SparseNetwork
from DeepCrazyhouse.kinds.base import Capability, LivePlay, TrainingKind
from DeepCrazyhouse.kinds.sparse import backend, network

_REFUSALS = {
    Capability.RUNTIMES: "A sparse network runs in the engine's own kernels, so leave out device and runtime.",
    Capability.INFERENCE_THREADS: (
        "One thread evaluates a sparse network, so there are no other numbers of threads to time."
    ),
    Capability.GPU_TRAINING: (
        "A sparse network trains on the CPU, in float32. Leave out the GPU, use_bf16 and use_compile."
    ),
    Capability.MUON: "Muon is for convolutions, so AdamW trains this sparse network.",
    Capability.UNMASKED_POLICY: "A sparse network has logits only for the legal moves, so it needs mask_illegal_moves.",
    Capability.OWN_BLOCK: "A block of your own takes planes, so it cannot have a sparse layout.",
    Capability.OWN_LOSS: "A sparse network's loss is computed in kernels, so it takes no term of your own.",
    Capability.DEPTH: "A sparse network has no depth to trade against its width. Vary the setting width instead.",
    Capability.CRAZYARA_EXPORT: (
        "CrazyAra's engine gives a network planes, and cannot compute a sparse network's features."
    ),
    Capability.MXNET_EXPORT: "MXNet holds only a sparse network's dense layers, since kernels add up its tables' rows.",
    Capability.MXNET_INT8: "MXNet has no int8 form of a sparse network's tables. Use --format onnx.",
    Capability.FLOAT16: "The engine computes a sparse network in float32 or int8. `quantize` makes the smaller file.",
    Capability.CALIBRATION: ("A sparse network's weights are only rounded, so it takes no --calibration or --exclude."),
}

SPARSE = TrainingKind(
    name="sparse",
    model_types=tuple(network.ARCHITECTURES),
    layout_family=SPARSE_FAMILY,
    train_preset="sparse",
    rl_preset="rl-sparse",
    shape_settings=network.SparseShape,
    size_words="only a width and features",
    unused_settings={
        "plys_to_end_loss_factor": "without a head for the plies left",
        "mirror": "on a sparse network",
    },
    refusals=_REFUSALS,
    chosen_layout=network.chosen_layout,
    reshaped_start=network.reshaped_start,
    full_shape=network.full_shape,
    build_graph=network.build_graph,
    count_flops=network.count_flops,
    open_backend=backend.open_backend,
    quantize=network.quantize,
    dequantize=network.dequantize,
    live_play=LivePlay(playing_arrays=network.in_precision, open_network=SparseNetwork),  # type: ignore[arg-type]
)
