"""From what the user names, which is files or one dataset, to the dataset that `learn` trains on."""

import math
from collections.abc import Sequence
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.rules.variants import playable_variants
from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.reasons import describe
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest, fingerprint_of
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.progress import log, only_errors
from DeepCrazyhouse.storage import read_record

_GAMES_SAMPLED = 1000  # They show how long a game is. In a file of lone positions it is one ply.


def _named_dataset(files: Sequence[str]) -> Dataset | None:
    folders = [file for file in files if (Path(file).expanduser() / MANIFEST).is_file()]
    if folders and len(files) > 1:
        raise InputError(f"{folders[0]} is a dataset, and must be named alone. `convert` adds games to it.")
    return Dataset(folders[0]) if folders else None


def identify(files: Sequence[str]) -> list[str]:
    """Return texts that stay the same if the inputs are moved, but not if they grow or others are named."""
    if dataset := _named_dataset(files):
        return [fingerprint_of(dataset.parts())]
    return sorted(f"{Path(source.name).name} ({source.size} bytes)" for source in find_sources(files))


def open_games(files: Sequence[str], folder: Path, variant: str | None, positions: int) -> Dataset:
    """Return the dataset that is named, or else convert about so many positions of the files into `folder`."""
    dataset = _named_dataset(files) or _convert(files, folder, variant, positions)
    if variant not in (None, dataset.variant):
        raise InputError(f"{dataset.folder} holds {dataset.variant} games, not {variant}.")
    playable_variants(dataset.variant)  # This refuses xiangqi.
    return dataset


def _convert(files: Sequence[str], folder: Path, variant: str | None, positions: int) -> Dataset:
    sources = find_sources(files)
    names = {Path(source.name).name for source in sources}

    def holds_only_these_files(manifest: Path) -> bool:
        if not is_record(manifest, Manifest):
            return False
        return all(Path(source.name).name in names for source in read_record(manifest, Manifest).current)

    claim([folder / MANIFEST], holds_only_these_files)

    def converter(max_games: int | None) -> PGN2PlanesConverter:
        return PGN2PlanesConverter(
            dataset_type="auto",
            pgn_dir=files,
            data_dir=folder,
            variant=variant,
            max_games=max_games,
            keep_unfinished=True,
        )

    max_games = None
    if all(source.stamp for source in sources):  # A pipe can be read only once, so it is read whole.
        with only_errors():
            first_games = converter(_GAMES_SAMPLED).select().games
        if first_games.positions:
            max_games = math.ceil(positions * len(first_games) / first_games.positions)
    report = converter(max_games).convert()
    if report.games == max_games:
        log.info("Training has no time for more than the first %s games.", f"{report.games:,}")
    if report.skipped:
        log.info("Skipped:\n%s", describe(report.skipped))
    return Dataset(folder)
