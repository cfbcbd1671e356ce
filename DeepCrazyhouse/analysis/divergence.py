"""How far the policies of a run's snapshots are from each other, as Kullback-Leibler divergences."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
from matplotlib.figure import Figure

from crazyengine.cores import usable_cores
from crazyengine.interfaces import POLICY
from crazyengine.jit import Array
from DeepCrazyhouse.analysis.plots import new_figure, save_picture
from DeepCrazyhouse.analysis.runs import RecordedRun, Snapshot
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.training.metrics import legal_log_chances
from DeepCrazyhouse.training.training_data import check_fit

_POSITIONS = 2048


class DivergenceResult(TypedDict):
    numbers: list[int]  # of the snapshots, in the order of the matrix's rows and columns
    positions: int
    matrix: list[list[float]]
    plot: str


def divergences(log_policies: Array) -> Array:
    """Return the matrix of KL(row || column) in nats, as a mean over the positions.

    `log_policies` holds log-probabilities in the shape [networks, positions, moves].
    """

    def mean_kl(log_p: Array, log_q: Array) -> Array:
        by_position = (np.exp(log_p) * (log_p - log_q)).sum(axis=1)
        return np.asarray(by_position.mean())

    return np.array([[mean_kl(row, column) for column in log_policies] for row in log_policies])


def _matrix_figure(matrix: Array, numbers: Sequence[int], unit: str) -> Figure:
    figure, (axes,) = new_figure("KL(row || column) of the policies, in nats", scale=1.5)
    figure.colorbar(axes.imshow(matrix))
    labels = [str(number) for number in numbers]
    axes.set_xticks(range(len(labels)), labels, rotation=90)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=unit, ylabel=unit)
    axes.grid(False)
    return figure


def plot_divergences(
    run: RecordedRun, snapshots: Sequence[Snapshot], dataset: Dataset, runtime: Runtime, picture: Path
) -> DivergenceResult:
    """Compare every two snapshots on the same positions, over the legal moves."""
    first = runtime.load(snapshots[0].model_file)
    check_fit(first.layout, dataset)
    samples = dataset.sample_positions(dataset.first_split("val", "test", "train"), _POSITIONS)
    batch = next(BatchMaker(first.layout, first.policy).in_order(samples, samples.size))
    log_policies = []
    with progress_bar("comparing", total=len(snapshots), unit="snapshot", leave=False) as bar:
        for snapshot in snapshots:
            network = runtime.load(snapshot.model_file, usable_cores())
            logits = network(batch.planes, [POLICY])[POLICY]
            log_policies.append(legal_log_chances(logits, batch))
            bar.update()
    matrix = divergences(np.array(log_policies))
    numbers = [snapshot.number for snapshot in snapshots]
    return DivergenceResult(
        numbers=numbers,
        positions=samples.size,
        matrix=matrix.tolist(),
        plot=save_picture(_matrix_figure(matrix, numbers, run.snapshot_unit), picture),
    )
