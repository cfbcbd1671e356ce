"""The positions that continuous training draws its batches from. They are the newest of the run, and held in memory."""

import collections

import numpy as np

from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.loader.records import SampleRows
from DeepCrazyhouse.data.samples import Samples, join_samples, samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.rl.lambda_returns import with_lambda_returns
from DeepCrazyhouse.rl.record import generation_of
from DeepCrazyhouse.rl.replay_window import draw_supervised_games
from DeepCrazyhouse.rl.resolution import RunSettings

# A batch takes its rows from so many chunks. Each of these costs a call of a kernel, and holds a hundred games or more.
_CHUNKS_PER_BATCH = 8
_SHARE_OF_THE_RUN = 0.2


class ReplayBuffer:
    """Keeps samples in the chunks in which they came, and forgets whole chunks."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: collections.deque[SampleRows] = collections.deque()
        self._chunk_ends = np.zeros(0, np.int64)  # The number of positions up to the end of each chunk.

    def add(self, samples: Samples, *, keep: float) -> None:
        """Add a chunk, and forget the oldest ones that are not needed to `keep` so many positions."""
        self._chunks.append(SampleRows.of(samples, rows=np.zeros(0, np.int64), mirrored=np.zeros(0, bool)))
        self.size += samples.size
        while len(self._chunks) > 1 and self.size - self._chunks[0].samples.size >= keep:
            self.size -= self._chunks.popleft().samples.size
        self._chunk_ends = np.cumsum([chunk.samples.size for chunk in self._chunks])

    def draw(self, count: int, rng: np.random.Generator, *, mirror: bool) -> list[SampleRows]:
        """Choose rows for a batch. Every position is equally likely."""
        chunk_indices = np.searchsorted(self._chunk_ends, rng.integers(self.size, size=_CHUNKS_PER_BATCH), "right")
        pieces = []
        for piece, chunk_index in enumerate(chunk_indices.tolist()):
            chunk = self._chunks[chunk_index]
            rows = (count + piece) // _CHUNKS_PER_BATCH
            if rows:
                mirrored = rng.random(rows) < (0.5 if mirror else 0.0)
                pieces.append(chunk._replace(rows=rng.integers(chunk.samples.size, size=rows), mirrored=mirrored))
        return pieces

    def newest(self, count: int) -> Samples:
        """Up to so many of the newest positions."""
        first_chunk = np.searchsorted(self._chunk_ends, self.size - count, "right")
        samples = join_samples([chunk.samples for chunk in list(self._chunks)[first_chunk:]])
        return samples.select(np.arange(samples.size)[-count:])


class Replay:
    """A run's recent positions for training and for validation, and a share of supervised ones.

    It starts with those that the run has stored.
    """

    def __init__(self, settings: RunSettings, store: GameStore) -> None:
        self._settings = settings
        self._store = store
        self._val_positions = settings.training.val_positions
        self.training = ReplayBuffer()
        self._held_out = ReplayBuffer()
        self._supervised = ReplayBuffer()

        sources = [source for source in store.manifest.current if generation_of(source.name)]
        sources.sort(key=lambda source: generation_of(source.name) or 0)
        parts = [part for source in sources for part in source.parts]
        self._positions_seen = sum(part.positions for part in parts)
        positions_left = self._positions_seen
        for part in parts:
            positions_left -= part.positions
            if positions_left < self._window():
                self._add_to_split(part.split, store.read(part))

    def add(self, games: Games) -> None:
        self._positions_seen += games.positions
        games_by_split = dict(self._store.split_games(games))
        if not self.training.size and "train" not in games_by_split:
            games_by_split = {"train": games}  # As in the store, the first games are never all held out.
        for split, games_of_split in games_by_split.items():
            self._add_to_split(split, games_of_split)

    def draw_supervised_games(self, generation: int) -> None:
        """Replace the games of `supervised_data` with others, which depend on the generation."""
        settings = self._settings
        if settings.loop.supervised_data and settings.loop.supervised_share:
            positions = settings.loop.supervised_share * settings.loop.window_positions
            rng = np.random.default_rng([settings.training.seed, generation])
            dataset = Dataset(settings.loop.supervised_data)
            positions = min(positions, dataset.positions(dataset.first_split("train")))
            for games in draw_supervised_games(dataset, positions, rng):
                self._supervised.add(samples_of(games), keep=positions)

    def draw_batch(self, rng: np.random.Generator) -> list[SampleRows]:
        settings = self._settings
        if not self._supervised.size:
            return self.training.draw(settings.training.batch_size, rng, mirror=settings.training.mirror)
        supervised_rows = round(settings.loop.supervised_share * settings.training.batch_size)
        own_pieces = self.training.draw(
            settings.training.batch_size - supervised_rows, rng, mirror=settings.training.mirror
        )
        return own_pieces + self._supervised.draw(supervised_rows, rng, mirror=settings.training.mirror)

    def validation_samples(self) -> Samples:
        """The newest held-out positions. Training positions stand in until there are some."""
        buffer = self._held_out if self._held_out.size else self.training
        return buffer.newest(self._val_positions)

    def _window(self) -> float:
        """Return how many positions to keep: the newest part of the run, since early games are soon outgrown."""
        return min(_SHARE_OF_THE_RUN * self._positions_seen, self._settings.loop.window_positions)

    def _add_to_split(self, split: str, games: Games) -> None:
        samples = samples_of(
            with_lambda_returns(games, self._settings.loop.td_lambda, self._settings.loop.win_discount)
        )
        if split == "train":
            self.training.add(samples, keep=self._window())
        else:
            self._held_out.add(samples, keep=self._val_positions)
