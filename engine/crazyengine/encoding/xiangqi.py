"""CrazyAra's planes and policy for xiangqi.

A square is 9 * rank + file, from Red's side. A move, which is also its label, is origin + 90 * target.
"""

import functools
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from crazyengine.encoding.blocks import EMPTY, Block
from crazyengine.encoding.layout import Layout
from crazyengine.encoding.policy import PolicyOrder
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import NOT_PLAYED, XIANGQI

FILES, RANKS, SQUARES = 9, 10, 90
PIECE_LETTERS = "KABNRCP"  # general, advisor, elephant, horse, chariot, cannon, soldier: 1 to 7, negative for Black
XIANGQI_POSITION = np.dtype([("board", np.int8, (RANKS, FILES)), ("side", np.int8), ("fullmove_number", np.int16)])

_FULL_SET = np.array([1, 2, 2, 2, 2, 2, 5] * 2)
_PLANE_PIECES = np.array([*range(1, 8), *range(-1, -8, -1)], np.int8)[:, None, None]
_CAN_BE_LOST = [*range(1, 7), *range(8, 14)]
_DIVISORS = np.array([1] * 14 + [5] * 12 + [1, 500], np.float32)[:, None, None]

_HORSE_STEPS = ((-1, -2), (-2, -1), (-2, 1), (-1, 2), (1, 2), (2, 1), (2, -1), (1, -2))  # (file, rank)
_ELEPHANT_POINTS = {(file, rank) for file in range(0, 9, 2) for rank in (0, 2, 4) if (file + rank) % 4 == 2}
_MAP_STEPS = [
    *((0, n) for n in range(1, 10)),
    *((n, 0) for n in range(1, 9)),
    *((0, -n) for n in range(1, 10)),
    *((-n, 0) for n in range(1, 9)),
    *((n * file, n * rank) for file, rank in ((1, 1), (1, -1), (-1, -1), (-1, 1)) for n in (1, 2)),
    *_HORSE_STEPS[4:],
    *_HORSE_STEPS[:4],
]


def _elephant_steps(file: int, rank: int) -> list[tuple[int, int]]:
    points = _ELEPHANT_POINTS if rank < 5 else {(f, 9 - r) for f, r in _ELEPHANT_POINTS}
    steps = ((-2, 2), (2, 2), (-2, -2), (2, -2)) if (file, rank) in points else ()
    return [(right, up) for right, up in steps if (file + right, rank + up) in points]


def _flat_order() -> Iterator[tuple[int, tuple[int, int]]]:
    """The origin and the step of every label."""
    for origin in range(SQUARES):
        rank, file = divmod(origin, FILES)
        lines = [*((f - file, 0) for f in range(FILES)), *((0, r - rank) for r in range(RANKS))]
        advisor = ((-1, -1), (-1, 1), (1, 1), (1, -1)) if (file, rank) in ((4, 1), (4, 8)) else ()
        for right, up in (*lines, *_HORSE_STEPS, *_elephant_steps(file, rank), *advisor):
            if (right or up) and 0 <= file + right < FILES and 0 <= rank + up < RANKS:
                yield origin, (right, up)
    for centre, up in ((1, 1), (1, -1), (8, -1), (8, 1)):
        for right in (1, -1):
            yield FILES * (centre - up) + 4 - right, (right, up)


@functools.cache
def _policy_order(flat: bool) -> PolicyOrder:
    moves = list(_flat_order())
    labels = np.array([origin + SQUARES * (origin + FILES * up + right) for origin, (right, up) in moves], np.int16)
    places = np.arange(len(moves)) if flat else [SQUARES * _MAP_STEPS.index(step) + origin for origin, step in moves]
    size = len(moves) if flat else SQUARES * len(_MAP_STEPS)
    index, by_index = np.full(SQUARES**2, -1, np.int16), np.zeros(size, np.int16)
    index[labels], by_index[places] = places, labels
    return PolicyOrder(size, index, by_index, by_index)


def flip_moves(moves: Array, axis: int) -> Array:
    """Moves with the ranks (axis 0) or the files (axis 1) of the board reversed."""
    squares = np.flip(np.arange(SQUARES, dtype=np.int16).reshape(RANKS, FILES), axis).ravel()
    result: Array = squares[moves % SQUARES] + SQUARES * squares[moves // SQUARES]
    return result


def _turned(boards: Array, black: Array) -> Array:
    """Between the boards themselves and the mover's view, in which its own pieces are positive and in the last rows."""
    return np.where(black[:, None, None], -boards, boards[:, ::-1])


class XiangqiLayout(Layout):
    """Its policy map is upside down against its planes."""

    board = RANKS, FILES

    def policy(self, flat: bool = False) -> PolicyOrder:
        return _policy_order(flat)

    def encoder(self, normalize: bool = True) -> NoReturn:
        raise InputError(NOT_PLAYED)

    def encode(self, positions: Array, normalize: bool = True) -> Array:
        planes: Array = np.empty((len(positions), *self.shape), np.float32 if normalize else np.int16)
        planes[:, :14] = pieces = _turned(positions["board"], positions["side"] == 1)[:, None] == _PLANE_PIECES
        lost = (_FULL_SET - pieces.sum((2, 3)))[:, _CAN_BE_LOST]
        planes[:, 14:] = np.c_[lost, positions["side"] == 0, positions["fullmove_number"] - 1][:, :, None, None]
        if normalize:
            planes /= _DIVISORS
        return planes

    def normalize(self, planes: Array) -> Array:
        scaled: Array = planes.astype(np.float32) / _DIVISORS
        return scaled

    def decode(self, planes: Array, normalized: bool = False) -> Array:
        self.check_shape(planes)
        pieces, positions = planes[:, :14] != 0, np.zeros(len(planes), XIANGQI_POSITION)
        sound = (pieces.sum(1).max((1, 2)) == 1) & (pieces[:, [0, 7]].sum((2, 3)) == 1).all(1)
        if not sound.all():
            raise InputError(f"Row {sound.argmin()} of the planes is no possible position in the layout {self.name}.")
        positions["side"] = black = planes[:, 26, 0, 0] == 0
        positions["board"] = _turned((pieces * _PLANE_PIECES).sum(1, dtype=np.int8), black)
        positions["fullmove_number"] = np.rint(planes[:, 27, 0, 0] * (_DIVISORS[27, 0] if normalized else 1)) + 1
        return positions


XIANGQI_LAYOUT = XiangqiLayout("xiangqi-v1", XIANGQI, (Block(EMPTY, len(_DIVISORS)),), "1.0")
