"""Datasets without a manifest, which are CrazyAra's folders of zips and RecordIO files.

Such a folder is read as it is, through a manifest that exists only in memory. A dataset.json would take the place of
that manifest and so hide the data, which is why no command may add games to such a folder.
"""

from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.crazyara_zips import find_zip_parts, holds_planes
from DeepCrazyhouse.data.store.manifest import SPLITS, ConversionSettings, Format, GameLimit, Manifest, SourceRecord
from DeepCrazyhouse.data.store.recordio_parts import find_record_parts


def infer_manifest(folder: Path) -> Manifest | None:
    """Return a manifest of the folder's RecordIO files, or else of its zips. Return None if it has neither."""
    format: Format = "rec"
    found = list(find_record_parts(folder))
    if not found:
        format = "planes"
        found = list(find_zip_parts(folder))
    if not found:
        return None
    first_part, layout = found[0]
    for part, part_layout in found:
        if part_layout != layout:
            raise InputError(
                f"{folder} mixes layouts: {first_part.file} is {layout.name}, but {part.file} is {part_layout.name}."
            )
    recipe = ConversionSettings()
    empty = SourceRecord(name=str(folder), path=None, stamp=None, recipe=recipe, limit=GameLimit(), complete=True)
    source = empty.with_parts(part for part, _ in found)
    return Manifest(variant=layout.variant, format=format, layout=layout.name, sources={"": source})


def files_a_manifest_would_hide(folder: Path) -> set[Path]:
    """Return the files of positions in a folder that has no manifest."""
    try:
        manifest = infer_manifest(folder)
    except InputError:
        # The files do not open as a dataset, and other zips may share a dataset's folder. But zips of planes in the
        # place where CrazyAra keeps them are data, even if a damaged or stray file lies beside them.
        zips = [path for split in SPLITS for path in folder.glob(f"{split}/*/*.zip")]
        return {path for path in zips if path.is_file() and holds_planes(path)}
    if manifest is None:
        return set()
    return {folder / part.file for part in manifest.parts}
