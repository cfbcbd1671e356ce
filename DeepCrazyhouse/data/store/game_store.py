"""Adding games that were played here to an ordinary dataset. Those of one generation or player are one source of it."""

import contextlib
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from crazyengine.errors import InputError
from DeepCrazyhouse.data.convert.chunk_task import rows_of_parts
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter, existing_manifest
from DeepCrazyhouse.data.store.manifest import (
    ChunkRecord,
    ConversionSettings,
    GameLimit,
    Manifest,
    PartRecord,
    SourceRecord,
    Split,
)
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import PartWriter, part_record
from DeepCrazyhouse.data.store.recordio_parts import foreign_manifest
from DeepCrazyhouse.storage import sole_writer


class GameStore:
    """The caller holds the folder's lock. Games count from the moment that the manifest names them."""

    def __init__(self, folder: Path, variant: str, val_share: float) -> None:
        manifest = existing_manifest(folder) or Manifest(variant=variant, format="games", layout=None)
        if (manifest.variant, manifest.format) != (variant, "games"):
            raise InputError(f"{folder} holds {manifest.variant} {manifest.format}, not {variant} games.")
        self.folder, self.manifest = folder, manifest
        self._writer, self._recipe = DatasetWriter(folder, manifest), ConversionSettings(val_share=val_share)
        self.claim_splits(["train", *self._recipe.splits])

    def claim_splits(self, splits: Iterable[str]) -> None:
        """Raises NameTakenError if a file has the name of such a split's folder."""
        self._writer.claim_folders(splits)

    def _key(self, name: str) -> str | None:
        return next((key for key, source in self.manifest.sources.items() if source.name == name), None)

    def source(self, name: str) -> SourceRecord:
        """An empty one if there are no games under this name."""
        if key := self._key(name):
            return self.manifest.sources[key]
        return SourceRecord(name=name, path=None, stamp=None, recipe=self._recipe, limit=GameLimit(), complete=True)

    def has(self, digest: str) -> bool:
        return any(chunk.digest == digest for source in self.manifest.current for chunk in source.chunks)

    def add(self, name: str, games: Games, digest: str = "", split: Split | None = None) -> None:
        """Store games in a `split`, or with some held out for validation. `digest` is what `has` will know them by."""
        hashes = np.array([zlib.crc32(moves.data) for moves in games.move_lists()])
        source, parts = self.source(name), []
        # So that the first games of a generation are never all held out.
        lacking = not any(part.split == "train" for part in source.parts)
        held_out = all(home == "val" for home, _ in rows_of_parts(self._recipe, hashes))
        fixed: Split | None = split or ("train" if lacking and held_out else None)
        for home, rows in rows_of_parts(ConversionSettings(split=fixed) if fixed else self._recipe, hashes):
            chosen = games.select(rows)
            content = PartWriter(chosen, {"variant": self.manifest.variant, "source": name}).to_bytes()
            parts.append(part_record(home, chosen, content))
            self._writer.store({parts[-1].file: content})
        source.chunks.append(ChunkRecord(digest=digest, lines=0, limited=False, parts=parts, skipped={}, problems=None))
        self.manifest.sources[self._key(name) or self.manifest.free_key()] = source
        self._writer.save()

    def drop(self, name: str) -> None:
        """Delete a source's games, and any file that a crash left unlisted."""
        self.manifest.sources.pop(self._key(name) or "", None)
        self._writer.finish()

    def read(self, part: PartRecord) -> Games:
        return read_games(self.folder / part.file, self.manifest.variant, with_tags=True)


def claim_for_games(folder: Path) -> None:
    """Raises InputError for another tool's manifest, and for CrazyAra's data, which a manifest of ours would hide."""
    if existing_manifest(folder):
        return
    try:
        foreign = foreign_manifest(folder)
    except InputError:  # Such zips are no dataset, and may share the folder.
        return
    if foreign:
        raise InputError(f"{folder} holds another dataset, which games cannot be added to. Choose another output.")


@contextlib.contextmanager
def open_store(folder: Path, variant: str, val_share: float) -> Iterator[GameStore]:
    claim_for_games(folder)  # another tool's folder is refused before a lock is put into it
    with sole_writer(folder):
        yield GameStore(folder, variant, val_share)
