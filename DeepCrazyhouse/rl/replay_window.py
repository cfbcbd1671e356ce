"""What one update trains on: recent generations, and some supervised games."""

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.data.store.manifest import MANIFEST
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.record import source_name
from DeepCrazyhouse.rl.scratch import SUPERVISED_SOURCE, clear_replay
from DeepCrazyhouse.storage import write_record

_SUPERVISED_PARTS = 16  # a draw is spread over so many


def window_of(generation: int, most: int) -> range:
    """The newer half of the run, since early games are soon outgrown."""
    return range(max(generation - most + 1, (generation + 1) // 2), generation + 1)


def training_steps(config: RLConfig, games: int, positions: int) -> int:
    """For a generation's new games. A surplus counts only so far, or a slow learner would fall ever further behind."""
    counted = positions * min(1, 2 * config.games_per_generation / games)
    own_share = 1 - config.supervised_share if config.supervised_data else 1
    return max(round(config.uses_per_position * counted / own_share / config.batch_size), 1)


def _supervised_games(dataset: Dataset, positions: float, rng: np.random.Generator) -> Iterator[Games]:
    """Random training games with about so many positions. They repeat if there are too few."""
    parts = dataset.parts(dataset.first_split("train"))
    each = positions / min(len(parts), _SUPERVISED_PARTS)
    for i in itertools.cycle(rng.permutation(len(parts))):
        if positions <= 0:
            return
        games = dataset.games(parts[i])
        count = int(np.ceil(min(each, positions) / parts[i].positions * len(games)))
        games = games.select(rng.permutation(len(games))[:count])
        positions -= games.positions
        yield games


def write_replay(folder: Path, store: GameStore, generation: int, config: RLConfig) -> None:
    """Make a dataset of a generation's window. Its parts are links where the file system allows."""
    clear_replay(folder)
    sources = [store.source(source_name(number)) for number in window_of(generation, config.window)]
    parts = [part for source in sources for part in source.parts]
    for file in {part.file for part in parts}:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(store.folder / file, folder / file)
        except OSError:
            shutil.copyfile(store.folder / file, folder / file)
    manifest = store.manifest.model_copy(update={"sources": {str(i): s for i, s in enumerate(sources)}, "pending": {}})
    write_record(folder / MANIFEST, manifest)
    if config.supervised_data:
        share, replay = config.supervised_share, GameStore(folder, manifest.variant, val_share=0)
        wanted = share / (1 - share) * sum(part.positions for part in parts if part.split == "train")
        rng = np.random.default_rng([config.seed, generation])
        for games in _supervised_games(Dataset(config.supervised_data), wanted, rng):
            replay.add(SUPERVISED_SOURCE, games)
