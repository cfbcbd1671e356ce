"""A dataset folder, opened for reading."""

import collections
from pathlib import Path
from typing import TypedDict

import numpy as np

from crazyengine.convolutional.layout import as_plane_layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.interfaces import Layout
from crazyengine.kinds import find_layout
from crazyengine.rules.lookup import variant_name
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import Samples, join_samples, samples_of
from DeepCrazyhouse.data.store.inferred_manifest import infer_manifest
from DeepCrazyhouse.data.store.journal import read_manifest
from DeepCrazyhouse.data.store.manifest import (
    CRAZYARA_SPLITS,
    MANIFEST,
    SPLITS,
    InferredPart,
    PartRecord,
    SourceRecord,
    count_skipped,
    fingerprint_of,
)
from DeepCrazyhouse.data.store.part_reader import open_part, read_array, read_games
from DeepCrazyhouse.data.store.planes import read_planes
from DeepCrazyhouse.data.store.read_errors import report_damage
from DeepCrazyhouse.data.store.recordio_parts import read_records
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath

_MIN_PARTS_SAMPLED = 16
_MAX_NAMES_SHOWN = 3


class NoDatasetError(InputError):
    """A folder holds no dataset of any kind."""


class PartTotals(TypedDict):
    """The sums over some parts."""

    games: int
    positions: int
    evals: int
    bytes: int


class SourceSummary(TypedDict):
    """What `info` says about one source of a dataset."""

    name: str
    games: int
    split: str
    filters: dict[str, object]  # the filters that differ from their defaults
    complete: bool


class DatasetSummary(PartTotals):
    """What `info` says about a dataset."""

    kind: str
    format_version: int
    variant: str
    format: str
    layout: str | None
    parts: int
    complete: bool
    results: dict[str, int]
    splits: dict[str, PartTotals]
    skipped: dict[str, int]
    sources: list[SourceSummary]


class Dataset:
    """A dataset of ours, a folder of CrazyAra's zips, or a folder of RecordIO files.

    The last two kinds have no dataset.json and no whole games, and `positions_only` is true for them.
    `stores_planes` is true if the positions are stored as planes, and so can be read in only one layout.
    """

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser()
        self.positions_only = not (self.folder / MANIFEST).is_file()
        manifest = infer_manifest(self.folder) if self.positions_only else read_manifest(self.folder)
        if manifest is None:
            cause = "is not a dataset" if self.folder.exists() else "does not exist"
            raise NoDatasetError(f"{self.folder} {cause}. `deepcrazyhouse convert GAMES.pgn -o DATA` makes a dataset.")
        self.manifest = manifest
        self.variant = variant_name(manifest.variant)
        self.stores_planes = self.positions_only or manifest.format == "planes"
        self._splits = CRAZYARA_SPLITS if self.positions_only else SPLITS

    def parts(self, split: str | None = None) -> list[PartRecord]:
        """Return the parts of a split, or of the whole dataset."""
        if split is None:
            return self.manifest.parts
        if split not in self._splits:
            raise unknown_name("split", split, self._splits)
        return [part for part in self.manifest.parts if part.split == split]

    def positions(self, split: str) -> int:
        return sum(part.positions for part in self.parts(split))

    def first_split(self, *wanted: str) -> str:
        """Return the first of the wanted splits that has games. Raises InputError if none has."""
        for split in wanted:
            if self.parts(split):
                return split
        present = ", ".join(self._splits_with_games()) or "none"
        raise InputError(
            f"{self.folder} has no {' or '.join(wanted)} games (its splits: {present}). "
            f"Add some with `convert --split {wanted[0]}`."
        )

    def fingerprint(self, split: str) -> str:
        """Return a hash that changes when the split's games or their order do."""
        return fingerprint_of(self.parts(split))

    def warn_if_half_converted(self) -> None:
        names = [source.name for source in self.manifest.unfinished]
        if not names:
            return
        shown = ", ".join(names) if len(names) <= _MAX_NAMES_SHOWN else f"{names[0]} and {len(names) - 1:,} more files"
        log.warning(
            "%s is half-converted: the conversion of %s was interrupted or is still running, so games may be "
            "missing. Run the same `deepcrazyhouse convert` command again to finish it.",
            self.folder,
            shown,
        )

    def layout(self, name: str | None = None) -> Layout:
        """Return the layout to read the dataset in: the named one, else its own, else its variant's default."""
        layout = find_layout(name or self.manifest.layout, self.variant)
        if self.stores_planes and self.manifest.layout != layout.name:
            raise InputError(
                f"{self.folder} holds planes in the layout {self.manifest.layout}, but {layout.name} is needed. "
                "A dataset in the games format serves every layout."
            )
        return layout

    def games(self, part: PartRecord, with_tags: bool = False) -> Games:
        """Return a part's games. Raises InputError if the part is damaged or the dataset has only positions."""
        if self.positions_only:
            raise InputError(f"{self.folder} holds only positions, not whole games.")
        games = read_games(self.folder / part.file, self.variant, with_tags=with_tags)
        if len(games) != part.games or games.positions != part.positions:
            raise self._miscount_error(part)
        return games

    def samples(self, part: PartRecord) -> Samples:
        """Return a part's positions with their targets, in whatever format they are stored."""
        path = self.folder / part.file
        layout = self.layout()
        if isinstance(part, InferredPart) and self.manifest.format == "rec":
            return read_records(self.folder, part, as_plane_layout(layout))
        if not self.stores_planes:
            games = self.games(part)
            with report_damage(path):
                return samples_of(games)
        with report_damage(path):
            group = open_part(path)
            # A part of CrazyAra's may have more rows than positions.
            if self.positions_only or read_array(group, "y_value").shape[0] == part.positions:
                return read_planes(group, as_plane_layout(layout), part.positions)
        raise self._miscount_error(part)

    def sample_positions(self, split: str, max_positions: int) -> Samples:
        """Return all positions of a split, or a random choice of about `max_positions`, the same every time."""
        rng = np.random.default_rng(0)
        parts = self.parts(split)
        chosen_parts: list[PartRecord] = []
        available = 0
        for i in rng.permutation(len(parts)):
            if available >= max_positions and len(chosen_parts) >= _MIN_PARTS_SAMPLED:
                break
            chosen_parts.append(parts[i])
            available += parts[i].positions
        available = max(available, 1)
        pieces = []
        for part in chosen_parts:
            # Reading the part checks `part.positions`, so it comes before an array of that size is made.
            samples = self.samples(part)
            share = (part.positions * max_positions + available - 1) // available  # rounded up
            rows = rng.permutation(part.positions)[:share]
            pieces.append(samples.select(np.sort(rows)))
        return join_samples(pieces)

    def describe(self) -> DatasetSummary:
        manifest = self.manifest
        parts = self.parts()
        results: collections.Counter[str] = collections.Counter()
        for part in parts:
            results += collections.Counter(part.results)  # Adding drops the results that no game has.
        return {
            "kind": "dataset",
            "format_version": manifest.format_version,
            "variant": manifest.variant,
            "format": manifest.format,
            "layout": manifest.layout,
            **_totals(parts),
            "parts": len(parts),
            "complete": not manifest.unfinished,
            "results": dict(results),
            "splits": {split: _totals(self.parts(split)) for split in self._splits_with_games()},
            "skipped": count_skipped(manifest.current),
            "sources": [_summarize_source(source) for source in manifest.current],
        }

    def _splits_with_games(self) -> list[str]:
        return [split for split in self._splits if self.parts(split)]

    def _miscount_error(self, part: PartRecord) -> InputError:
        return InputError(f"{self.folder / MANIFEST} is damaged: it miscounts the games of {part.file}.")


def _totals(parts: list[PartRecord]) -> PartTotals:
    return PartTotals(
        games=sum(part.games for part in parts),
        positions=sum(part.positions for part in parts),
        evals=sum(part.evals for part in parts),
        bytes=sum(part.bytes for part in parts),
    )


def _summarize_source(source: SourceRecord) -> SourceSummary:
    return SourceSummary(
        name=source.name,
        games=source.games,
        split=source.recipe.split,
        filters=source.recipe.filters.model_dump(exclude_defaults=True),
        complete=source.complete,
    )
