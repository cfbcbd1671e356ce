"""Keeping repeated games out of a dataset: a second copy of a game, and moves that lie in another split."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.store.game_keys import GameKeys, KeyIndex, KeySet, keys_of_readable
from DeepCrazyhouse.data.store.manifest import SPLITS, ChunkRecord, PartRecord, parts_of_games


class KnownSplits:
    """The splits in which some games' moves lie. A split is given by its index in SPLITS."""

    def __init__(self) -> None:
        self._keys_by_split = [KeySet() for _ in SPLITS]

    def add(self, split: str, keys: Array) -> None:
        self._keys_by_split[SPLITS.index(split)].add(keys)

    def would_leak(self, keys: Array, split_ids: Array) -> Array:
        """Return for each game whether its moves lie in another split than the one that it is meant for."""
        would_leak = np.zeros(len(keys), bool)
        for split_id, known_keys in enumerate(self._keys_by_split):
            rows = np.flatnonzero(split_ids != split_id)
            would_leak[rows] |= known_keys.contains(keys[rows])
        return would_leak

    def assign(self, keys: Array, split_ids: Array) -> Array:
        """Return for each game the first split in which its moves lie, or else the one that it is meant for."""
        is_in_split = [known_keys.contains(keys) for known_keys in self._keys_by_split]
        return np.select(is_in_split, range(len(SPLITS)), split_ids)


class Repeats(NamedTuple):
    """Which games of a chunk are skipped, and the two entries of the key index that let `still_holds` check that."""

    is_duplicate: Array
    is_leak: Array
    duplicate_keys: Array  # for each game, the key by which it was judged to be a duplicate or not
    leak_keys: Array  # two rows: each game's key, and the split that it was meant for


class RepeatFinder:
    """Judges the games of one conversion, in the input's order.

    A duplicate has the moves, players and date of an earlier game, or with `unique` only its moves. A leak is any other
    game whose moves lie in another split. The games of one conversion cannot leak among themselves, since their moves
    decide their split.

    Scored positions are judged only with `unique`. The same position rightly comes again with another game's result,
    and the keys of a billion would not fit into memory.
    """

    def __init__(self, *, unique: bool) -> None:
        self._unique = unique
        self._seen = KeySet()
        self._splits = KnownSplits()

    def add_stored(self, index: KeyIndex, parts: list[PartRecord]) -> None:
        """Count the games of these parts as earlier games."""
        for part, keys in keys_of_readable(index.all_keys_of, self._judged(parts)):
            self._seen.add(self._duplicate_keys(keys))
            if not self._unique:
                self._splits.add(part.split, keys.moves)

    def find(self, keys: GameKeys, split_ids: Array, *, are_chains: bool = False) -> Repeats:
        """Judge the next games. Those that are kept count as earlier games from then on."""
        duplicate_keys = self._duplicate_keys(keys)
        leak_keys = np.stack([keys.moves, split_ids])
        if are_chains and not self._unique:
            none = np.zeros(len(split_ids), bool)
            return Repeats(is_duplicate=none, is_leak=none, duplicate_keys=duplicate_keys, leak_keys=leak_keys)
        would_leak = self._splits.would_leak(keys.moves, split_ids)
        is_duplicate = np.zeros(len(split_ids), bool)
        is_duplicate[would_leak] = self._seen.contains(duplicate_keys[would_leak])
        is_duplicate[~would_leak] = self._seen.add_and_find_duplicates(duplicate_keys[~would_leak])
        return Repeats(
            is_duplicate=is_duplicate,
            is_leak=would_leak & ~is_duplicate,
            duplicate_keys=duplicate_keys,
            leak_keys=leak_keys,
        )

    def still_holds(self, index: KeyIndex, chunks: Iterable[ChunkRecord]) -> bool:
        """Return whether converting stored chunks again, as the next chunks, would keep and skip the very same games.

        If so, their games count as earlier games from then on.
        """
        kept = KeySet()
        for chunk in chunks:
            if not all(self._is_still_kept(index, part, kept) for part in self._judged(chunk.parts)):
                return False
            if not self._are_still_skipped(index, chunk, kept):
                return False
        self._seen.take_all_from(kept)
        return True

    def _judged(self, parts: list[PartRecord]) -> list[PartRecord]:
        return parts if self._unique else parts_of_games(parts)

    def _duplicate_keys(self, keys: GameKeys) -> Array:
        return keys.moves if self._unique else keys.copies

    def _is_still_kept(self, index: KeyIndex, part: PartRecord, kept: KeySet) -> bool:
        """Return whether no game of a part has become a duplicate or a leak, and add the games to `kept`."""
        keys = index.all_keys_of(part)
        duplicate_keys = self._duplicate_keys(keys)
        is_duplicate = self._seen.contains(duplicate_keys) | kept.add_and_find_duplicates(duplicate_keys)
        would_leak = self._splits.would_leak(keys.moves, np.full(len(keys.moves), SPLITS.index(part.split)))
        return not (is_duplicate | would_leak).any()

    def _are_still_skipped(self, index: KeyIndex, chunk: ChunkRecord, kept: KeySet) -> bool:
        if chunk.repeats:
            keys = index.get(chunk.repeats)
            if keys is None or not (self._seen.contains(keys) | kept.contains(keys)).all():
                return False
        if chunk.leaks:
            keys = index.get(chunk.leaks)
            if keys is None or not self._splits.would_leak(*keys.reshape(2, -1)).all():
                return False
        return True
