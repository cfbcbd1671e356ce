"""Keys of games: 64-bit hashes, by which a game is known again whatever its tags, file or split."""

import hashlib

import numpy as np

from crazyengine.jit import Array, kernel
from crazyengine.rules.bitboards import mix_bits
from DeepCrazyhouse.data.games import NO_EVAL, Games, Setup


@kernel
def _hash_rows(values: Array, lengths: Array, hashes: Array) -> None:
    """Mix each row into its hash. Four 16-bit values are mixed at once, since mixing is what takes the time."""
    start = 0
    for row in range(len(lengths)):
        own = values[start : start + lengths[row]]
        mixed = mix_bits(hashes[row] + len(own))
        whole = len(own) - len(own) % 4
        for i in range(0, whole, 4):
            mixed = mix_bits(mixed + own[i] + (own[i + 1] << 16) + (own[i + 2] << 32) + (own[i + 3] << 48))
        for i in range(whole, len(own)):
            mixed = mix_bits(mixed + own[i])
        hashes[row] = mixed
        start += len(own)


def _start_key(setup: Setup) -> int:
    """The move counters are left out, since programs disagree on them."""
    position = setup.fen.rsplit(" ", 2)[0]
    digest = hashlib.sha256(f"{setup.variant} {position}".encode()).digest()
    return int.from_bytes(digest[:8], "little", signed=True)


def game_keys(games: Games) -> Array:
    """Equal for games with the same variant, starting position and moves."""
    keys: Array = np.array([_start_key(setup) for setup in games.setups], np.int64)[games.setup_ids]
    _hash_rows(games.moves, games.lengths.astype(np.int64), keys)
    return keys


def content_keys(games: Games) -> Array:
    """Equal only for games that also have the same result, tags and evaluations."""
    keys: Array = game_keys(games) + games.results
    evals = games.evals if len(games.evals) else np.full(len(games.moves), NO_EVAL, np.int16)
    _hash_rows(evals, games.lengths.astype(np.int64), keys)
    _hash_rows(games.tags.astype(np.int16), games.tag_lengths.astype(np.int64), keys)
    return keys


class KeySet:
    """A set in 8 bytes a key, and 16 while it merges: sorted runs, each over twice as long as the next."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, keys: Array) -> None:
        if not len(keys):
            return
        joining = [keys]
        while self._runs and len(self._runs[-1]) <= 2 * sum(map(len, joining)):
            joining.append(self._runs.pop())
        run = np.concatenate(joining)
        run.sort()
        self._runs.append(run)

    def absorb(self, other: "KeySet") -> None:
        """Take over another set's keys, which leaves it empty."""
        while other._runs:
            self.add(other._runs.pop())

    def holds(self, keys: Array) -> Array:
        """For each key, whether it is in the set."""
        order = np.argsort(keys)  # sorted keys are found several times as fast
        wanted = keys[order]
        found = np.zeros(len(keys), bool)
        for run in self._runs:
            found[order] |= run.take(np.searchsorted(run, wanted), mode="clip") == wanted
        return found

    def sift(self, keys: Array) -> Array:
        """Add keys, and say for each whether it was there before or stands earlier among them."""
        is_new = np.zeros(len(keys), bool)
        is_new[np.unique(keys, return_index=True)[1]] = True
        is_new &= ~self.holds(keys)
        self.add(keys[is_new])
        is_repeated: Array = ~is_new
        return is_repeated
