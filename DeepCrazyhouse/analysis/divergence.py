"""How far the policies of a run's snapshots are from each other."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.inference import POLICY
from crazyengine.jit import Array
from DeepCrazyhouse.analysis.plots import new_figure, save_picture
from DeepCrazyhouse.analysis.runs import RecordedRun, Snapshot
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.training.metrics import legal_log_chances
from DeepCrazyhouse.training.training_data import check_fit

_POSITIONS = 2048


def divergences(logs: Array) -> Array:
    """KL(row || column) in nats, as a mean over positions, from [networks, positions, moves] log-probabilities."""
    return np.array([[(np.exp(own) * (own - other)).sum(axis=1).mean() for other in logs] for own in logs])


def plot_divergences(
    run: RecordedRun, snapshots: Sequence[Snapshot], dataset: Dataset, runtime: Runtime, picture: Path
) -> dict[str, Any]:
    first = runtime.load(snapshots[0].files[0])
    check_fit(first.layout, dataset)
    samples = dataset.sample_positions(dataset.first_split("val", "test", "train"), _POSITIONS)
    batch = next(BatchMaker(first.layout, first.policy).in_order(samples, samples.size))
    logs = []
    with progress_bar("comparing", total=len(snapshots), unit="snapshot", leave=False) as bar:
        for snapshot in snapshots:
            network = runtime.load(snapshot.files[0], usable_cores())
            logs.append(legal_log_chances(network(batch.planes, [POLICY])[POLICY], batch))
            bar.update()
    matrix, numbers = divergences(np.array(logs)), [snapshot.number for snapshot in snapshots]
    figure, (axes,) = new_figure("KL(row || column) of the policies, in nats", scale=1.5)
    figure.colorbar(axes.imshow(matrix))
    axes.set_xticks(range(len(numbers)), map(str, numbers), rotation=90)
    axes.set_yticks(range(len(numbers)), map(str, numbers))
    axes.set(xlabel=run.counted_in, ylabel=run.counted_in)
    axes.grid(False)
    return {
        "numbers": numbers,
        "positions": samples.size,
        "matrix": matrix.tolist(),
        "plot": save_picture(figure, picture),
    }
