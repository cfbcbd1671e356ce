"""Keeping the earlier games of a file that has changed, because the dataset may hold their last copy."""

import shlex
from pathlib import Path

from crazyengine.jit import Array
from DeepCrazyhouse.data.store.game_keys import KeySet, content_keys
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest, PartRecord, SourceRecord, fingerprint_of
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import is_intact
from DeepCrazyhouse.ownership import claim_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file, write_record

REPLACED_FOLDER = "replaced"


def _parts_of_changed_chunks(version: SourceRecord, *, compared_with: SourceRecord) -> list[PartRecord]:
    """Return the parts of those chunks whose text the other version does not have."""
    other_digests = set(compared_with.digests)
    return [part for chunk in version.chunks if chunk.digest not in other_digests for part in chunk.parts]


def _count_lost_games(folder: Path, variant: str, *, old: SourceRecord, new: SourceRecord) -> dict[str, int]:
    """Return how many games are gone from the file, by the file of each intact part of the old version."""

    def keys_of(part: PartRecord) -> Array:
        return content_keys(read_games(folder / part.file, variant, with_tags=True))

    old_parts = _parts_of_changed_chunks(old, compared_with=new)
    if not old_parts or old.is_of_same_file(new):
        return {}
    new_keys = KeySet()
    for part in _parts_of_changed_chunks(new, compared_with=old):
        new_keys.add(keys_of(part))
    intact_parts = [part for part in old_parts if is_intact(folder / part.file)]
    return {part.file: int((~new_keys.contains(keys_of(part))).sum()) for part in intact_parts}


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
    """Copy the parts whose games a source has lost into a dataset of their own, and say how to recover them."""
    lost = _count_lost_games(folder, manifest.variant, old=old, new=new)
    parts = [part for part in old.parts if lost.get(part.file)]
    if not parts:
        return
    # The copy is named after its parts, so doing this twice makes only one.
    copy_folder = folder / REPLACED_FOLDER / fingerprint_of(parts)
    claim_record(copy_folder / MANIFEST, Manifest)
    for part in parts:
        write_file(copy_folder / part.file, (folder / part.file).read_bytes())
    source = old.with_parts(parts)
    copy = Manifest(variant=manifest.variant, format=manifest.format, layout=manifest.layout, sources={"1": source})
    write_record(copy_folder / MANIFEST, copy)
    log.warning(
        "%s of the games that %s had are no longer in it. They are kept in the dataset %s, which you may delete. "
        "To recover them:\n  %s",
        f"{sum(lost.values()):,}",
        new.name,
        copy_folder,
        _recovery_command(folder, old, copy_folder=copy_folder, unique=new.unique),
    )
