"""Finding the parts in one of CrazyAra's dataset folders. They are zarr groups, as zip files or as .zarr folders."""

import bisect
import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import zarr
from zarr.storage import ZipStore

from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.manifest import CRAZYARA_SPLITS, MANIFEST, InferredPart
from DeepCrazyhouse.data.store.part_reader import open_part, read_array
from DeepCrazyhouse.data.store.planes import crazyara_layout, game_starts, is_from_crazyaras_engine
from DeepCrazyhouse.data.store.read_errors import raise_if_system_error, report_damage

_MAX_FOLDERS_ABOVE_SPLIT = 3  # as in planes/lichess/phaseNone/train
_MAX_FOLDERS_BELOW_SPLIT = 2


def holds_planes(path: Path) -> bool:
    """Return whether a file is a zip with an array of input planes."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "x/.zarray" in archive.namelist()
    except (zipfile.BadZipFile, OSError) as error:
        raise_if_system_error(path, error)
        return False


def _part_paths(folder: Path) -> list[Path]:
    paths: list[Path] = []
    for depth in range(_MAX_FOLDERS_BELOW_SPLIT + 1):
        paths += folder.glob("*/" * depth + "[!.]*.zip")
        paths += folder.glob("*/" * depth + "[!.]*.zarr")
    return sorted(paths)


def _split_folders(folder: Path) -> dict[str, Path]:
    """Return the folder of each split that has parts. If there is none, the folder itself counts as a split."""
    for depth in range(_MAX_FOLDERS_ABOVE_SPLIT + 1):
        found = [path for split in CRAZYARA_SPLITS for path in folder.glob("*/" * depth + split) if _part_paths(path)]
        datasets = sorted({str(path.parent) for path in found})
        if len(datasets) > 1:
            raise InputError(f"{folder} holds several datasets. Name one of: {', '.join(datasets)}.")
        if depth and found and (found[0].parent / MANIFEST).is_file():
            raise InputError(f"{folder} is no dataset, but holds one. Name that: {found[0].parent}")
        if found:
            return {path.name: path for path in found}
    split = folder.name if folder.name in CRAZYARA_SPLITS else "train"
    return {split: folder}


@contextlib.contextmanager
def _open_lazily(path: Path) -> Iterator[zarr.Group]:
    """Open a part so that only the arrays that are asked for are read. `open_part` would read the whole zip."""
    if zipfile.is_zipfile(path):
        with ZipStore(path, mode="r") as store:
            yield zarr.open_group(store, mode="r", zarr_format=2)
    else:
        yield open_part(path)


def _inspect_part(folder: Path, path: Path, split: str) -> tuple[InferredPart, PlaneLayout]:
    with report_damage(path), _open_lazily(path) as group:
        planes = read_array(group, "x")
        policies = read_array(group, "y_policy")
        read_array(group, "y_value")  # A part without values is refused now, rather than during training.
        layout = crazyara_layout(path, planes.shape[1:], policy_size=policies.shape[1])
        rows = planes.shape[0]
        if is_from_crazyaras_engine(group):
            # The engine allocates more rows than it may fill, and the unfilled rows at the end are all zero.
            rows = bisect.bisect_left(range(rows), True, key=lambda row: not policies[row].any())
        games = len(game_starts(group, rows))
    files = path.glob("*/*") if path.is_dir() else [path]
    size = sum(file.stat().st_size for file in files)
    name = path.relative_to(folder).as_posix()
    return InferredPart(file=name, split_name=split, games=games, positions=rows, bytes=size), layout


def find_zip_parts(folder: Path) -> Iterator[tuple[InferredPart, PlaneLayout]]:
    """Yield each part that has positions, with its layout."""
    for split, split_folder in _split_folders(folder).items():
        paths = _part_paths(split_folder)
        # A folder that has no splits and merely holds some zip files is no dataset.
        if split_folder == folder and not any(path.is_dir() or holds_planes(path) for path in paths):
            continue
        for path in paths:
            part, layout = _inspect_part(folder, path, split)
            if part.positions:
                yield part, layout
