"""The batch stream on one core, beside merely filling its arrays: python benchmarks/batches.py CRAZYHOUSE_DATA"""

import argparse
import itertools
import time

import numpy as np

from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor
from DeepCrazyhouse.data.store.dataset import Dataset
from measuring import show, use_one_core

BATCH, BATCHES = 256, 8000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    dataset = Dataset(parser.parse_args().data)
    use_one_core()
    for name, masks, target in (("crazyara", False, 400_000), ("tactics", True, 150_000)):
        layout = dataset.layout(name)
        # The buffer is smaller than the data, so that replaying games is paid for as it is on a large dataset.
        buffer = min(500_000, dataset.positions("train") // 2)
        maker = BatchMaker(layout, layout.policy(), masks)
        stream = BatchStream(dataset, dataset.parts("train"), maker, BATCH, buffer_positions=buffer, mirror=masks)
        next(stream.batches(Cursor()))  # compiles
        began = time.perf_counter()
        positions = sum(len(batch.planes) for batch, _ in itertools.islice(stream.batches(Cursor()), BATCHES))
        middle = time.perf_counter()
        for _ in range(BATCHES):
            np.ones((BATCH, layout.channels, 8, 8), np.float32)
        show(f"{layout.name}: only filling the arrays, positions/s", positions / (time.perf_counter() - middle))
        show(f"{layout.name}: stream{' with masks' * masks}, positions/s", positions / (middle - began), target)


if __name__ == "__main__":
    main()
