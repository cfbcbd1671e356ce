"""An endless stream of shuffled batches, in bounded memory, that can be resumed at any batch.

Each epoch deals the parts into groups. A group's games are held as moves, and dealt again into windows.
Only a window is replayed into positions, and it is served in random order.
"""

import collections
import itertools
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

T = TypeVar("T")
U = TypeVar("U")

_AHEAD_PER_THREAD = 4
_WINDOWS_PER_GROUP = 32  # a stored move takes about a sixtieth of a replayed position's memory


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
    """Where the next batch starts."""

    epoch: int = 0
    group: int = 0
    window: int = 0
    offset: int = 0


@dataclass(frozen=True)
class BatchStream:
    dataset: PartReader
    parts: list[PartRecord]
    maker: BatchMaker
    batch_size: int = 256
    seed: int = 0
    buffer_positions: int = 500_000
    subsample: float = 1.0
    mirror: bool = False

    def draws(self, start: Cursor, share: slice = slice(None)) -> Iterator[tuple[list[SampleRows], Cursor]]:
        """What to make of each batch's `share` of rows, with the cursor that continues after the whole batch."""
        first, last, _ = share.indices(self.batch_size)
        draws, filled = [], 0
        for cursor, window in self._windows(start):
            offset = cursor.offset
            while offset < len(window.rows):
                piece = window.cut(offset, offset + self.batch_size - filled)
                if len((own := piece.cut(max(first - filled, 0), max(last - filled, 0))).rows):
                    draws.append(own)
                offset, filled = offset + len(piece.rows), filled + len(piece.rows)
                if filled == self.batch_size:
                    yield draws, cursor._replace(offset=offset)
                    draws, filled = [], 0

    def batches(self, start: Cursor) -> Iterator[tuple[Batch, Cursor]]:
        return ((self.maker.make(draws), cursor) for draws, cursor in self.draws(start))

    def _rng(self, *place: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(place), *place])

    def _groups(self, epoch: int) -> list[list[PartRecord]]:
        capacity = self.buffer_positions * (1 if self.dataset.stores_planes else _WINDOWS_PER_GROUP)
        total = sum(part.positions for part in self.parts)
        count, before = math.ceil(total / capacity), 0
        groups = collections.defaultdict(list)
        for i in self._rng(epoch).permutation(len(self.parts)):
            groups[before * count // total].append(self.parts[i])
            before += self.parts[i].positions
        return list(groups.values())

    def _load(self, group: list[PartRecord]) -> tuple[int, Callable[[int, int, int], Samples]]:
        """The number of windows in a group, and a function of (epoch, group, window) that makes one."""
        count = math.ceil(sum(part.positions for part in group) / self.buffer_positions)
        if self.dataset.stores_planes or count == 1:
            samples = join_samples([self.dataset.samples(part) for part in group])
            return 1, lambda *_: samples
        held = [self.dataset.games(part) for part in group]

        def window(epoch: int, number: int, share: int) -> Samples:
            rng = self._rng(epoch, number)
            shares = [(rng.permutation(len(games)) + rng.integers(count)) % count for games in held]
            chosen = (games.select(np.flatnonzero(dealt == share)) for games, dealt in zip(held, shares, strict=True))
            return join_samples([samples_of(games) for games in chosen])

        return count, window

    def _windows(self, start: Cursor) -> Iterator[tuple[Cursor, SampleRows]]:
        loaded = None
        for epoch in itertools.count(start.epoch):
            for number, group in enumerate(self._groups(epoch)):
                if (epoch, number) < start[:2]:
                    continue
                group.sort(key=lambda part: part.content_id)
                if group != loaded:  # a dataset of one group is read only once
                    (count, make_window), loaded = self._load(group), group
                for share in range(start.window if (epoch, number) == start[:2] else 0, count):
                    place = (epoch, number, share)
                    samples, rng = make_window(*place), self._rng(*place)
                    rows = rng.permutation(samples.size)[: math.ceil(samples.size * self.subsample)]
                    draw = SampleRows.of(samples, rows, rng.random(len(rows)) < 0.5 * self.mirror)
                    yield Cursor(*place, start.offset if place == start[:3] else 0), draw


def prepared_ahead(items: Iterator[T], prepare: Callable[[T], U], threads: int = 1) -> Generator[U]:
    """The items of an endless iterator in order, prepared on other threads. Close the generator to end those."""
    dealer, workers = ThreadPoolExecutor(1, "draws"), ThreadPoolExecutor(threads, "batches")
    ahead: collections.deque[Future[U]] = collections.deque()
    try:
        while True:
            while len(ahead) <= _AHEAD_PER_THREAD * threads:
                ahead.append(workers.submit(lambda item: prepare(item.result()), dealer.submit(items.__next__)))
            yield ahead.popleft().result()
    finally:
        workers.shutdown(cancel_futures=True)
        dealer.shutdown(cancel_futures=True)
