"""CrazyAra's planes and policy for xiangqi, in NumPy.

A square is 9 * rank + file, seen from Red's side. A move is origin + 90 * target, and its label is the same number
as the side to move sees it.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np

from crazyengine.convolutional.blocks import EMPTY, Block
from crazyengine.convolutional.kind import CONVOLUTIONAL
from crazyengine.convolutional.layout import PlaneLayout
from crazyengine.encoding.policy import PolicyOrder
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.attacks import Step
from crazyengine.rules.variants import NOT_PLAYED, XIANGQI

FILES = 9
RANKS = 10
SQUARES = FILES * RANKS

# General, advisor, elephant, horse, chariot, cannon and soldier. A board has 1 to 7 for Red's and -1 to -7 for Black's.
PIECE_LETTERS = "KABNRCP"
XIANGQI_POSITION = np.dtype([("board", np.int8, (RANKS, FILES)), ("side", np.int8), ("fullmove_number", np.int16)])
_RED = 0
_BLACK = 1

# The channels. The side to move comes first among the pieces and among the counts of captured pieces.
_PIECE_PLANES = slice(0, 14)
_CAPTURED_PLANES = slice(14, 26)
_RED_TO_MOVE_PLANE = 26
_MOVE_NUMBER_PLANE = 27
_CHANNELS = 28

_PIECE_OF_PLANE = np.array([1, 2, 3, 4, 5, 6, 7, -1, -2, -3, -4, -5, -6, -7], np.int8)[:, None, None]
_STARTING_COUNTS = np.array([1, 2, 2, 2, 2, 2, 5] * 2)
_IS_GENERAL_PLANE = np.abs(_PIECE_OF_PLANE.ravel()) == 1

_DIVISORS = np.ones((_CHANNELS, 1, 1), np.float32)
_DIVISORS[_CAPTURED_PLANES] = 5
_DIVISORS[_MOVE_NUMBER_PLANE] = 500

# The steps in the order of the flat policy.
_HORSE_STEPS = ((-1, -2), (-2, -1), (-2, 1), (-1, 2), (1, 2), (2, 1), (2, -1), (1, -2))
_ELEPHANT_STEPS = ((-2, 2), (2, 2), (-2, -2), (2, -2))
_ADVISOR_STEPS = ((-1, -1), (-1, 1), (1, 1), (1, -1))

# Points are (file, rank).
_PALACE_CENTRES = ((4, 1), (4, 8))
_RED_ELEPHANT_POINTS = {(2, 0), (6, 0), (0, 2), (4, 2), (8, 2), (2, 4), (6, 4)}
_ELEPHANT_POINTS = _RED_ELEPHANT_POINTS | {(file, RANKS - 1 - rank) for file, rank in _RED_ELEPHANT_POINTS}


def _map_steps() -> list[Step]:
    """The step that each plane of the policy map stands for."""
    steps = [(0, distance) for distance in range(1, RANKS)]
    steps += [(distance, 0) for distance in range(1, FILES)]
    steps += [(0, -distance) for distance in range(1, RANKS)]
    steps += [(-distance, 0) for distance in range(1, FILES)]
    for files, ranks in ((1, 1), (1, -1), (-1, -1), (-1, 1)):
        steps.append((files, ranks))  # The advisor's.
        steps.append((2 * files, 2 * ranks))  # The elephant's.
    steps += [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)]  # The horse's.
    return steps


class _XiangqiMove(NamedTuple):
    origin: int
    step: Step

    def label(self) -> int:
        files, ranks = self.step
        target = self.origin + FILES * ranks + files
        return self.origin + SQUARES * target


def _steps_from(file: int, rank: int) -> list[Step]:
    """The steps that some piece can make from a point, except an advisor's step into the centre of its palace."""
    steps = [(other - file, 0) for other in range(FILES) if other != file]
    steps += [(0, other - rank) for other in range(RANKS) if other != rank]
    steps += [
        (files, ranks) for files, ranks in _HORSE_STEPS if 0 <= file + files < FILES and 0 <= rank + ranks < RANKS
    ]
    if (file, rank) in _ELEPHANT_POINTS:
        steps += [
            (files, ranks) for files, ranks in _ELEPHANT_STEPS if (file + files, rank + ranks) in _ELEPHANT_POINTS
        ]
    if (file, rank) in _PALACE_CENTRES:
        steps += _ADVISOR_STEPS
    return steps


def _flat_order() -> Iterator[_XiangqiMove]:
    for origin in range(SQUARES):
        rank, file = divmod(origin, FILES)
        for step in _steps_from(file, rank):
            yield _XiangqiMove(origin, step)
    # The advisors' steps from the corners of a palace into its centre come last.
    red_centre, black_centre = _PALACE_CENTRES
    for (file, rank), ranks in ((red_centre, 1), (red_centre, -1), (black_centre, -1), (black_centre, 1)):
        for files in (1, -1):
            corner = FILES * (rank - ranks) + file - files
            yield _XiangqiMove(corner, (files, ranks))


@functools.cache
def _policy_order(flat: bool) -> PolicyOrder:
    moves = list(_flat_order())
    map_steps = _map_steps()
    map_entries = [SQUARES * map_steps.index(move.step) + move.origin for move in moves]
    return PolicyOrder.from_entries(
        labels=[move.label() for move in moves],
        entries=range(len(moves)) if flat else map_entries,
        size=len(moves) if flat else SQUARES * len(map_steps),
        label_limit=SQUARES**2,
        squares=SQUARES,
    )


def flip_moves(moves: Array, axis: int) -> Array:
    """The same moves on a board whose ranks (axis 0) or files (axis 1) are reversed."""
    board = np.arange(SQUARES, dtype=np.int16).reshape(RANKS, FILES)
    flipped_square = np.flip(board, axis).ravel()
    origins = flipped_square[moves % SQUARES]
    targets = flipped_square[moves // SQUARES]
    flipped: Array = origins + SQUARES * targets
    return flipped


def _switch_view(boards: Array, black_to_move: Array) -> Array:
    """Turn boards into the view of the side to move, or such views back into boards.

    In that view, the pieces of the side to move are positive and start in the last rows.
    """
    return np.where(black_to_move[:, None, None], -boards, boards[:, ::-1])


class XiangqiLayout(PlaneLayout):
    """The one layout for xiangqi. As in CrazyAra, its policy map is upside down compared with its input planes."""

    board = (RANKS, FILES)

    def policy(self, flat: bool = False) -> PolicyOrder:
        return _policy_order(flat)

    def encoder(self, normalize: bool = True) -> NoReturn:
        raise InputError(NOT_PLAYED)

    def encode(self, positions: Array, normalize: bool = True) -> Array:
        views = _switch_view(positions["board"], positions["side"] == _BLACK)
        pieces = views[:, None] == _PIECE_OF_PLANE
        captured = _STARTING_COUNTS - pieces.sum(axis=(2, 3))
        planes: Array = np.empty((len(positions), *self.shape), np.float32 if normalize else np.int16)
        planes[:, _PIECE_PLANES] = pieces
        planes[:, _CAPTURED_PLANES] = captured[:, ~_IS_GENERAL_PLANE, None, None]
        planes[:, _RED_TO_MOVE_PLANE] = (positions["side"] == _RED)[:, None, None]
        planes[:, _MOVE_NUMBER_PLANE] = (positions["fullmove_number"] - 1)[:, None, None]
        if normalize:
            planes /= _DIVISORS
        return planes

    def normalize(self, planes: Array) -> Array:
        scaled: Array = planes.astype(np.float32) / _DIVISORS
        return scaled

    def decode(self, planes: Array, normalized: bool = False) -> Array:
        self.check_shape(planes)
        pieces = planes[:, _PIECE_PLANES] != 0
        one_piece_per_square = pieces.sum(axis=1).max(axis=(1, 2)) == 1
        one_general_each = (pieces[:, _IS_GENERAL_PLANE].sum(axis=(2, 3)) == 1).all(axis=1)
        is_possible = one_piece_per_square & one_general_each
        if not is_possible.all():
            bad_row = is_possible.argmin()
            raise InputError(f"Row {bad_row} of the planes is no possible position in the layout {self.name}.")

        black_to_move = planes[:, _RED_TO_MOVE_PLANE, 0, 0] == 0
        views = (pieces * _PIECE_OF_PLANE).sum(axis=1, dtype=np.int8)
        moves_played = planes[:, _MOVE_NUMBER_PLANE, 0, 0]
        if normalized:
            moves_played = moves_played * _DIVISORS[_MOVE_NUMBER_PLANE, 0]
        positions = np.zeros(len(planes), XIANGQI_POSITION)
        positions["side"] = np.where(black_to_move, _BLACK, _RED)
        positions["board"] = _switch_view(views, black_to_move)
        positions["fullmove_number"] = np.rint(moves_played) + 1
        return positions


# The kernels never encode this layout, so its one block only gives the number of channels.
XIANGQI_LAYOUT = XiangqiLayout("xiangqi-v1", XIANGQI, CONVOLUTIONAL, (Block(EMPTY, planes=_CHANNELS),), version="1.0")
