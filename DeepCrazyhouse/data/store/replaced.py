"""Keeping the games of a file that has changed, since the dataset may hold their last copy."""

import os
import shlex
from pathlib import Path

import numpy as np

from DeepCrazyhouse.data.store.game_keys import KeySet, content_keys
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest, PartRecord, SourceRecord
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import content_name, is_intact
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file, write_record

REPLACED_FOLDER = "replaced"


def _count_lost(folder: Path, variant: str, old: SourceRecord, new: SourceRecord) -> int:
    """How many games of the old version are gone from the file. A chunk of the same text needs no look."""
    if old.stamp and old.stamp == new.stamp:
        return 0

    def changed_parts(own: SourceRecord, other: SourceRecord) -> list[PartRecord]:
        shared = {chunk.digest for chunk in other.chunks}
        return [part for chunk in own.chunks if chunk.digest not in shared for part in chunk.parts]

    doubtful = [part for part in changed_parts(old, new) if is_intact(folder / part.file)]
    if not doubtful:
        return 0
    present = KeySet()
    for part in changed_parts(new, old):
        present.add(content_keys(read_games(folder / part.file, variant, with_tags=True)))
    keys = (content_keys(read_games(folder / part.file, variant, with_tags=True)) for part in doubtful)
    return int(sum(np.count_nonzero(~present.holds(own)) for own in keys))


def _write_copy(folder: Path, manifest: Manifest, old: SourceRecord) -> Path:
    """A dataset of that one source. Its name follows from its parts, so doing this twice makes one copy."""
    chunks = [
        chunk.model_copy(update={"problems": None, "parts": [p for p in chunk.parts if is_intact(folder / p.file)]})
        for chunk in old.chunks
    ]
    source = old.model_copy(update={"chunks": chunks})
    home = folder / REPLACED_FOLDER / content_name(" ".join(part.file for part in source.parts).encode())[:10]
    claim([home / MANIFEST], lambda path: is_record(path, Manifest))
    for part in source.parts:
        copy = home / part.file
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(folder / part.file, copy)
        except OSError:  # it is there already, or the file system has no links
            write_file(copy, (folder / part.file).read_bytes())
    kept = Manifest(variant=manifest.variant, format=manifest.format, layout=manifest.layout, sources={"1": source})
    write_record(home / MANIFEST, kept)
    return home


def _way_back(folder: Path, home: Path, old: SourceRecord, unique: bool) -> str:
    """The shell command that adds a copy's games to the dataset again, in the splits that they had."""
    convert = ["deepcrazyhouse", "convert", "-", "-o", str(folder.absolute())]
    if old.recipe.split == "auto":
        convert += ["--val-share", str(old.recipe.val_share)]
    else:
        convert += ["--split", old.recipe.split]
    if old.recipe.filters.keep_unfinished:
        convert.append("--keep-unfinished")
    if unique:
        convert.append("--unique")
    return f"{shlex.join(['deepcrazyhouse', 'dump', str(home.absolute())])} | {shlex.join(convert)}"


def keep_replaced(folder: Path, manifest: Manifest, old: SourceRecord, new: SourceRecord) -> None:
    """If games of a source's old version are no longer in its file, keep that version and say how to get it back."""
    lost = _count_lost(folder, manifest.variant, old, new)
    if not lost:
        return
    home = _write_copy(folder, manifest, old)
    log.warning(
        "%s of the games that %s had are no longer in it. Its earlier games are kept as the dataset %s, "
        "which you may delete. To recover them:\n  %s",
        f"{lost:,}",
        new.name,
        home,
        _way_back(folder, home, old, unique=new.unique or lost < old.games),
    )
