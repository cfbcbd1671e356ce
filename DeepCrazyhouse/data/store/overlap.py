"""Counting the games that a dataset holds twice, and the held-out games that are also trained on."""

from collections.abc import Iterator

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_keys import KeySet
from DeepCrazyhouse.data.store.key_index import KeyIndex
from DeepCrazyhouse.data.store.manifest import SPLITS, Manifest, Overlap, PartRecord, fingerprint_of
from DeepCrazyhouse.progress import log

_SPLIT_BITS = 3  # a mask: these bits of a key give way to its split's place in SPLITS
_GAMES_COMPARED = 1_000_000  # of each side, by a reader that finds no count in the manifest
_PARTS_COMPARED = 1000


@kernel
def _count(marked: Array, leaked: Array) -> int:
    """The number of duplicates among sorted keys. Of equal games, those in `train` come first."""
    duplicates = 0
    first = 0
    for i in range(1, len(marked)):
        if marked[i] | _SPLIT_BITS != marked[first] | _SPLIT_BITS:
            first = i
            continue
        duplicates += 1
        if marked[first] & _SPLIT_BITS == 0:
            leaked[marked[i] & _SPLIT_BITS] += 1
    return duplicates


def readable_keys(index: KeyIndex, parts: list[PartRecord]) -> Iterator[tuple[PartRecord, Array]]:
    """A damaged part is named and passed over, so that it does not keep other games from being added."""
    for part in parts:
        try:
            keys = index.of_part(part)
        except InputError as error:
            log.warning("%s Its games are not compared with the others.", error)
        else:
            yield part, keys[: part.games]


def count_overlap(index: KeyIndex, parts: list[PartRecord]) -> Overlap:
    marked = np.empty(sum(part.games for part in parts), np.int64)
    filled = 0
    for part, keys in readable_keys(index, parts):
        marked[filled : filled + len(keys)] = keys & ~_SPLIT_BITS | SPLITS.index(part.split)
        filled += len(keys)
    marked[:filled].sort()
    leaked = np.zeros(len(SPLITS), np.int64)
    duplicates = _count(marked[:filled], leaked)
    held_out = {split: int(leaked[SPLITS.index(split)]) for split in ("val", "test")}
    return Overlap(parts=fingerprint_of(parts), duplicates=duplicates, leaked=held_out)


def stored_overlap(manifest: Manifest) -> Overlap | None:
    """The counts that `convert` left, unless the games have changed since."""
    overlap = manifest.overlap
    return overlap if overlap and overlap.parts == fingerprint_of(manifest.parts) else None


def _some_parts(dataset: Dataset, split: str) -> list[PartRecord]:
    """All of a split's, or as many as are quickly read, from all over it."""
    parts = dataset.parts(split)
    chosen = []
    games = 0
    for i in np.random.default_rng(0).permutation(len(parts))[:_PARTS_COMPARED]:
        if games < _GAMES_COMPARED:
            chosen.append(parts[i])
            games += parts[i].games
    return chosen


def _count_leak(trained: Dataset, held_out: Dataset, split: str) -> tuple[int, bool]:
    """How many of a split's games are trained on, and whether all games were compared. It writes nothing."""
    if trained.folder.samefile(held_out.folder) and (overlap := stored_overlap(held_out.manifest)):
        return overlap.leaked.get(split, 0), True
    train_parts = _some_parts(trained, "train")
    held_parts = _some_parts(held_out, split)
    train_keys = KeySet()
    for part in train_parts:
        train_keys.add(KeyIndex(trained.folder, trained.variant).of_part(part))
    index = KeyIndex(held_out.folder, held_out.variant)
    leaked = sum(np.count_nonzero(train_keys.holds(index.of_part(part))) for part in held_parts)
    return int(leaked), len(train_parts) + len(held_parts) == len(trained.parts("train")) + len(held_out.parts(split))


def warn_of_leak(held_out: Dataset, split: str, leaked: int, is_exact: bool = True) -> None:
    if leaked:
        log.warning(
            "%s has a leak: %s%s of its %s %s games are also training games, so figures on them flatter. "
            "Converting again with --unique keeps each game once.",
            held_out.folder,
            "" if is_exact else "at least ",
            f"{leaked:,}",
            f"{sum(part.games for part in held_out.parts(split)):,}",
            split,
        )


def warn_of_flaws(trained: Dataset, held_out: object, *splits: str) -> None:
    """What a reader should know: that a dataset is half-converted, or that these splits of `held_out` leak."""
    trained.warn_if_half_converted()
    if not isinstance(held_out, Dataset):
        return
    if not trained.folder.samefile(held_out.folder):
        held_out.warn_if_half_converted()
    if trained.positions_only or held_out.positions_only:  # those hold no whole games
        return
    for split in splits:
        if split != "train" and held_out.parts(split):
            try:
                warn_of_leak(held_out, split, *_count_leak(trained, held_out, split))
            except InputError as error:  # the reader may never need that part
                log.warning("%s Whether the %s games leak is not known.", error, split)
