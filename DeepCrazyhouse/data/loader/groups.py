"""Loading a group of parts, or one process's share of it, and dividing that into buffers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from DeepCrazyhouse.data.games import Games, join_games
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples, join_samples, samples_of
from DeepCrazyhouse.data.store.manifest import PartRecord


class PartReader(Protocol):
    """Where a stream gets the content of its parts: from a Dataset's files, or from games held in memory."""

    @property
    def stores_planes(self) -> bool:
        """Whether the parts hold planes rather than games. The stream then calls only `samples`."""

    def games(self, part: PartRecord) -> Games:
        """Return a part's games as moves."""

    def samples(self, part: PartRecord) -> Samples:
        """Return all positions of a part with their targets."""


class Share(NamedTuple):
    """Which of the processes of distributed training the batches are for."""

    rank: int = 0
    world_size: int = 1


WHOLE = Share()


@dataclass(frozen=True)
class LoadedGroup:
    """A share of a group in memory. One with a single buffer is held as samples, and any other as games."""

    parts: list[PartRecord]  # These are the whole group's.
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
            if len(in_buffer):
                pieces.append(games.select(in_buffer))
        return samples_of(join_games(pieces or [Games.of([])]))

    def all_samples(self) -> Samples:
        return samples_of(join_games(self.games_of_parts)) if self.samples is None else self.samples


def _stretches(parts: list[PartRecord], share: Share) -> Iterator[tuple[PartRecord, range]]:
    """Lay the parts' positions end to end, and yield each part that the share covers, with the positions covered."""
    total = sum(part.positions for part in parts)
    start = total * share.rank // share.world_size
    stop = max(total * (share.rank + 1) // share.world_size, start + 1)
    for part in parts:
        stretch = range(max(start, 0), min(stop, part.positions))
        if stretch or share == WHOLE:
            yield part, stretch
        start -= part.positions
        stop -= part.positions


def _games_of_stretch(games: Games, stretch: range) -> Games:
    """A game that lies across the end of a stretch belongs to both neighbours."""
    if len(stretch) == games.positions:
        return games
    positions = games.lengths
    if len(games.masked):
        positions = np.add.reduceat(~games.masked, starts_of(games.lengths), dtype=np.int64)
    ends = np.cumsum(positions)
    return games.select(np.flatnonzero((ends > stretch.start) & (ends - positions < stretch.stop)))


def _samples_of_stretch(samples: Samples, stretch: range) -> Samples:
    return samples if len(stretch) == samples.size else samples.select(np.arange(stretch.start, stretch.stop))


def load_group(dataset: PartReader, parts: list[PartRecord], buffer_positions: int, share: Share) -> LoadedGroup:
    """Only the parts that the share covers are read."""
    buffer_count = math.ceil(sum(part.positions for part in parts) / buffer_positions)
    stretches = _stretches(parts, share)
    if dataset.stores_planes or buffer_count == 1:
        samples = join_samples([_samples_of_stretch(dataset.samples(part), stretch) for part, stretch in stretches])
        return LoadedGroup(parts, buffer_count=1, samples=samples)
    games_of_parts = tuple(_games_of_stretch(dataset.games(part), stretch) for part, stretch in stretches)
    return LoadedGroup(parts, buffer_count=buffer_count, games_of_parts=games_of_parts)
