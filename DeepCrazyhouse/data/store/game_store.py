"""Adding games that were played or labelled here to an ordinary dataset.

The games of one generation, or of one player, are one source of the dataset, and callers refer to it by its name.
"""

import contextlib
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter, claim_for_games, existing_manifest
from DeepCrazyhouse.data.store.game_keys import game_keys, keys_of_readable
from DeepCrazyhouse.data.store.manifest import (
    SPLITS,
    ConversionSettings,
    GameLimit,
    Manifest,
    PartRecord,
    SourceRecord,
    Split,
)
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import PartWriter, choose_splits, divide_into_parts, part_record
from DeepCrazyhouse.data.store.repeats import KnownSplits
from DeepCrazyhouse.storage import sole_writer


class GameStore:
    """A dataset in the games format, opened for adding games. The caller must hold the folder's lock.

    Games belong to the dataset from the moment that `add` returns, even if the process is then killed. A game whose
    moves the dataset has already joins them in their split, so that none leaks.
    """

    def __init__(self, folder: Path, variant: str, val_share: float) -> None:
        manifest = existing_manifest(folder) or Manifest(variant=variant, format="games", layout=None)
        if manifest.variant != variant or manifest.format != "games":
            raise InputError(f"{folder} holds {manifest.variant} {manifest.format}, not {variant} games.")
        self.folder = folder
        self.manifest = manifest
        self._writer = DatasetWriter(folder, manifest)
        self._settings = ConversionSettings(val_share=val_share)
        self._digests = self._listed_digests()
        self.claim_splits(["train", *self._settings.splits])
        self._known_splits = KnownSplits()
        for part, keys in keys_of_readable(self._writer.index.keys_of, manifest.parts):
            self._known_splits.add(part.split, keys)

    def claim_splits(self, splits: Iterable[str]) -> None:
        """Raise NameTakenError if a file has the name of the folder of one of these splits."""
        self._writer.claim_folders(splits)

    def source(self, name: str) -> SourceRecord:
        """Return the source of this name, or an empty source if the dataset has none."""
        key = self._key_of(name)
        if key:
            return self.manifest.sources[key]
        return SourceRecord(name=name, path=None, stamp=None, recipe=self._settings, limit=GameLimit(), complete=True)

    def has(self, digest: str) -> bool:
        """Return whether games were added under this digest."""
        return digest in self._digests

    def add(self, name: str, games: Games, digest: str = "", split: Split | None = None) -> None:
        """Add games to the source `name`. Unless a `split` is given, a share of them is held out for validation.

        A caller that may offer the same games again passes a `digest`, and asks `has` for it first.
        """
        source = self.source(name)
        parts = []
        split_ids = np.full(len(games), SPLITS.index(split)) if split else self._splits_in_source(games, source)
        for part_split, rows in divide_into_parts(split_ids):
            part_games = games.select(rows)
            content = PartWriter(part_games, {"variant": self.manifest.variant, "source": name}).to_bytes()
            part = part_record(part_split, part_games, content)
            self._writer.store({part.file: content})
            self._known_splits.add(part_split, game_keys(part_games))
            parts.append(part)
        key = self._key_of(name) or self.manifest.free_key()
        self._digests.add(digest)
        self._writer.add_chunks(key, source.with_parts(parts, digest))

    def split_games(self, games: Games) -> Iterator[tuple[str, Games]]:
        """Yield the games to train on and those to hold out, each with the name of its split. Nothing is stored."""
        for split, rows in divide_into_parts(self._choose_splits(games, self._settings)):
            yield split, games.select(rows)

    def drop(self, name: str) -> None:
        """Delete a source's games, and any file that a crash left unlisted."""
        key = self._key_of(name)
        if key:
            del self.manifest.sources[key]
            self._digests = self._listed_digests()
        self._writer.finish()

    def close(self) -> None:
        """Fold the journal into the manifest."""
        if self.manifest.journal:
            self._writer.save()

    def read(self, part: PartRecord) -> Games:
        """Return a part's games with their tags."""
        return read_games(self.folder / part.file, self.manifest.variant, with_tags=True)

    def _listed_digests(self) -> set[str]:
        return {digest for source in self.manifest.current for digest in source.digests}

    def _key_of(self, name: str) -> str | None:
        return next((key for key, source in self.manifest.sources.items() if source.name == name), None)

    def _choose_splits(self, games: Games, settings: ConversionSettings) -> Array:
        move_hashes = np.array([zlib.crc32(moves.data) for moves in games.move_lists()])
        return self._known_splits.assign(game_keys(games), choose_splits(settings, move_hashes))

    def _splits_in_source(self, games: Games, source: SourceRecord) -> Array:
        """Return the index in SPLITS of each game that is added to a source."""
        split_ids = self._choose_splits(games, self._settings)
        gets_training_games = (split_ids == SPLITS.index("train")).any()
        if gets_training_games or any(part.split == "train" for chunk in source.chunks for part in chunk.parts):
            return split_ids
        # The first games of a generation must not all be held out, or there would be nothing to train on.
        return self._choose_splits(games, ConversionSettings(split="train"))


@contextlib.contextmanager
def open_store(folder: Path, variant: str, val_share: float) -> Iterator[GameStore]:
    """Open a dataset for adding games, or start one, and hold its lock until the block ends."""
    claim_for_games(folder)
    with sole_writer(folder), contextlib.closing(GameStore(folder, variant, val_share)) as store:
        yield store
