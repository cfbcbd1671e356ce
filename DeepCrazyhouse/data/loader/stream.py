"""An endless stream of shuffled batches, in bounded memory, that can be resumed at any batch.

Replayed positions take far more memory than stored moves, so the shuffling has three levels:

1. Each epoch divides the parts at random into *groups*. The games of one group are held in memory, as moves.
2. A group's games are divided at random into *buffers* of about `buffer_positions` positions each.
3. One buffer at a time is replayed into samples, which are served in random order.

Every random choice is seeded by the epoch, group and buffer that it belongs to. A `Cursor` of four numbers is therefore
enough to continue the stream exactly.

In distributed training, each process reads and replays only its share of every group.
"""

import collections
import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.groups import WHOLE, LoadedGroup, PartReader, Share, load_group
from DeepCrazyhouse.data.loader.records import Batch, SampleRows
from DeepCrazyhouse.data.store.manifest import PartRecord

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")

_ITEMS_AHEAD_PER_THREAD = 4
_BUFFERS_PER_GROUP = 32  # A stored move takes about a sixtieth of the memory of a replayed position.
_MOVES_PER_STORED_POSITION = 16  # The first position of a chain takes at least the memory of so many moves.


class Cursor(NamedTuple):
    """The place in the stream at which the next batch starts. Checkpoints store it as a list, in this order."""

    epoch: int = 0
    group: int = 0  # Within the epoch.
    buffer: int = 0  # Within the group.
    offset: int = 0  # The number of the buffer's rows that have been served.


@dataclass(frozen=True)
class BatchStream:
    """The batches that some parts of a dataset give, for one seed."""

    dataset: PartReader
    parts: list[PartRecord]
    maker: BatchMaker
    batch_size: int = 256
    seed: int = 0
    buffer_positions: int = 500_000  # The size of a buffer.
    subsample: float = 1.0  # The share of the positions that an epoch serves.
    mirror: bool = False  # Whether to swap left and right in half of the samples.

    def batches(self, start: Cursor) -> Iterator[tuple[Batch, Cursor]]:
        """Yield each batch from `start` on, with the cursor that continues after it."""
        for pieces, cursor in self.batch_rows(start):
            yield self.maker.make(pieces), cursor

    def batch_rows(self, start: Cursor, share: Share = WHOLE) -> Iterator[tuple[list[SampleRows], Cursor]]:
        """Yield the rows that `BatchMaker.make` turns into each batch, one piece for each buffer, and the cursor.

        In distributed training each process gets its own `share` of every batch's rows. The cursor is the same for
        all of them, and continues after the whole batch.
        """
        own_rows = self.batch_size // share.world_size
        if sum(part.positions for part in self.parts) > self.buffer_positions:
            return self._rows_of_batches(start, share, kept=range(own_rows))
        # So small a dataset is replayed only once, and the processes then train on the very batches that one would.
        return self._rows_of_batches(start, WHOLE, kept=range(own_rows * share.rank, own_rows * (share.rank + 1)))

    def _rows_of_batches(self, start: Cursor, share: Share, kept: range) -> Iterator[tuple[list[SampleRows], Cursor]]:
        """Cut a share's buffers into batches, and yield the rows of each that are `kept`."""
        batch_size = self.batch_size // share.world_size
        pieces = []
        filled = 0  # The number of rows in the batch so far.
        for cursor, buffer in self._buffers(start, share):
            offset = cursor.offset // share.world_size
            while offset < len(buffer.rows):
                piece = buffer.cut(offset, offset + batch_size - filled)
                kept_piece = piece.cut(max(kept.start - filled, 0), max(kept.stop - filled, 0))
                if len(kept_piece.rows):
                    pieces.append(kept_piece)
                offset += len(piece.rows)
                filled += len(piece.rows)
                if filled == batch_size:
                    yield pieces, cursor._replace(offset=offset * share.world_size)
                    pieces = []
                    filled = 0

    def _buffers(self, start: Cursor, share: Share) -> Iterator[tuple[Cursor, SampleRows]]:
        """Yield each buffer's shuffled rows, with the cursor of the first row that is still to be served."""
        loaded = None
        cursor = start
        while True:
            groups = self._groups(cursor.epoch)
            while cursor.group < len(groups):
                parts = groups[cursor.group]
                if loaded is None or loaded.parts != parts:  # A dataset that fits into one group is read only once.
                    loaded = load_group(self.dataset, parts, self.buffer_positions, share)
                while cursor.buffer < loaded.buffer_count:
                    yield cursor, self._shuffled_buffer(loaded, cursor, share)
                    cursor = cursor._replace(buffer=cursor.buffer + 1, offset=0)
                cursor = Cursor(epoch=cursor.epoch, group=cursor.group + 1)
            cursor = Cursor(epoch=cursor.epoch + 1)

    def _rng(self, *place: int) -> np.random.Generator:
        """Return the generator for an epoch, or within that for a group, its buffer, or one rank's share of that."""
        # NumPy ignores zeros at the end of a seed, so the length is needed to tell the levels apart.
        return np.random.default_rng([self.seed, len(place), *place])

    def _groups(self, epoch: int) -> list[list[PartRecord]]:
        """Shuffle the parts, and cut them into groups that take about equally much memory."""
        capacity = self.buffer_positions
        if not self.dataset.stores_planes:
            capacity *= _BUFFERS_PER_GROUP
        sizes = [part.positions + _MOVES_PER_STORED_POSITION * part.chains for part in self.parts]
        total_size = sum(sizes)
        group_count = math.ceil(total_size / capacity)
        groups = collections.defaultdict(list)
        size_before = 0
        for index in self._rng(epoch).permutation(len(self.parts)):
            groups[size_before * group_count // total_size].append(self.parts[index])
            size_before += sizes[index]
        return [sorted(group, key=lambda part: part.content_id) for group in groups.values()]

    def _shuffled_buffer(self, group: LoadedGroup, cursor: Cursor, share: Share) -> SampleRows:
        samples = group.buffer_samples(cursor.buffer, self._rng(cursor.epoch, cursor.group))
        if share == WHOLE:
            rng = self._rng(cursor.epoch, cursor.group, cursor.buffer)
            size: float = samples.size
        else:
            rng = self._rng(cursor.epoch, cursor.group, cursor.buffer, share.rank)
            # The processes have one cursor, so their buffers must be equally long. Each drops or repeats a few rows.
            size = sum(part.positions for part in group.parts) / (group.buffer_count * share.world_size)
            samples = samples if samples.size else group.all_samples()
        rows = np.resize(rng.permutation(samples.size), math.ceil(size * self.subsample))
        mirror_chance = 0.5 if self.mirror else 0.0
        mirrored = rng.random(len(rows)) < mirror_chance
        return SampleRows.of(samples, rows=rows, mirrored=mirrored)


def prepared_ahead(items: Iterator[Item], prepare: Callable[[Item], Prepared], threads: int = 1) -> Generator[Prepared]:
    """Yield `prepare(item)` for the items of an endless iterator, in order, while other threads work ahead.

    One thread advances the iterator, and `threads` more call `prepare`. Close the generator to end them.
    """
    reader = ThreadPoolExecutor(max_workers=1, thread_name_prefix="rows")
    workers = ThreadPoolExecutor(max_workers=threads, thread_name_prefix="batches")

    def prepare_when_read(item: Future[Item]) -> Prepared:
        return prepare(item.result())

    pending: collections.deque[Future[Prepared]] = collections.deque()
    try:
        while True:
            while len(pending) <= _ITEMS_AHEAD_PER_THREAD * threads:
                next_item = reader.submit(items.__next__)
                pending.append(workers.submit(prepare_when_read, next_item))
            yield pending.popleft().result()
    finally:
        workers.shutdown(cancel_futures=True)
        reader.shutdown(cancel_futures=True)
