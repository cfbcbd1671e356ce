"""A dataset folder, opened for reading."""

import collections
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from crazyengine.encoding.layouts import Layout, find_layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.variants import variant_name
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import Samples, join_samples, samples_of
from DeepCrazyhouse.data.store.manifest import MANIFEST, SPLITS, Manifest, PartRecord, count_skipped, fingerprint_of
from DeepCrazyhouse.data.store.part_reader import open_part, read_array, read_games
from DeepCrazyhouse.data.store.planes import read_planes
from DeepCrazyhouse.data.store.read_errors import report_damage
from DeepCrazyhouse.data.store.recordio_parts import CRAZYARA_SPLITS, ForeignPart, foreign_manifest, read_records
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, read_record

_PARTS_SAMPLED = 16
_NAMES_SHOWN = 3


class NoDatasetError(InputError):
    """A folder holds no dataset of any kind."""


class Dataset:
    """One of ours, a folder of CrazyAra's zips, or RecordIO files."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser()
        self.positions_only = not (self.folder / MANIFEST).is_file()
        manifest = (
            foreign_manifest(self.folder) if self.positions_only else read_record(self.folder / MANIFEST, Manifest)
        )
        if manifest is None:
            cause = "is not a dataset" if self.folder.exists() else "does not exist"
            raise NoDatasetError(f"{self.folder} {cause}. `deepcrazyhouse convert GAMES.pgn -o DATA` makes a dataset.")
        self.manifest, self.variant = manifest, variant_name(manifest.variant)
        self.stores_planes = self.positions_only or manifest.format == "planes"
        self._splits = CRAZYARA_SPLITS if self.positions_only else SPLITS

    def parts(self, split: str | None = None) -> list[PartRecord]:
        if split is not None and split not in self._splits:
            raise unknown_name("split", split, self._splits)
        return [part for part in self.manifest.parts if split in (None, part.split)]

    def positions(self, split: str) -> int:
        return sum(part.positions for part in self.parts(split))

    def first_split(self, *wanted: str) -> str:
        """The first of some splits that has games."""
        for split in wanted:
            if self.parts(split):
                return split
        present = ", ".join(split for split in self._splits if self.parts(split)) or "none"
        raise InputError(
            f"{self.folder} has no {' or '.join(wanted)} games (its splits: {present}). "
            f"Add some with `convert --split {wanted[0]}`."
        )

    def fingerprint(self, split: str) -> str:
        """Changes when the split's games or their order do."""
        return fingerprint_of(self.parts(split))

    def warn_if_half_converted(self) -> None:
        if names := [source.name for source in self.manifest.unfinished]:
            log.warning(
                "%s is half-converted: the conversion of %s was interrupted or is still running, so games may be "
                "missing. Run the same `deepcrazyhouse convert` command again to finish it.",
                self.folder,
                ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{names[0]} and {len(names) - 1:,} more files",
            )

    def layout(self, name: str | None = None) -> Layout:
        """The layout to read the dataset in: `name`, else its own, else its variant's default."""
        layout = find_layout(name or self.manifest.layout, self.variant)
        if self.stores_planes and self.manifest.layout != layout.name:
            raise InputError(
                f"{self.folder} holds planes in the layout {self.manifest.layout}, but {layout.name} is needed. "
                "A dataset in the games format serves every layout."
            )
        return layout

    def open(self, part: PartRecord) -> zarr.Group:
        return open_part(self.folder / part.file)

    def games(self, part: PartRecord, with_tags: bool = False) -> Games:
        if self.positions_only:
            raise InputError(f"{self.folder} holds only positions, not whole games.")
        games = read_games(self.folder / part.file, self.variant, with_tags)
        if (len(games), games.positions) != (part.games, part.positions):
            raise self._miscounted(part)
        return games

    def _miscounted(self, part: PartRecord) -> InputError:
        return InputError(f"{self.folder / MANIFEST} is damaged: it miscounts the games of {part.file}.")

    def samples(self, part: PartRecord) -> Samples:
        if isinstance(part, ForeignPart) and self.manifest.format == "rec":
            return read_records(self.folder, part, self.layout())
        layout, games = self.layout(), None if self.stores_planes else self.games(part)
        with report_damage(self.folder / part.file):
            if games is not None:
                return samples_of(games)
            group = self.open(part)
            if self.positions_only or read_array(group, "y_value").shape[0] == part.positions:
                return read_planes(group, layout, part.positions)
        raise self._miscounted(part)

    def sample_positions(self, split: str, most: int) -> Samples:
        """All positions of a split, or a fixed random choice of about `most`."""
        rng, parts = np.random.default_rng(0), self.parts(split)
        chosen: list[PartRecord] = []
        total = 0
        for i in rng.permutation(len(parts)):
            if total < most or len(chosen) < _PARTS_SAMPLED:
                chosen.append(parts[i])
                total += parts[i].positions
        pieces = []
        for part in chosen:
            samples = self.samples(part)  # first, since it checks the count
            rows = rng.permutation(part.positions)[: -(-part.positions * most // max(total, 1))]
            pieces.append(samples.select(np.sort(rows)))
        return join_samples(pieces)

    def describe(self) -> dict[str, Any]:
        def totals(parts: list[PartRecord]) -> dict[str, int]:
            return {key: sum(getattr(part, key) for part in parts) for key in ("games", "positions", "evals", "bytes")}

        manifest, parts = self.manifest, self.parts()
        return {
            "kind": "dataset",
            **manifest.model_dump(include={"format_version", "variant", "format", "layout"}),
            **totals(parts),
            "parts": len(parts),
            "complete": not manifest.unfinished,
            "results": dict(sum((collections.Counter(part.results) for part in parts), collections.Counter())),
            "splits": {split: totals(self.parts(split)) for split in self._splits if self.parts(split)},
            "skipped": count_skipped(manifest.current),
            "sources": [
                {
                    "name": source.name,
                    "games": source.games,
                    "split": source.recipe.split,
                    "filters": source.recipe.filters.model_dump(exclude_defaults=True),
                    "complete": source.complete,
                }
                for source in manifest.current
            ],
        }
