"""How fast a model runs on this machine, and the engine's settings that follow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.inference import Network
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.export.onnx_int8 import to_int8
from DeepCrazyhouse.export.speed import Timed, positions_per_second
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.onnx_nodes import flops_per_position
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.nets.verify import probe_planes
from DeepCrazyhouse.progress import progress_bar

BATCH_SIZES = (1, 4, 16, 64, 256)
_NEARLY_AS_FAST = 0.9
_PYTORCH = "pytorch "  # begins the device of rows that the engine cannot use


def engine_settings(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The smallest batch, since a large one weakens a search, and then the fewest threads that come near the top."""
    top = max(row["positions_per_second"] for row in rows)
    near = [row for row in rows if row["positions_per_second"] >= _NEARLY_AS_FAST * top]
    chosen = min(near, key=lambda row: (row["batch_size"], row["threads"], -row["positions_per_second"]))
    return {"precision": chosen["precision"], "Threads": chosen["threads"], "Batch Size": chosen["batch_size"]}


def bench_model(
    path: Path, batch_sizes: Sequence[int], threads: Sequence[int], seconds: float, runtime: Runtime, layout: str | None
) -> dict[str, Any]:
    """A float32 model is also timed in int8, and on a GPU if there is one."""
    model = read_model(path, layout=layout)
    precision, planes, cores = (
        models.metadata(model)["precision"],
        probe_planes(models.layout_of(model)),
        usable_cores(),
    )
    versions = {precision: model} | ({"int8": to_int8(model, planes)} if precision == "float32" else {})
    counts = sorted(set(threads) or {cores, *(2**n for n in range(cores.bit_length()))})
    networks: dict[tuple[str, str, int], Timed] = {
        (name, network.provider.removesuffix("ExecutionProvider").lower(), count): network
        for name, version in versions.items()
        for count in counts
        for network in [Network(version.SerializeToString(), count, gpu=runtime.context != CPU)]
    }
    if runtime.uses_pytorch and precision == "float32":
        networks[precision, f"{_PYTORCH}{runtime.device}", 1] = runtime.load(model)
    rows, sizes = [], sorted(set(batch_sizes or BATCH_SIZES))
    with progress_bar("timing", total=len(networks) * len(sizes), leave=False) as bar:
        for (name, device, count), network in networks.items():
            for size in sizes:
                # One at a time, since the idle threads of one would slow the next.
                (speed,) = positions_per_second([network], np.resize(planes, (size, *planes.shape[1:])), seconds)
                rows.append(
                    {
                        "precision": name,
                        "device": device,
                        "threads": count,
                        "batch_size": size,
                        "positions_per_second": speed,
                    }
                )
                bar.update()
    flops = {"flops_per_position": flops_per_position(model)} if precision == "float32" else {}
    for_engine = [row for row in rows if not str(row["device"]).startswith(_PYTORCH)]
    return {**flops, "speeds": rows, "engine": engine_settings(for_engine)}
