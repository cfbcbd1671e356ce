"""From what the user names, which is files or one dataset, to the dataset that `learn` trains on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.reasons import describe
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.positions.chunks import SCORED_POSITIONS
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.manifest import MANIFEST, fingerprint_of
from DeepCrazyhouse.progress import log

PIPE = "a pipe"  # It stands for the fingerprint of an input that can be read only once.
_HASHED_BYTES = 1 << 20


def named_dataset(files: Sequence[str]) -> Dataset | None:
    """Return the dataset that is named in place of files, if there is one."""
    folders = [file for file in files if (Path(file).expanduser() / MANIFEST).is_file()]
    if folders and len(files) > 1:
        raise InputError(f"{folders[0]} is a dataset, and must be named alone. `convert` adds games to it.")
    return Dataset(folders[0]) if folders else None


def _fingerprint(source: Source) -> str:
    """Hash a file's size and both its ends. The whole of a large file would take longer than a short job."""
    if not (source.path and source.stamp):
        return PIPE
    size = source.path.stat().st_size
    with source.path.open("rb") as file:
        start = file.read(_HASHED_BYTES)
        file.seek(max(size - _HASHED_BYTES, len(start)))
        return f"{hashlib.sha256(start + file.read()).hexdigest()[:16]} of {size} bytes"


def fingerprints(files: Sequence[str]) -> list[str]:
    """Return texts that stay the same if the inputs are moved, but not if they change or others are named."""
    if dataset := named_dataset(files):
        return [fingerprint_of(dataset.parts())]
    one_of_each_file = {source.path: source for source in find_sources(files, SCORED_POSITIONS)}
    return sorted(map(_fingerprint, one_of_each_file.values()))


def open_games(files: Sequence[str], folder: Path, variant: str | None, positions: int) -> Dataset:
    """Return the dataset that is named, or else convert the files into `folder` until it has so many positions."""
    dataset = named_dataset(files) or _convert(files, folder, variant, positions)
    if variant not in (None, dataset.variant):
        raise InputError(f"{dataset.folder} holds {dataset.variant} games, not {variant}.")
    playable_variants(dataset.variant)  # This refuses xiangqi.
    return dataset


def _convert(files: Sequence[str], folder: Path, variant: str | None, positions: int) -> Dataset:
    converter = PGN2PlanesConverter(
        dataset_type="auto",
        pgn_dir=files,
        data_dir=folder,
        variant=variant,
        max_positions=positions,
        keep_unfinished=True,
    )
    report = converter.convert()
    if report.positions >= positions:
        log.info(
            "Training has no time for more than %s positions, so any others are not read.", f"{report.positions:,}"
        )
    if report.skipped:
        log.info("Skipped:\n%s", describe(report.skipped))
    return Dataset(folder)
