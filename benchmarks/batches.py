"""The batch stream on one core, beside merely filling its arrays: python benchmarks/batches.py CRAZYHOUSE_DATA"""

import argparse
import itertools
import time

import numpy as np

from crazyengine.convolutional.layout import as_plane_layout
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from measuring import show, use_one_core

BATCH_SIZE = 256
BATCHES = 8000


def measure(dataset: Dataset, layout_name: str, *, with_masks: bool, target: int) -> None:
    """With masks, the stream also lists the legal moves and mirrors positions."""
    layout = as_plane_layout(dataset.layout(layout_name))
    # The buffer is smaller than the data, so that replaying games is paid for as it is on a large dataset.
    buffer = min(500_000, dataset.positions("train") // 2)
    maker = BatchMaker(layout, layout.policy(), with_masks)
    stream = BatchStream(dataset, dataset.parts("train"), maker, BATCH_SIZE, buffer_positions=buffer, mirror=with_masks)
    next(stream.batches(Cursor()))  # This compiles the kernels.

    began = time.perf_counter()
    positions = sum(len(batch.planes) for batch, _ in itertools.islice(stream.batches(Cursor()), BATCHES))
    stream_seconds = time.perf_counter() - began

    began = time.perf_counter()
    for _ in range(BATCHES):
        np.ones((BATCH_SIZE, as_plane_layout(layout).channels, 8, 8), np.float32)
    fill_seconds = time.perf_counter() - began

    kind = "stream with masks" if with_masks else "stream"
    show(f"{layout.name}: only filling the arrays, positions/s", positions / fill_seconds)
    show(f"{layout.name}: {kind}, positions/s", positions / stream_seconds, at_least=target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    dataset = Dataset(parser.parse_args().data)
    use_one_core()
    measure(dataset, "crazyara", with_masks=False, target=400_000)
    measure(dataset, "tactics", with_masks=True, target=150_000)


if __name__ == "__main__":
    main()
