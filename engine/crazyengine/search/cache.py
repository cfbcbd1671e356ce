"""Remembered evaluations. Move order and move number are left out of the key, so that transpositions are found."""

from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline
from crazyengine.rules.bitboards import mix_bits, shr
from crazyengine.rules.position import Position
from crazyengine.search.tree import NONE, Node

_ENTRY = np.dtype([("key", "i8"), ("start", "i8"), ("value", "f4"), ("draw", "f4")])
_PRIORS_PER_ENTRY = 48


class Cache(NamedTuple):
    entries: Array
    priors: Array  # a ring, so the oldest are overwritten
    written: Array  # how many priors ever went into the ring


def new_cache(size: int) -> Cache:
    """An empty cache of about `size` bytes."""
    count = max(size // (_ENTRY.itemsize + 4 * _PRIORS_PER_ENTRY), 64)
    return Cache(np.zeros(count, _ENTRY), np.zeros(count * _PRIORS_PER_ENTRY, np.float32), np.zeros(1, np.int64))


@inline
def cache_key(p: Position, key: int) -> int:
    return mix_bits(key + mix_bits(p.promoted) + 4 * (p.halfmove_clock >> 4) + 2 * (p.repetitions > 0) + p.chess960)


@inline
def recall(cache: Cache, key: int, node: Node, edges: Array) -> int:
    """Give the node's edges their priors and return the entry's place, or NONE."""
    place = shr(key, 1) % len(cache.entries)
    entry = cache.entries[place]
    if entry.key != key or entry.start < cache.written[0] - len(cache.priors):
        return NONE
    start = entry.start % len(cache.priors)
    for i in range(min(node.edge_count, len(cache.priors) - start)):
        edges[node.first_edge + i].prior = cache.priors[start + i]
    return place


@inline
def remember(cache: Cache, key: int, node: Node, edges: Array, draw: float) -> None:
    start = cache.written[0] % len(cache.priors)
    if start + node.edge_count > len(cache.priors):
        cache.written[0] += len(cache.priors) - start
        start = 0
    entry = cache.entries[shr(key, 1) % len(cache.entries)]
    entry.key, entry.start, entry.value, entry.draw = key, cache.written[0], node.value, draw
    own, ring = edges[node.first_edge : node.first_edge + node.edge_count], cache.priors[start:]
    for i in range(len(own)):
        ring[i] = own[i].prior
    cache.written[0] += node.edge_count
