"""A cache of the network's evaluations, by which a transposition needs no second call of the network.

Positions have different numbers of moves, so an entry holds only the value. The priors go into one ring buffer that all
entries share, and an entry is void once the ring has come round and overwritten its priors.
"""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, prefetch
from crazyengine.rules.bitboards import mix_bits, shr
from crazyengine.rules.position import Position
from crazyengine.search.tree import NONE, Node

_ENTRY = np.dtype(
    [
        ("key", np.int64),
        ("first_prior", np.int64),  # How many priors had been written to the ring before this entry's.
        ("value", np.float32),
        ("draw_probability", np.float32),
    ]
)
_PRIORS_PER_ENTRY = 48
_MIN_ENTRIES = 64


class EvaluationCache(NamedTuple):
    entries: Array
    priors: Array
    priors_written: Array  # One counter, which goes on growing when the ring comes round.


def allocate_cache(size_in_bytes: int) -> EvaluationCache:
    bytes_per_entry = _ENTRY.itemsize + _PRIORS_PER_ENTRY * np.dtype(np.float32).itemsize
    entry_count = max(size_in_bytes // bytes_per_entry, _MIN_ENTRIES)
    return EvaluationCache(
        entries=np.zeros(entry_count, _ENTRY),
        priors=np.zeros(entry_count * _PRIORS_PER_ENTRY, np.float32),
        priors_written=np.zeros(1, np.int64),
    )


def clear_cache(cache: EvaluationCache) -> None:
    """Void every entry without touching it, by moving the counter on until all priors look overwritten."""
    ring_size = len(cache.priors)
    cache.priors_written[0] = (cache.priors_written[0] // ring_size + 2) * ring_size


@inline
def cache_key(position: Position, position_key: int) -> int:
    """Add to a position's key what else the network sees.

    The last moves and the move number are left out, and the half-move clock counts only in steps of 16. Otherwise
    hardly any transposition would be found.
    """
    coarse_clock = position.halfmove_clock >> 4
    is_repeated = position.repetitions > 0
    return mix_bits(position_key + mix_bits(position.promoted) + 4 * coarse_clock + 2 * is_repeated + position.chess960)


@inline
def _entry_index(cache: EvaluationCache, key: int) -> int:
    # The shift makes the key positive.
    return shr(key, 1) % len(cache.entries)


@inline
def prefetch_entry(cache: EvaluationCache, key: int) -> None:
    """Begin to load a key's entry from memory, so that a `probe` a little later need not wait for it."""
    prefetch(cache.entries, _entry_index(cache, key))


@inline
def probe(cache: EvaluationCache, key: int, node: Node, edges: Array) -> int:
    """On a hit, give the node its value and its edges their priors, and return the entry's index. Otherwise NONE."""
    index = _entry_index(cache, key)
    entry = cache.entries[index]
    if entry.key != key or entry.first_prior < cache.priors_written[0] - len(cache.priors):
        return NONE
    node.network_value = entry.value
    start = entry.first_prior % len(cache.priors)
    # If two positions share a key, the entry may have too few priors, and the read must still stay inside the ring.
    for i in range(min(node.edge_count, len(cache.priors) - start)):
        edges[node.first_edge + i].prior = cache.priors[start + i]
    return index


@inline
def store(cache: EvaluationCache, key: int, node: Node, edges: Array, draw_probability: float) -> None:
    """Keep the evaluation of a node whose edges are still in the order of the move generator."""
    start = cache.priors_written[0] % len(cache.priors)
    if start + node.edge_count > len(cache.priors):
        # An entry's priors lie in one piece, so the end of the ring is skipped.
        cache.priors_written[0] += len(cache.priors) - start
        start = 0

    entry = cache.entries[_entry_index(cache, key)]
    entry.key = key
    entry.first_prior = cache.priors_written[0]
    entry.value = node.network_value
    entry.draw_probability = draw_probability

    node_edges = edges[node.first_edge : node.first_edge + node.edge_count]
    stored_priors = cache.priors[start:]
    for i in range(len(node_edges)):
        stored_priors[i] = node_edges[i].prior
    cache.priors_written[0] += node.edge_count
