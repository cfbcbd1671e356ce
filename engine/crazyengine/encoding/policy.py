"""Where each move stands in a network's policy output. Both orders are CrazyAra's."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import chess
import numpy as np

from crazyengine.jit import Array, inline
from crazyengine.rules.attacks import COMPASS, KNIGHT_STEPS, ray
from crazyengine.rules.moves import (
    CASTLE,
    MIRROR_RANKS,
    MOVE_CODES,
    NORMAL,
    castled_king,
    kind_of,
    origin_of,
    pack_move,
    target_of,
)
from crazyengine.rules.position import KING, Position
from crazyengine.rules.variants import is_flipped

_KNIGHT_CHANNEL, _PROMOTION_CHANNEL, _DROP_CHANNEL = 56, 64, 76
_FLAT_KNIGHT_STEPS = ((-2, -1), (-1, -2), (-2, 1), (1, -2), (2, -1), (-1, 2), (2, 1), (1, 2))
_SQUARES_BY_FILE = [chess.square(file, rank) for file in range(8) for rank in range(8)]


@inline
def policy_label(p: Position, move: int) -> int:
    """A move as the policy names it: seen from the mover's side, with castling spelt as in UCI."""
    if kind_of(move) == CASTLE:
        king, rook = origin_of(move), target_of(move)
        move = pack_move(king, rook if p.chess960 else castled_king(king, rook), NORMAL)
    return move ^ MIRROR_RANKS if is_flipped(p) else move


def _flat_order(drops: bool, kings: bool) -> Iterator[tuple[int, int, int]]:
    """(origin, target, kind) of every label."""
    for origin in _SQUARES_BY_FILE:
        for step in ((1, 0), (0, 1), (1, 1), (1, -1)):
            for target in [*reversed(ray(origin, (-step[0], -step[1]))), *ray(origin, step)]:
                yield origin, target, 0
        for step in _FLAT_KNIGHT_STEPS:
            for target in ray(origin, step)[:1]:
                yield origin, target, 0
    for file in range(8):
        for piece in (4, 3, 2, 1, *[KING] * kings):
            for target_file in (file, file - 1, file + 1):
                if 0 <= target_file < 8:
                    yield 8 + file, target_file, piece
                    yield 48 + file, 56 + target_file, piece
    for square in _SQUARES_BY_FILE if drops else []:
        for piece in range(0 if 8 <= square < 56 else 1, 5):
            yield square, square, piece


def _map_channel(origin: int, target: int, kind: int) -> int:
    files, ranks = target % 8 - origin % 8, target // 8 - origin // 8
    distance = max(abs(files), abs(ranks))
    if origin == target:
        return _DROP_CHANNEL + kind
    if kind:
        return _PROMOTION_CHANNEL + 3 * (kind - 1) + files + 1
    if (files, ranks) in KNIGHT_STEPS:
        return _KNIGHT_CHANNEL + KNIGHT_STEPS.index((files, ranks))
    return 7 * COMPASS.index((files // distance, ranks // distance)) + distance - 1


@dataclass(frozen=True, eq=False)
class PolicyOrder:
    """The flat list of labels, or the map: 8x8 planes in which a move stands on its origin."""

    size: int
    index: Array  # by label; -1 for a number that is no label
    labels: Array  # by index; 0 where the map has a gap
    pairs: Array  # by index: the board's squares * target + origin


@functools.cache
def policy_order(drops: bool, kings: bool, flat: bool) -> PolicyOrder:
    """Promotions to `kings` share their places in the map with drops, and add three planes that are unused."""
    moves = list(_flat_order(drops, kings))
    labels = np.array([origin | target << 6 | kind << 12 for origin, target, kind in moves], np.int16)
    if flat:
        size, places = len(moves), np.arange(len(moves))
    else:
        size = 64 * (_DROP_CHANNEL + 5 * drops + 3 * kings)
        places = np.array([64 * _map_channel(*move) + move[0] for move in moves])
    index, by_index = np.full(MOVE_CODES, -1, np.int16), np.zeros(size, np.int16)
    index[labels], by_index[places] = places, labels
    return PolicyOrder(size, index, by_index, by_index & 4095)
