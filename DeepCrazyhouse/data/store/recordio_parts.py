"""Datasets without a manifest: CrazyAra's folders of zips, and RecordIO files. They are read as they are."""

import bisect
import contextlib
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import zarr
from pydantic import BaseModel
from zarr.storage import ZipStore

from crazyengine.encoding.layouts import Layout, find_layout, fitting_layouts
from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.samples import Samples
from DeepCrazyhouse.data.store import recordio
from DeepCrazyhouse.data.store.manifest import (
    SPLITS,
    ChunkRecord,
    ConversionSettings,
    GameLimit,
    Manifest,
    PartRecord,
    SourceRecord,
)
from DeepCrazyhouse.data.store.part_reader import open_part, read_array
from DeepCrazyhouse.data.store.planes import game_starts, samples_from_labels
from DeepCrazyhouse.data.store.read_errors import check_machine, report_damage
from DeepCrazyhouse.storage import read_record

CRAZYARA_SPLITS = (*SPLITS, "mate_in_one")
_RECORDS_PER_PART = 16_384
_DEEPEST = 4  # folders between a dataset and its splits', as in planes/lichess/phaseNone


class RecordIOMetadata(BaseModel):
    """SPLIT.json, beside the RecordIO files that we write."""

    format_version: int = 1
    variant: str
    layout: str
    source: str  # the fingerprint of the games


class ForeignPart(PartRecord):
    file: str
    of_split: str
    start: int = 0  # in a RecordIO file, of which it takes so many `bytes`

    @property
    def split(self) -> str:
        return self.of_split

    @property
    def mark(self) -> str:
        return f"{self.file} {self.start} {self.bytes}"


def _crazyaras_layout(path: Path, shape: tuple[int, ...], policy_size: int | None) -> Layout:
    found = [layout for layout in fitting_layouts(shape, policy_size) if layout.version]
    if not found:
        raise InputError(f"{path} holds planes of {shape}, and a policy, that fit none of CrazyAra's layouts.")
    return found[0]


def _zip_part(folder: Path, path: Path, split: str) -> tuple[ForeignPart, Layout]:
    # Unlike open_part, a ZipStore reads only what is asked for.
    with (
        report_damage(path),
        ZipStore(path, mode="r") if zipfile.is_zipfile(path) else contextlib.nullcontext() as store,
    ):
        group = zarr.open_group(store, mode="r", zarr_format=2) if store else open_part(path)
        x, policies, _ = (read_array(group, name) for name in ("x", "y_policy", "y_value"))
        rows, layout = x.shape[0], _crazyaras_layout(path, x.shape[1:], policies.shape[1])
        if "y_best_move_q" in group:  # the engine makes room for more rows than it may fill
            rows = bisect.bisect_left(range(rows), True, key=lambda row: not policies[row].any())
        games = len(game_starts(group, rows))
    size = sum(file.stat().st_size for file in (path.glob("*/*") if path.is_dir() else [path]))
    counts = {"games": games, "positions": rows, "evals": 0, "results": {}, "bytes": size}
    part = ForeignPart.model_validate({"file": path.relative_to(folder).as_posix(), "of_split": split, **counts})
    return part, layout


def _parts_below(folder: Path) -> list[Path]:
    found = (
        path for depth in range(3) for end in ("zip", "zarr") for path in folder.glob(f"{'*/' * depth}[!.]*.{end}")
    )
    return sorted(found)


def _split_folders(folder: Path) -> dict[str, Path]:
    for depth in range(_DEEPEST):
        found = [path for split in CRAZYARA_SPLITS for path in folder.glob("*/" * depth + split) if _parts_below(path)]
        if len(homes := sorted({str(path.parent) for path in found})) > 1:
            raise InputError(f"{folder} holds several datasets. Name one of: {', '.join(homes)}.")
        if found:
            return {path.name: path for path in found}
    return {folder.name if folder.name in CRAZYARA_SPLITS else "train": folder}


def _zip_parts(folder: Path) -> Iterator[tuple[ForeignPart, Layout]]:
    for split, home in _split_folders(folder).items():
        paths = _parts_below(home)
        # A folder that merely holds some zip files is no dataset.
        if home != folder or any(path.is_dir() or holds_planes(path) for path in paths):
            yield from (_zip_part(folder, path, split) for path in paths)


def holds_planes(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "x/.zarray" in archive.namelist()
    except (zipfile.BadZipFile, OSError) as error:
        check_machine(path, error)
        return False


def _read_range(path: Path, start: int, size: int) -> list[recordio.PositionRecord]:
    with path.open("rb") as file:
        file.seek(start)
        try:
            return list(recordio.unpack(file.read(size)))
        except ValueError as error:
            check_machine(path, error)
            raise InputError(f"{path} is damaged, or does not fit its index: {error}.") from error


def _record_parts(path: Path) -> Iterator[tuple[ForeignPart, Layout]]:
    try:
        offsets: Array = np.unique(np.loadtxt(path.with_suffix(".idx"), np.int64, usecols=1, ndmin=1))
    except (OSError, ValueError) as error:
        check_machine(path.with_suffix(".idx"), error)
        raise InputError(f"The index {path.with_suffix('.idx')} is damaged or missing.") from error
    bounds = [*offsets.tolist(), path.stat().st_size]
    if not 0 <= bounds[0] <= bounds[-2 % len(bounds)] < bounds[-1]:
        raise InputError(f"{path} is empty, or shorter than its index says.")
    if path.with_suffix(".json").exists():
        note = read_record(path.with_suffix(".json"), RecordIOMetadata)
        layout = find_layout(note.layout, note.variant)
    else:
        numbers = len(_read_range(path, bounds[0], bounds[1] - bounds[0])[0].planes) // 2
        layout = _crazyaras_layout(path, (28, 10, 9) if numbers == 2520 else (numbers // 64, 8, 8), None)
    for first, last in itertools.pairwise([*range(0, len(offsets), _RECORDS_PER_PART), len(offsets)]):
        counts: dict[str, object] = {
            "games": 0,
            "positions": last - first,
            "evals": 0,
            "results": {},
            "bytes": bounds[last] - bounds[first],
        }
        split = path.stem if path.stem in CRAZYARA_SPLITS else "train"
        yield (
            ForeignPart.model_validate({"file": path.name, "of_split": split, "start": bounds[first], **counts}),
            layout,
        )


def read_records(folder: Path, part: ForeignPart, layout: Layout) -> Samples:
    records, labels = _read_range(folder / part.file, part.start, part.bytes), layout.policy(flat=True).labels
    fits = all(0 <= r.move < len(labels) and len(r.planes) == 2 * np.prod(layout.shape) for r in records)
    if not fits or len(records) != part.positions:
        raise InputError(f"{folder / part.file} is damaged, or does not fit its index or the layout {layout.name}.")
    values, moves, planes = zip(*records, strict=True)
    positions, ones = (
        layout.decode(np.frombuffer(b"".join(planes), "<i2").reshape(-1, *layout.shape)),
        np.ones(len(moves)),
    )
    return samples_from_labels(positions, np.array(values), ones, labels[list(moves)], ones)


def foreign_manifest(folder: Path) -> Manifest | None:
    """None if the folder holds neither kind."""
    records = [found for path in sorted(folder.glob("[!.]*.rec")) for found in _record_parts(path)]
    found = records or [(part, layout) for part, layout in _zip_parts(folder) if part.positions]
    if not found:
        return None
    (first, layout), parts = found[0], list[PartRecord](part for part, _ in found)
    for part, other in found:
        if other != layout:
            raise InputError(f"{folder} mixes layouts: {first.file} is {layout.name}, but {part.file} is {other.name}.")
    chunk = ChunkRecord(digest="", lines=0, limited=False, parts=parts, skipped={}, problems=None)
    source = SourceRecord(
        name=str(folder),
        path=None,
        stamp=None,
        recipe=ConversionSettings(),
        limit=GameLimit(),
        chunks=[chunk],
        complete=True,
    )
    return Manifest(
        variant=layout.variant, format="rec" if records else "planes", layout=layout.name, sources={"": source}
    )
