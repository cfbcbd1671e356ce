"""The replay window: the games that one generation trains on, and how many steps it trains for."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import PartRecord
from DeepCrazyhouse.data.store.parts import PartWriter, part_record
from DeepCrazyhouse.rl.lambda_returns import DatasetOfReturns
from DeepCrazyhouse.rl.record import source_name
from DeepCrazyhouse.rl.resolution import RunSettings

SUPERVISED_SOURCE = "supervised"
CALIBRATION_POSITIONS = 512  # The ranges of a contender's int8 model are measured on this many positions.
_SUPERVISED_PARTS = 16  # The supervised games are drawn from about this many parts of their dataset.
# Workers may deliver far more games than a generation needs. If the learner trained longer for all of them, it would
# fall ever further behind. So it trains for at most this multiple of games_per_generation.
_MAX_SURPLUS = 2


def window_of(generation: int, max_size: int) -> range:
    """The generations to train on. They are at most the newer half of the run, since early games are soon outgrown."""
    first = max(generation - max_size + 1, (generation + 1) // 2)
    return range(first, generation + 1)


def training_steps(settings: RunSettings, games: int, positions: int) -> int:
    """The steps that a generation trains for, given the number of its new games and their positions."""
    counted_positions = positions * min(1, _MAX_SURPLUS * settings.loop.games_per_generation / games)
    self_play_share = 1 - settings.loop.supervised_share if settings.loop.supervised_data else 1
    samples = settings.loop.uses_per_position * counted_positions / self_play_share
    return max(round(samples / settings.training.batch_size), 1)


def draw_supervised_games(dataset: Dataset, positions: float, rng: np.random.Generator) -> Iterator[Games]:
    """Yield random training games that together have about so many positions. Games repeat if there are too few."""
    parts = dataset.parts(dataset.first_split("train"))
    positions_per_part = positions / min(len(parts), _SUPERVISED_PARTS)
    positions_left = positions
    for index in itertools.cycle(rng.permutation(len(parts))):
        if positions_left <= 0:
            return
        part = parts[index]
        games = dataset.games(part)
        share_of_part = min(positions_per_part, positions_left) / part.positions
        count = math.ceil(share_of_part * len(games))
        drawn = games.select(rng.permutation(len(games))[:count])
        positions_left -= drawn.positions
        yield drawn


class ReplayWindow(DatasetOfReturns):
    """A view of the run's dataset that shows only recent generations, plus a share of supervised games.

    The supervised games are held in memory. All of them are for training, so validation measures self-play alone.
    The same generation and settings always give the same window, so that interrupted training can continue.
    """

    def __init__(self, folder: Path, generation: int, settings: RunSettings) -> None:
        super().__init__(folder, settings.loop.td_lambda, settings.loop.win_discount)
        self._window_parts: list[PartRecord] = []
        self._supervised_games: dict[str, Games] = {}  # by the file name in the part's record

        sources = {source.name: source for source in self.manifest.current}
        for number in window_of(generation, settings.loop.window):
            source = sources.get(source_name(number))
            if source:  # The limit on disk use may have deleted it.
                self._window_parts += source.parts

        if settings.loop.supervised_data:
            share = settings.loop.supervised_share
            positions = share / (1 - share) * self.positions("train")
            rng = np.random.default_rng([settings.training.seed, generation])
            for games in draw_supervised_games(Dataset(settings.loop.supervised_data), positions, rng):
                self._add_supervised_part(games)

    def _add_supervised_part(self, games: Games) -> None:
        # The part is packed only to name it after its content, by which a continued training recognises its games.
        content = PartWriter(games, {"variant": self.manifest.variant, "source": SUPERVISED_SOURCE}).to_bytes()
        part = part_record("train", games, content)
        self._window_parts.append(part)
        self._supervised_games[part.file] = games

    def parts(self, split: str | None = None) -> list[PartRecord]:
        return [part for part in self._window_parts if split in (None, part.split)]

    def games(self, part: PartRecord, with_tags: bool = False) -> Games:
        if part.file in self._supervised_games:
            return self._supervised_games[part.file]
        return super().games(part, with_tags)
