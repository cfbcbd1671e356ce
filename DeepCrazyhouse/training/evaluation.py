"""Measuring a model file on a dataset, with the same metrics as a validation."""

from collections.abc import Iterator
from pathlib import Path

from crazyengine.cores import usable_cores
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.overlap import warn_of_flaws
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.storage import StrPath
from DeepCrazyhouse.training.metrics import NestedMetrics, PositionGroups, measure, nested
from DeepCrazyhouse.training.training_data import check_fit


class EvaluationResult(NestedMetrics, total=False):
    split: str
    positions: int  # The number of positions that were measured.


def evaluate_model(
    model: StrPath,
    data: StrPath,
    split: str | None = None,
    max_positions: int | None = None,
    threads: int | None = None,
    runtime: Runtime | None = None,
    layout: str | None = None,
    phase_definition: str = "lichess",
    warn_of_data: bool = True,
) -> EvaluationResult:
    """Return the metrics on a split, by default the first of val, test and train that has games.

    With `max_positions`, a larger split is measured on a fixed random choice of about that many positions.
    """
    network = (runtime or Runtime()).load(Path(model), threads or usable_cores(), layout)
    dataset = Dataset(data)
    check_fit(network.layout, dataset)
    split = dataset.first_split(split) if split else dataset.first_split("val", "test", "train")
    if warn_of_data:
        warn_of_flaws(dataset, dataset, split)

    available = dataset.positions(split)
    wanted = min(available, max_positions or available)
    # A whole split comes part by part, so that it need not fit into memory.
    whole_split = map(dataset.samples, dataset.parts(split))
    pieces = [dataset.sample_positions(split, wanted)] if wanted < available else whole_split
    maker = BatchMaker(network.layout, network.policy)
    measured = 0

    def batches() -> Iterator[Batch]:
        nonlocal measured
        with progress_bar("evaluating", total=wanted, unit=" positions", unit_scale=True, leave=False) as bar:
            for samples in pieces:
                for batch in maker.in_order(samples):
                    yield batch
                    measured += len(batch.planes)
                    bar.update(len(batch.planes))

    metrics = measure(network, batches(), PositionGroups(dataset.variant, phase_definition))
    return {"split": split, "positions": measured, **nested(metrics)}
