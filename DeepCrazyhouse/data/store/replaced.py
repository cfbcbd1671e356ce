"""Keeping the earlier games of a file that has changed, because the dataset may hold their last copy."""

import os
import shlex
from pathlib import Path

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.store.game_keys import KeySet, content_keys
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest, PartRecord, SourceRecord
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import content_name, is_intact
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file, write_record

REPLACED_FOLDER = "replaced"
_COPY_NAME_DIGITS = 10


def _parts_of_changed_chunks(version: SourceRecord, *, compared_with: SourceRecord) -> list[PartRecord]:
    """Return the parts of those chunks whose text the other version does not have."""
    other_digests = set(compared_with.digests)
    return [part for chunk in version.chunks if chunk.digest not in other_digests for part in chunk.parts]


def _count_lost_games(folder: Path, variant: str, *, old: SourceRecord, new: SourceRecord) -> int:
    """Return how many games of the old version are gone from the file."""
    if old.stamp and old.stamp == new.stamp:
        return 0  # The file is the same, and only the settings have changed.

    def keys_of(part: PartRecord) -> Array:
        return content_keys(read_games(folder / part.file, variant, with_tags=True))

    old_parts = [part for part in _parts_of_changed_chunks(old, compared_with=new) if is_intact(folder / part.file)]
    if not old_parts:
        return 0
    new_keys = KeySet()
    for part in _parts_of_changed_chunks(new, compared_with=old):
        new_keys.add(keys_of(part))
    return sum(int(np.count_nonzero(~new_keys.contains(keys_of(part)))) for part in old_parts)


def _write_copy(folder: Path, manifest: Manifest, old: SourceRecord) -> Path:
    """Write a dataset of the old version's intact parts, and return its folder.

    The folder is named after those parts, so doing this twice makes only one copy.
    """
    chunks = []
    for chunk in old.chunks:
        intact_parts = [part for part in chunk.parts if is_intact(folder / part.file)]
        chunks.append(chunk.model_copy(update={"problems": None, "parts": intact_parts}))
    source = old.model_copy(update={"chunks": chunks})
    part_names = " ".join(part.file for part in source.parts)
    copy_name = content_name(part_names.encode())[:_COPY_NAME_DIGITS]
    copy_folder = folder / REPLACED_FOLDER / copy_name
    claim([copy_folder / MANIFEST], lambda path: is_record(path, Manifest))
    for part in source.parts:
        original = folder / part.file
        copy = copy_folder / part.file
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(original, copy)
        except OSError:  # The copy exists already, or the file system has no hard links.
            write_file(copy, original.read_bytes())
    copy_manifest = Manifest(
        variant=manifest.variant, format=manifest.format, layout=manifest.layout, sources={"1": source}
    )
    write_record(copy_folder / MANIFEST, copy_manifest)
    return copy_folder


def _recovery_command(folder: Path, old: SourceRecord, *, copy_folder: Path, unique: bool) -> str:
    """Return the shell command that adds a copy's games to the dataset again, in the splits that they had."""
    dump = ["deepcrazyhouse", "dump", str(copy_folder.absolute())]
    convert = ["deepcrazyhouse", "convert", "-", "-o", str(folder.absolute())]
    if old.recipe.split == "auto":
        convert += ["--val-share", str(old.recipe.val_share)]
    else:
        convert += ["--split", old.recipe.split]
    if old.recipe.filters.keep_unfinished:
        convert.append("--keep-unfinished")
    if unique:
        convert.append("--unique")
    return f"{shlex.join(dump)} | {shlex.join(convert)}"


def keep_replaced(folder: Path, manifest: Manifest, *, old: SourceRecord, new: SourceRecord) -> None:
    """If games of a source's old version are no longer in its file, keep that version and say how to recover it."""
    lost = _count_lost_games(folder, manifest.variant, old=old, new=new)
    if not lost:
        return
    copy_folder = _write_copy(folder, manifest, old)
    log.warning(
        "%s of the games that %s had are no longer in it. Its earlier games are kept as the dataset %s, "
        "which you may delete. To recover them:\n  %s",
        f"{lost:,}",
        new.name,
        copy_folder,
        _recovery_command(folder, old, copy_folder=copy_folder, unique=new.unique),
    )
