"""Counting duplicates, which repeat the moves of a stored game, and leaks, which are held-out games in `train`."""

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_keys import KeyIndex, KeySet, keys_of_readable
from DeepCrazyhouse.data.store.manifest import SPLITS, Manifest, Overlap, PartRecord, fingerprint_of, parts_of_games
from DeepCrazyhouse.progress import log

# For counting, the lowest two bits of a game's key are replaced by the index of its split in SPLITS. One sort then
# brings the copies of a game together, with those in `train` first.
_SPLIT_MASK = 0b11
_TRAIN = SPLITS.index("train")

# If the manifest has no count of leaks, only a sample of the training games and of the held-out games is compared.
_MAX_GAMES_COMPARED = 1_000_000
_MAX_PARTS_COMPARED = 1000


@kernel
def _count_duplicates(sorted_keys: Array, train_copies_by_split: Array) -> int:
    """Return the number of duplicates, and count by split those duplicates whose first copy is in `train`."""
    duplicates = 0
    first_copy = 0
    for i in range(1, len(sorted_keys)):
        if sorted_keys[i] | _SPLIT_MASK != sorted_keys[first_copy] | _SPLIT_MASK:
            first_copy = i
            continue
        duplicates += 1
        if sorted_keys[first_copy] & _SPLIT_MASK == _TRAIN:
            train_copies_by_split[sorted_keys[i] & _SPLIT_MASK] += 1
    return duplicates


def count_overlap(index: KeyIndex, parts: list[PartRecord]) -> Overlap:
    """Count the duplicates and leaks among all games of these parts, in 8 bytes of memory a game."""
    compared_parts = parts_of_games(parts)
    buffer = np.empty(sum(part.games for part in compared_parts), np.int64)
    filled = 0
    for part, keys in keys_of_readable(index.keys_of, compared_parts):
        buffer[filled : filled + len(keys)] = (keys & ~_SPLIT_MASK) | SPLITS.index(part.split)
        filled += len(keys)
    all_keys = buffer[:filled]
    all_keys.sort()
    train_copies_by_split = np.zeros(len(SPLITS), np.int64)
    duplicates = _count_duplicates(all_keys, train_copies_by_split)
    leaked = {split: int(train_copies_by_split[SPLITS.index(split)]) for split in ("val", "test")}
    return Overlap(parts=fingerprint_of(parts), duplicates=duplicates, leaked=leaked)


def stored_overlap(manifest: Manifest) -> Overlap | None:
    """Return the counts that `convert` left in the manifest, unless the games have changed since."""
    if manifest.overlap and manifest.overlap.parts == fingerprint_of(manifest.parts):
        return manifest.overlap
    return None


def _parts_to_compare(parts: list[PartRecord]) -> list[PartRecord]:
    """Return a random choice of parts, up to the limits on games and parts. The choice is the same every time."""
    chosen = []
    games = 0
    for i in np.random.default_rng(0).permutation(len(parts))[:_MAX_PARTS_COMPARED]:
        if games >= _MAX_GAMES_COMPARED:
            break
        chosen.append(parts[i])
        games += parts[i].games
    return chosen


def _look_for_leak(trained: Dataset, held_out: Dataset, split: str) -> None:
    """Warn of the games in a split of `held_out` that are also training games of `trained`. This writes no file."""
    if trained.folder.samefile(held_out.folder) and (overlap := stored_overlap(held_out.manifest)):
        warn_of_leak(held_out, split, overlap.leaked.get(split, 0))
        return
    all_train_parts = parts_of_games(trained.parts("train"))
    train_parts = _parts_to_compare(all_train_parts)
    train_index = KeyIndex(trained.folder, trained.variant)
    train_keys = KeySet()
    for part in train_parts:
        train_keys.add(train_index.keys_of(part))

    all_held_out_parts = parts_of_games(held_out.parts(split))
    held_out_parts = _parts_to_compare(all_held_out_parts)
    held_out_index = KeyIndex(held_out.folder, held_out.variant)
    leaked = 0
    for part in held_out_parts:
        leaked += int(np.count_nonzero(train_keys.contains(held_out_index.keys_of(part))))
    is_exact = len(train_parts) == len(all_train_parts) and len(held_out_parts) == len(all_held_out_parts)
    warn_of_leak(held_out, split, leaked, is_exact=is_exact)


def warn_of_leak(held_out: Dataset, split: str, games: int, *, is_exact: bool = True) -> None:
    """Warn if any `games` of a split are training games. The count is not exact if only a sample was compared."""
    if not games:
        return
    games_in_split = sum(part.games for part in held_out.parts(split))
    log.warning(
        "%s has a leak: %s of its %s %s games are also training games, so the metrics on them look too good. "
        "Converting its files again, into one dataset, skips them.",
        held_out.folder,
        f"{games:,}" if is_exact else f"at least {games:,}",
        f"{games_in_split:,}",
        split,
    )


def warn_of_flaws(trained: Dataset, held_out: object, *splits: str) -> None:
    """Warn if either dataset is half-converted, or if these splits of `held_out` have training games of `trained`.

    Validation data may also be arrays, or missing. If `held_out` is not a Dataset, only `trained` is checked.
    """
    trained.warn_if_half_converted()
    if not isinstance(held_out, Dataset):
        return
    if not trained.folder.samefile(held_out.folder):
        held_out.warn_if_half_converted()
    if trained.positions_only or held_out.positions_only:
        return
    for split in splits:
        if split == "train" or not held_out.parts(split):
            continue
        try:
            _look_for_leak(trained, held_out, split)
        except InputError as error:
            # A damaged part does not stop the caller here, because the caller may never need that part.
            log.warning("%s Whether the %s games leak is not known.", error, split)
