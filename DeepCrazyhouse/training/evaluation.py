"""Scoring a model file on a dataset."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crazyengine.cores import usable_cores
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.records import Batch
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.overlap import warn_of_flaws
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.storage import StrPath
from DeepCrazyhouse.training.metrics import PositionGroups, measure, nested
from DeepCrazyhouse.training.training_data import check_fit


def evaluate_model(
    model: StrPath,
    data: StrPath,
    split: str | None = None,
    most: int | None = None,
    threads: int | None = None,
    runtime: Runtime | None = None,
    layout: str | None = None,
    phase_definition: str = "lichess",
    warn_of_data: bool = True,
) -> dict[str, Any]:
    """The metrics on a split, by default the first of val, test and train that has games."""
    network, dataset = (runtime or Runtime()).load(Path(model), threads or usable_cores(), layout), Dataset(data)
    check_fit(network.layout, dataset)
    split = dataset.first_split(*([split] if split else ["val", "test", "train"]))
    if warn_of_data:
        warn_of_flaws(dataset, dataset, split)
    maker = BatchMaker(network.layout, network.policy)
    total = min(dataset.positions(split), most or dataset.positions(split))
    whole = total == dataset.positions(split)
    sizes = []

    def batches() -> Iterator[Batch]:
        with progress_bar("evaluating", total=total, unit=" positions", unit_scale=True, leave=False) as bar:
            for samples in (
                map(dataset.samples, dataset.parts(split)) if whole else [dataset.sample_positions(split, total)]
            ):
                for batch in maker.in_order(samples):
                    yield batch
                    sizes.append(len(batch.planes))
                    bar.update(sizes[-1])

    metrics = nested(measure(network, batches(), PositionGroups(dataset.variant, network.policy, phase_definition)))
    return {"split": split, "positions": sum(sizes), **metrics}
