"""The keys of games, a set of keys in memory, and an index of them on disk.

A game's key is a 64-bit hash by which the game is recognised, whatever its tags, its file or its split. Its copy
key also takes in its players and date.
"""

import contextlib
import hashlib
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from crazyengine.rules.bitboards import mix_bits
from crazyengine.rules.play import position_key
from DeepCrazyhouse.data.games import NO_EVAL, Games, PositionSetups, Setup
from DeepCrazyhouse.data.pgn.identity import hash_players_and_date
from DeepCrazyhouse.data.store.manifest import PartRecord
from DeepCrazyhouse.data.store.part_reader import read_games, read_moves
from DeepCrazyhouse.data.store.parts import is_content_name
from DeepCrazyhouse.progress import log

KEYS_FOLDER = ".keys"
_STORED_KEY_DTYPE = np.dtype("<i8")
_CHECKSUM_BYTES = 4

KeysT = TypeVar("KeysT")


@kernel
def _mix_rows_into_hashes(values: Array, lengths: Array, hashes: Array) -> None:
    """Mix each row of 16-bit values into its hash. The rows lie end to end in `values`."""
    start = 0
    for i in range(len(lengths)):
        row = values[start : start + lengths[i]]
        mixed = mix_bits(hashes[i] + len(row))
        # Mixing is what takes the time, so four values are mixed at once.
        tail_start = len(row) - len(row) % 4
        for j in range(0, tail_start, 4):
            mixed = mix_bits(mixed + row[j] + (row[j + 1] << 16) + (row[j + 2] << 32) + (row[j + 3] << 48))
        for j in range(tail_start, len(row)):
            mixed = mix_bits(mixed + row[j])
        hashes[i] = mixed
        start += len(row)


@kernel
def _write_position_keys(positions: Array, keys: Array) -> None:
    for row in range(len(positions)):
        keys[row] = position_key(positions[row])


def _setup_key(setup: Setup) -> int:
    # The FEN's two move counters are left out, because programs disagree on them.
    position = setup.fen.rsplit(" ", 2)[0]
    digest = hashlib.sha256(f"{setup.variant} {position}".encode()).digest()
    return int.from_bytes(digest[:8], "little", signed=True)


def game_keys(games: Games) -> Array:
    """Return keys that are equal for games with the same variant, starting position and moves."""
    if isinstance(games.setups, PositionSetups):
        setup_keys = np.empty(len(games.setups), np.int64)
        _write_position_keys(games.setups.positions, setup_keys)
    else:
        setup_keys = np.array([_setup_key(setup) for setup in games.setups], np.int64)
    keys: Array = setup_keys[games.setup_ids]
    _mix_rows_into_hashes(games.moves, games.lengths.astype(np.int64), keys)
    return keys


class GameKeys(NamedTuple):
    """Both keys of each of some games."""

    moves: Array  # from `game_keys`
    copies: Array  # equal only for games that also have the same players and date

    @classmethod
    def of(cls, games: Games) -> "GameKeys":
        moves = game_keys(games)
        return cls(moves=moves, copies=moves + hash_players_and_date(games))

    def index_entry(self, rows: Array | slice = slice(None)) -> Array:
        """Return what the index stores for a part of these games."""
        return np.concatenate([self.moves[rows], self.copies[rows]])


def content_keys(games: Games) -> Array:
    """Return keys that are equal for games that also have the same result, tags and evaluations."""
    keys: Array = game_keys(games) + games.results
    evals = games.evals if len(games.evals) else np.full(len(games.moves), NO_EVAL, np.int16)
    _mix_rows_into_hashes(evals, games.lengths.astype(np.int64), keys)
    _mix_rows_into_hashes(games.tags.astype(np.int16), games.tag_lengths.astype(np.int64), keys)
    return keys


class KeySet:
    """A set of keys that takes 8 bytes a key, and 16 while it merges.

    The keys lie in sorted runs. Each run is over twice as long as the next, so there are few runs to search.
    """

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, keys: Array) -> None:
        if not len(keys):
            return
        to_merge = [keys]
        merged_length = len(keys)
        while self._runs and len(self._runs[-1]) <= 2 * merged_length:
            shortest = self._runs.pop()
            to_merge.append(shortest)
            merged_length += len(shortest)
        run = np.concatenate(to_merge)
        run.sort()
        self._runs.append(run)

    def take_all_from(self, other: "KeySet") -> None:
        """Move another set's keys into this set, which leaves the other set empty."""
        while other._runs:
            self.add(other._runs.pop())

    def contains(self, keys: Array) -> Array:
        """Return for each key whether it is in the set."""
        is_found = np.zeros(len(keys), bool)
        if not self._runs:
            return is_found
        order = np.argsort(keys)  # Sorted keys are found several times as fast.
        sorted_keys = keys[order]
        for run in self._runs:
            candidates = run.take(np.searchsorted(run, sorted_keys), mode="clip")
            is_found[order] |= candidates == sorted_keys
        return is_found

    def add_and_find_duplicates(self, keys: Array) -> Array:
        """Add keys, and return for each whether the set had it already or it also stands earlier in `keys`."""
        _, first_occurrences = np.unique(keys, return_index=True)
        is_duplicate = np.ones(len(keys), bool)
        is_duplicate[first_occurrences] = False
        is_duplicate |= self.contains(keys)
        self.add(keys[~is_duplicate])
        return is_duplicate


def keys_of_readable(
    keys_of: Callable[[PartRecord], KeysT], parts: list[PartRecord]
) -> Iterator[tuple[PartRecord, KeysT]]:
    """Yield each part with its keys. A damaged part gives only a warning, so that games can still be added."""
    for part in parts:
        try:
            keys = keys_of(part)
        except InputError as error:
            log.warning("%s Its games are not compared with the others.", error)
        else:
            yield part, keys


def _checksum(name: str, content: bytes) -> bytes:
    crc_of_name = zlib.crc32(name.encode())
    return zlib.crc32(content, crc_of_name).to_bytes(_CHECKSUM_BYTES, "little")


class KeyIndex:
    """The keys of each part's games, kept in a dataset's folder so that finding duplicates need not read the parts.

    An entry is a file of keys, copy keys and a checksum, named like its part. The index is only a cache: a missing or
    half-written entry is computed again, so no entry is flushed to the disk. Only `get` and `keys_of` may be called
    without the dataset's lock.
    """

    def __init__(self, dataset_folder: Path, variant: str) -> None:
        self._dataset_folder = dataset_folder
        self._keys_folder = dataset_folder / KEYS_FOLDER
        self._variant = variant

    def get(self, name: str) -> Array | None:
        """Return an entry's keys, or None if the entry is missing or damaged."""
        try:
            stored = (self._keys_folder / name).read_bytes()
        except OSError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        if stored[-_CHECKSUM_BYTES:] != _checksum(name, content):
            return None
        return np.frombuffer(content, _STORED_KEY_DTYPE)

    def put(self, name: str, keys: Array) -> None:
        """Store an entry. A failure to write is ignored."""
        content = keys.astype(_STORED_KEY_DTYPE, copy=False).tobytes()
        with contextlib.suppress(OSError):
            self._keys_folder.mkdir(exist_ok=True)
            (self._keys_folder / name).write_bytes(content + _checksum(name, content))

    def keys_of(self, part: PartRecord) -> Array:
        """Return the keys of a part's games. Raises InputError if there is no entry and the part cannot be read."""
        keys = self.get(part.stem)
        if keys is None:
            keys = game_keys(read_moves(self._dataset_folder / part.file, self._variant))
        # Callers allocate by the manifest's count, which a damaged manifest may give as too low.
        return keys[: part.games]

    def all_keys_of(self, part: PartRecord) -> GameKeys:
        """Return both keys of a part's games. A missing entry is made from the part with its tags, and stored."""
        entry = self.get(part.stem)
        if entry is not None and len(entry) == 2 * part.games:
            return GameKeys(moves=entry[: part.games], copies=entry[part.games :])
        keys = GameKeys.of(read_games(self._dataset_folder / part.file, self._variant, with_tags=True))
        self.put(part.stem, keys.index_entry())
        return keys

    def keep_only(self, names: Collection[str]) -> None:
        """Delete all other entries. A file without a valid checksum may be the user's, so it stays."""
        for path in self._keys_folder.glob("*"):
            if path.name not in names and is_content_name(path.name) and self.get(path.name) is not None:
                path.unlink()
