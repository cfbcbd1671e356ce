"""The gradient noise scale of McCandlish et al., "An Empirical Model of Large-Batch Training" (2018).

It is the batch size at which a gradient's noise is as large as its signal. Below it, a doubled batch nearly halves
the steps that training needs. Above it, the larger batch is mostly wasted.
"""

import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
from matplotlib.figure import Figure

from crazyengine.interfaces import POLICY
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.analysis.plots import new_figure, save_picture
from DeepCrazyhouse.analysis.runs import RecordedRun, ReinforcementRun, Snapshot
from DeepCrazyhouse.analysis.snapshot_selection import evenly_spaced_snapshots
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.rl.lambda_returns import DatasetOfReturns
from DeepCrazyhouse.training.backend_choice import choose_machine, open_backend
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.targets import make_targets
from DeepCrazyhouse.training.training_data import check_fit

# With these settings, a step at a learning rate of 0 leaves the plain gradient and changes no weight.
_PLAIN_GRADIENT_SETTINGS = {"optimizer_name": "nag", "max_grad_norm": 0, "use_bf16": False, "use_compile": False}


class SnapshotNoise(TypedDict):
    number: int
    samples: int
    noise_scale: float | None


class NoiseResult(TypedDict):
    snapshots: list[SnapshotNoise]
    batch_size: int
    suggested_batch_size: int | None
    plot: str


def noise_scale(gradients: Iterable[Array], batch_size: int) -> float | None:
    """Estimate the scale from the gradients of two or more independent batches. None if they show no signal."""
    count = 0
    gradient_sum: Array = np.zeros(1)
    squared_norm_sum = 0.0
    for gradient in gradients:
        count += 1
        gradient_sum = gradient_sum + gradient.astype(np.float64)
        squared_norm_sum += float(gradient @ gradient)
    mean_squared_norm = squared_norm_sum / count
    squared_norm_of_mean = float(gradient_sum @ gradient_sum) / count**2
    # Both are unbiased estimates: the variance of one batch's gradient, and the true gradient's squared norm.
    variance = (mean_squared_norm - squared_norm_of_mean) * count / (count - 1)
    signal = mean_squared_norm - variance
    return batch_size * variance / signal if signal > 0 else None


def _gradients(snapshot: Snapshot, dataset: Dataset, config: TrainConfig, batches: int) -> Iterator[Array]:
    """Yield the snapshot's gradient on each of some training batches, as one flat vector."""
    model = read_model(snapshot.model_file)
    layout = models.layout_of(model)
    check_fit(layout, dataset)
    with open_backend(model, layout, config, choose_machine(config)) as backend:
        policy = layout.policy_of_size(backend.output_widths[POLICY])
        lists_legal_moves = layout.variant != XIANGQI
        maker = BatchMaker(layout, policy, lists_legal_moves)
        parts = dataset.parts(dataset.first_split("train"))
        # Another seed avoids the run's own first batches, which an early snapshot has just learnt.
        seed = config.seed + 1
        stream = BatchStream(
            dataset, parts, maker, config.batch_size, seed, config.shuffle_buffer, mirror=config.mirror
        )
        learning_rate = 0.0
        momentum = 0.0
        for step, (batch, _) in enumerate(itertools.islice(stream.batches(Cursor()), batches)):
            prepared = backend.prepare(batch.planes, make_targets(batch, config))
            backend.step(prepared, learning_rate, momentum, step)
            yield np.concatenate([gradient.ravel() for gradient in backend.gradients().values()])


def _suggest_batch_size(rows: Sequence[SnapshotNoise]) -> int | None:
    """Return the power of two that is nearest to the median scale of the later half of the snapshots."""
    later_half = rows[len(rows) // 2 :]
    # Where no signal showed, the scale is larger than the batches could measure.
    median = statistics.median(row["noise_scale"] or math.inf for row in later_half)
    if median == math.inf:
        return None
    return 1 << max(round(math.log2(median)), 0)


def _noise_figure(rows: Sequence[SnapshotNoise], batch_size: int, unit: str) -> Figure:
    numbers = [row["number"] for row in rows]
    scales = [row["noise_scale"] or math.nan for row in rows]
    figure, (axes,) = new_figure("Gradient noise scale", scale=1.4)
    axes.plot(numbers, scales, marker="o")
    axes.axhline(batch_size, color="grey", linestyle="--", label="the run's batch size")
    axes.set(xlabel=unit, ylabel="positions", yscale="log")
    if numbers[0] > 0:
        axes.set_xscale("log", base=2)
    axes.legend()
    return figure


def plot_noise(
    run: RecordedRun, dataset: Dataset, max_snapshots: int, batches: int, device: str, picture: Path
) -> NoiseResult:
    """Measure the noise scale on `batches` batches for each of about `max_snapshots`, and suggest a batch size."""
    this_machine = {"framework": "auto", "context": device, "device_id": 0, "cpu_count": None}
    config = run.config.model_copy(update=_PLAIN_GRADIENT_SETTINGS | this_machine)
    if isinstance(run, ReinforcementRun):
        dataset = DatasetOfReturns(dataset.folder, run.td_lambda, run.win_discount)
    snapshots = evenly_spaced_snapshots(run, max_snapshots, min_count=1)
    rows = []
    with progress_bar("measuring", total=len(snapshots), unit="snapshot", leave=False) as bar:
        for snapshot in snapshots:
            scale = noise_scale(_gradients(snapshot, dataset, config, batches), config.batch_size)
            rows.append(SnapshotNoise(number=snapshot.number, samples=snapshot.samples, noise_scale=scale))
            bar.update()
    return NoiseResult(
        snapshots=rows,
        batch_size=config.batch_size,
        suggested_batch_size=_suggest_batch_size(rows),
        plot=save_picture(_noise_figure(rows, config.batch_size, run.snapshot_unit), picture),
    )
