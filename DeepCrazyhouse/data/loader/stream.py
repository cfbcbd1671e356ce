"""An endless stream of shuffled batches, in bounded memory, that can be resumed at any batch.

Replayed positions take far more memory than stored moves, so the shuffling has three levels:

1. Each epoch divides the parts at random into *groups*. The games of one group are held in memory, as moves.
2. A group's games are divided at random into *buffers* of about `buffer_positions` positions each.
3. One buffer at a time is replayed into samples, which are served in random order.

Every random choice is seeded by the epoch, group and buffer that it belongs to. A `Cursor` of four numbers is therefore
enough to continue the stream exactly.
"""

import collections
import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.records import Batch, SampleRows
from DeepCrazyhouse.data.samples import Samples, join_samples, samples_of
from DeepCrazyhouse.data.store.manifest import PartRecord

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")

_ITEMS_AHEAD_PER_THREAD = 4
_BUFFERS_PER_GROUP = 32  # A stored move takes about a sixtieth of the memory of a replayed position.


class PartReader(Protocol):
    """Where a stream gets the content of its parts: from a Dataset's files, or from games held in memory."""

    @property
    def stores_planes(self) -> bool:
        """Whether the parts hold planes rather than games. The stream then calls only `samples`."""

    def games(self, part: PartRecord) -> Games:
        """Return a part's games as moves."""

    def samples(self, part: PartRecord) -> Samples:
        """Return all positions of a part with their targets."""


class Cursor(NamedTuple):
    """The place in the stream at which the next batch starts. Checkpoints store it as a list, in this order."""

    epoch: int = 0
    group: int = 0  # Within the epoch.
    buffer: int = 0  # Within the group.
    offset: int = 0  # The number of the buffer's rows that have been served.


@dataclass(frozen=True)
class _LoadedGroup:
    """A group in memory. One with a single buffer is held as samples, and any other as games."""

    parts: list[PartRecord]
    buffer_count: int
    samples: Samples | None = None
    games_of_parts: tuple[Games, ...] = ()

    def buffer_samples(self, buffer: int, rng: np.random.Generator) -> Samples:
        """The samples of one buffer. `rng` must start in the same state for all buffers, which then share no game."""
        if self.samples is not None:
            return self.samples
        pieces = []
        for games in self.games_of_parts:
            # The random offset keeps the games that are left over from always going to the first buffers.
            shuffled = rng.permutation(len(games)) + rng.integers(self.buffer_count)
            in_buffer = np.flatnonzero(shuffled % self.buffer_count == buffer)
            pieces.append(samples_of(games.select(in_buffer)))
        return join_samples(pieces)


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

    def batch_rows(self, start: Cursor, share: slice = slice(None)) -> Iterator[tuple[list[SampleRows], Cursor]]:
        """Like `batches`, but yield the rows that `BatchMaker.make` turns into the batch, one piece for each buffer.

        In distributed training each process takes its own `share` of every batch's rows. The cursor always continues
        after the whole batch.
        """
        share_start, share_stop, _ = share.indices(self.batch_size)
        pieces = []
        filled = 0  # The number of rows in the whole batch so far.
        for cursor, buffer in self._buffers(start):
            offset = cursor.offset
            while offset < len(buffer.rows):
                piece = buffer.cut(offset, offset + self.batch_size - filled)
                in_share = piece.cut(max(share_start - filled, 0), max(share_stop - filled, 0))
                if len(in_share.rows):
                    pieces.append(in_share)
                offset += len(piece.rows)
                filled += len(piece.rows)
                if filled == self.batch_size:
                    yield pieces, cursor._replace(offset=offset)
                    pieces = []
                    filled = 0

    def _buffers(self, start: Cursor) -> Iterator[tuple[Cursor, SampleRows]]:
        """Yield each buffer's shuffled rows, with the cursor of the first row that is still to be served."""
        loaded = None
        cursor = start
        while True:
            groups = self._groups(cursor.epoch)
            while cursor.group < len(groups):
                parts = groups[cursor.group]
                if loaded is None or loaded.parts != parts:  # A dataset that fits into one group is read only once.
                    loaded = self._load(parts)
                while cursor.buffer < loaded.buffer_count:
                    yield cursor, self._shuffled_buffer(loaded, cursor)
                    cursor = cursor._replace(buffer=cursor.buffer + 1, offset=0)
                cursor = Cursor(epoch=cursor.epoch, group=cursor.group + 1)
            cursor = Cursor(epoch=cursor.epoch + 1)

    def _rng(self, *place: int) -> np.random.Generator:
        """The generator for an epoch, an (epoch, group) or an (epoch, group, buffer)."""
        # NumPy ignores zeros at the end of a seed, so the length is needed to tell the three levels apart.
        return np.random.default_rng([self.seed, len(place), *place])

    def _groups(self, epoch: int) -> list[list[PartRecord]]:
        """Shuffle the parts, and cut them into groups with about equal numbers of positions."""
        capacity = self.buffer_positions
        if not self.dataset.stores_planes:
            capacity *= _BUFFERS_PER_GROUP
        total_positions = sum(part.positions for part in self.parts)
        group_count = math.ceil(total_positions / capacity)
        groups = collections.defaultdict(list)
        positions_before = 0
        for index in self._rng(epoch).permutation(len(self.parts)):
            part = self.parts[index]
            group_index = positions_before * group_count // total_positions
            groups[group_index].append(part)
            positions_before += part.positions
        return [sorted(group, key=lambda part: part.content_id) for group in groups.values()]

    def _load(self, parts: list[PartRecord]) -> _LoadedGroup:
        buffer_count = math.ceil(sum(part.positions for part in parts) / self.buffer_positions)
        if self.dataset.stores_planes or buffer_count == 1:
            samples = join_samples([self.dataset.samples(part) for part in parts])
            return _LoadedGroup(parts, buffer_count=1, samples=samples)
        games_of_parts = tuple(self.dataset.games(part) for part in parts)
        return _LoadedGroup(parts, buffer_count=buffer_count, games_of_parts=games_of_parts)

    def _shuffled_buffer(self, group: _LoadedGroup, cursor: Cursor) -> SampleRows:
        samples = group.buffer_samples(cursor.buffer, self._rng(cursor.epoch, cursor.group))
        rng = self._rng(cursor.epoch, cursor.group, cursor.buffer)
        served = math.ceil(samples.size * self.subsample)
        rows = rng.permutation(samples.size)[:served]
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
