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
        """Return one buffer's samples. If `rng` starts in the same state for all buffers, they share no game."""
        if self.samples is not None:
            return self.samples
        pieces = []
        for games in self.games_of_parts:
            # The random offset keeps the games that are left over from always going to the first buffers.
            shuffled = rng.permutation(len(games)) + rng.integers(self.buffer_count)
            in_buffer = np.flatnonzero(shuffled % self.buffer_count == buffer)
            if len(in_buffer):
                pieces.append(games.select(in_buffer))
        return samples_of(join_games(pieces))

    def all_samples(self) -> Samples:
        return samples_of(join_games(self.games_of_parts)) if self.samples is None else self.samples


def _covered_ranges(parts: list[PartRecord], share: Share) -> Iterator[tuple[PartRecord, range]]:
    """Lay the parts' positions end to end, and yield each part that the share covers, with the positions covered."""
    total = sum(part.positions for part in parts)
    start = total * share.rank // share.world_size
    stop = max(total * (share.rank + 1) // share.world_size, start + 1)
    for part in parts:
        covered = range(max(start, 0), min(stop, part.positions))
        if covered or share == WHOLE:
            yield part, covered
        start -= part.positions
        stop -= part.positions


def _games_in_range(games: Games, covered: range) -> Games:
    """Return the games with a position in the range. One that lies across its end belongs to both neighbours."""
    if len(covered) == games.positions:
        return games
    positions = games.lengths
    if len(games.masked):
        positions = np.add.reduceat(~games.masked, starts_of(games.lengths), dtype=np.int64)
    ends = np.cumsum(positions)
    return games.select(np.flatnonzero((ends > covered.start) & (ends - positions < covered.stop)))


def _samples_in_range(samples: Samples, covered: range) -> Samples:
    return samples if len(covered) == samples.size else samples.select(np.arange(covered.start, covered.stop))


def load_group(dataset: PartReader, parts: list[PartRecord], buffer_positions: int, share: Share) -> LoadedGroup:
    """Load one process's share of a group. Only the parts that the share covers are read."""
    buffer_count = math.ceil(sum(part.positions for part in parts) / buffer_positions)
    ranges = _covered_ranges(parts, share)
    if dataset.stores_planes or buffer_count == 1:
        samples = join_samples([_samples_in_range(dataset.samples(part), covered) for part, covered in ranges])
        return LoadedGroup(parts, buffer_count=1, samples=samples)
    games_of_parts = tuple(_games_in_range(dataset.games(part), covered) for part, covered in ranges)
    return LoadedGroup(parts, buffer_count=buffer_count, games_of_parts=games_of_parts)
