"""The gradient noise scale of McCandlish et al., "An Empirical Model of Large-Batch Training" (2018).

It is the batch size at which a gradient's noise is as large as its signal. Below it, a doubled batch nearly halves
the steps that training needs. Above it, the larger batch is mostly wasted.
"""

import itertools
import math
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from crazyengine.inference import POLICY
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.analysis.plots import new_figure, save_picture
from DeepCrazyhouse.analysis.runs import RecordedRun, Snapshot
from DeepCrazyhouse.analysis.snapshot_selection import evenly_spaced_snapshots
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.training.backends.choice import choose_machine, open_backend
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import make_targets
from DeepCrazyhouse.training.training_data import check_fit


def noise_scale(gradients: Iterable[Array], batch_size: int) -> float | None:
    """From the gradients of two or more independent batches. None if they show no signal."""
    total: Any = 0.0
    count, squares = 0, 0.0
    for gradient in gradients:
        total, count, squares = total + gradient.astype(np.float64), count + 1, squares + float(gradient @ gradient)
    of_one, of_mean = squares / count, float(total @ total) / count**2
    variance = (of_one - of_mean) * count / (count - 1)  # of one batch's gradient
    signal = of_one - variance
    return batch_size * variance / signal if signal > 0 else None


def _gradients(snapshot: Snapshot, dataset: Dataset, config: TrainConfig, count: int) -> Iterator[Array]:
    model = read_model(snapshot.files[0])
    check_fit(layout := models.layout_of(model), dataset)
    with open_backend(model, layout, config, choose_machine(config)) as backend:
        maker = BatchMaker(layout, layout.policy_of_size(backend.output_widths[POLICY]), layout.variant != XIANGQI)
        parts, seed = dataset.parts(dataset.first_split("train")), config.seed + 1  # not the run's own first batches
        stream = BatchStream(
            dataset, parts, maker, config.batch_size, seed, config.shuffle_buffer, mirror=config.mirror
        )
        for number, (batch, _) in enumerate(itertools.islice(stream.batches(Cursor()), count)):
            backend.step(backend.prepare(batch.planes, make_targets(batch, config)), 0, 0, number)
            yield np.concatenate([gradient.ravel() for gradient in backend.gradients().values()])


def plot_noise(
    run: RecordedRun, dataset: Dataset, most: int, batches: int, device: str, picture: Path
) -> dict[str, Any]:
    """The suggestion is the power of two nearest to the median scale of the later half of the snapshots."""
    plain = {"optimizer_name": "nag", "max_grad_norm": 0, "use_bf16": False, "use_compile": False}
    config = run.config.model_copy(
        update=plain | {"framework": "auto", "context": device, "device_id": 0, "cpu_count": None}
    )
    snapshots, rows = evenly_spaced_snapshots(run, most, fewest=1), list[dict[str, Any]]()
    with progress_bar("measuring", total=len(snapshots), unit="snapshot", leave=False) as bar:
        for snapshot in snapshots:
            scale = noise_scale(_gradients(snapshot, dataset, config, batches), config.batch_size)
            rows.append({"number": snapshot.number, "samples": snapshot.samples, "noise_scale": scale})
            bar.update()
    later = statistics.median(row["noise_scale"] or math.inf for row in rows[len(rows) // 2 :])
    suggestion = 2 ** max(round(math.log2(later)), 0) if later < math.inf else None
    figure, (axes,) = new_figure("Gradient noise scale", scale=1.4)
    axes.plot([row["number"] for row in rows], [row["noise_scale"] or math.nan for row in rows], marker="o")
    axes.axhline(config.batch_size, color="grey", linestyle="--", label="the run's batch size")
    axes.set(xlabel=run.counted_in, ylabel="positions", yscale="log")
    if rows[0]["number"]:
        axes.set_xscale("log", base=2)
    axes.legend()
    sizes = {"batch_size": config.batch_size, "suggested_batch_size": suggestion}
    return {"snapshots": rows, **sizes, "plot": save_picture(figure, picture)}
