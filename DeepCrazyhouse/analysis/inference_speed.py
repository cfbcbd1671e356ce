"""How fast a model runs on this machine, and which settings the engine should therefore get."""

from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import onnx

from crazyengine.cores import usable_cores
from crazyengine.evaluation.loading import open_network
from crazyengine.inference import Network
from crazyengine.jit import Array
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.export.speed import Timed, positions_per_second
from DeepCrazyhouse.kinds.base import Capability
from DeepCrazyhouse.kinds.table import flops_per_position, kind_of_model, to_int8
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.verify import probe_inputs
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.runtimes import Runtime

BATCH_SIZES = (1, 4, 16, 64, 256)
_NEARLY_AS_FAST = 0.9  # A speed of at least this share of the top speed counts as near it.
_PYTORCH_PREFIX = "pytorch "  # The engine cannot use a device whose name begins with this.


class _Configuration(TypedDict):
    """One way to run the model."""

    precision: str
    device: str
    threads: int


class SpeedRow(_Configuration):
    batch_size: int
    positions_per_second: float


# The last two keys are the names of UCI options.
EngineAdvice = TypedDict("EngineAdvice", {"precision": str, "Threads": int, "Batch Size": int})


class ModelBenchResult(TypedDict):
    flops_per_position: NotRequired[int]  # only for a float32 model
    speeds: list[SpeedRow]
    engine: EngineAdvice
    is_sparse: bool  # Then the engine ignores the advice's threads and batch size.


def engine_settings(rows: Sequence[SpeedRow]) -> EngineAdvice:
    """Choose the smallest batch, and then the fewest threads, among the rows near the top speed.

    The batch comes first because a large one weakens a search.
    """
    top_speed = max(row["positions_per_second"] for row in rows)
    fast_rows = [row for row in rows if row["positions_per_second"] >= _NEARLY_AS_FAST * top_speed]
    chosen = min(fast_rows, key=lambda row: (row["batch_size"], row["threads"], -row["positions_per_second"]))
    return {"precision": chosen["precision"], "Threads": chosen["threads"], "Batch Size": chosen["batch_size"]}


def _default_thread_counts() -> set[int]:
    """Return the powers of two up to the number of cores, and that number itself."""
    cores = usable_cores()
    return {2**exponent for exponent in range(cores.bit_length())} | {cores}


def _configurations(
    model: onnx.ModelProto, inputs: Array, thread_counts: Sequence[int], runtime: Runtime
) -> list[tuple[_Configuration, Timed]]:
    stored_precision = models.metadata(model)["precision"]
    versions = {stored_precision: model}
    if stored_precision == "float32":
        versions["int8"] = to_int8(model, inputs)
    configurations: list[tuple[_Configuration, Timed]] = []
    for precision, version in versions.items():
        for threads in thread_counts:
            network = open_network(version.SerializeToString(), threads, gpu=runtime.context != CPU)
            device = network.provider.removesuffix("ExecutionProvider").lower() if isinstance(network, Network) else CPU
            configurations.append((_Configuration(precision=precision, device=device, threads=threads), network))
    if stored_precision == "float32" and runtime.uses_pytorch:
        device = f"{_PYTORCH_PREFIX}{runtime.device}"
        configurations.append((_Configuration(precision="float32", device=device, threads=1), runtime.load(model)))
    return configurations


def bench_model(
    path: Path, batch_sizes: Sequence[int], threads: Sequence[int], seconds: float, runtime: Runtime, layout: str | None
) -> ModelBenchResult:
    """Time a model for each batch size and thread count. A float32 model is also timed in int8, and on a GPU."""
    model = read_model(path, layout=layout)
    inputs = probe_inputs(models.layout_of(model))
    kind = kind_of_model(model)
    if set(threads) - {1}:
        kind.require(Capability.INFERENCE_THREADS)
    has_threads = kind.has(Capability.INFERENCE_THREADS)
    thread_counts = sorted(set(threads) or _default_thread_counts()) if has_threads else [1]
    configurations = _configurations(model, inputs, thread_counts, runtime.suited_to(kind))
    sizes = sorted(set(batch_sizes or BATCH_SIZES))
    rows: list[SpeedRow] = []
    with progress_bar("timing", total=len(configurations) * len(sizes), leave=False) as bar:
        for configuration, network in configurations:
            for batch_size in sizes:
                batch = np.resize(inputs, (batch_size, *inputs.shape[1:]))
                # The networks are timed one at a time, since the idle threads of one would slow the next.
                (speed,) = positions_per_second([network], batch, seconds)
                rows.append({**configuration, "batch_size": batch_size, "positions_per_second": speed})
                bar.update()
    advice = engine_settings([row for row in rows if not row["device"].startswith(_PYTORCH_PREFIX)])
    result = ModelBenchResult(speeds=rows, engine=advice, is_sparse=not has_threads)
    if models.metadata(model)["precision"] == "float32":
        result["flops_per_position"] = flops_per_position(model)
    return result
