"""The place of each move in a network's policy output.

A move's *label* is its number as the side to move sees it, which `policy_label` gives. A policy has its labels in one
of CrazyAra's two orders. The *flat* order is a plain list of every move that is possible in some position. The *map*
is a stack of 8x8 planes, as in AlphaZero: the direction and distance of a move choose the plane, and its origin the
square.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, as_python, inline
from crazyengine.rules.attacks import EAST, KING_STEPS, KNIGHT_STEPS, NORTH, NORTH_EAST, SOUTH_EAST, ray
from crazyengine.rules.boards import move_from_chess, position_from_board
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
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, POCKET_PIECES, QUEEN, ROOK, Position
from crazyengine.rules.table import is_flipped

# The map starts with the queen's moves: eight directions with seven distances each. The other planes start here.
_MAX_DISTANCE = 7
_FIRST_KNIGHT_PLANE = 56
_FIRST_PROMOTION_PLANE = 64
_FIRST_DROP_PLANE = 76
_PLANES_PER_PROMOTION = 3  # A capture to the left, a push, and a capture to the right.

_FLAT_KNIGHT_STEPS = ((-2, -1), (-1, -2), (-2, 1), (1, -2), (2, -1), (-1, 2), (2, 1), (1, 2))
_SQUARES_BY_FILE = [chess.square(file, rank) for file in range(8) for rank in range(8)]


@inline
def policy_label(position: Position, move: int) -> int:
    """A move as the policy names it: seen from the side to move, and with castling as a normal move spelt as in UCI."""
    if kind_of(move) == CASTLE:
        king = origin_of(move)
        rook = target_of(move)
        arrival = castled_king(king, rook)
        target = rook if position.chess960 or abs(arrival - king) < 2 else arrival
        move = pack_move(king, target, NORMAL)
    return move ^ MIRROR_RANKS if is_flipped(position) else move


@dataclass(frozen=True, eq=False)
class PolicyOrder:
    """The tables that lead from labels to the entries of a policy, and back."""

    size: int  # The number of entries.
    index: Array  # The entry of each label, and -1 for a number that is no label.
    labels: Array  # The label of each entry, and 0 where the map has a gap.
    pairs: Array  # The origin and target of each entry, as target * (squares of the board) + origin.

    @classmethod
    def from_entries(
        cls, *, labels: Sequence[int], entries: Sequence[int], size: int, label_limit: int, squares: int
    ) -> "PolicyOrder":
        """The order that has `labels[i]` at `entries[i]`. All labels are below `label_limit`."""
        index = np.full(label_limit, -1, np.int16)
        index[list(labels)] = entries
        label_of_entry = np.zeros(size, np.int16)
        label_of_entry[list(entries)] = labels
        return cls(size=size, index=index, labels=label_of_entry, pairs=label_of_entry % squares**2)


def legal_entries(board: chess.Board, order: PolicyOrder) -> tuple[list[chess.Move], Array]:
    """Return the legal moves and their entries in a policy. Raises InputError if there is no move, or no entry."""
    moves = list(board.legal_moves)
    if not moves:
        raise InputError(f"There is no legal move in {board.fen()!r}.")
    position = position_from_board(board)[0]
    labels = [policy_label(position, move_from_chess(move, board)) for move in moves]
    entries = order.index[labels]
    if entries.min() < 0:
        raise InputError(f"A policy of {order.size} entries has no place for {moves[entries.argmin()].uci()}.")
    return moves, entries


class _UnpackedMove(NamedTuple):
    origin: int
    target: int
    kind: int = NORMAL

    def label(self) -> int:
        return as_python(pack_move)(*self)  # Building the tables need not load a kernel.

    def map_entry(self) -> int:
        return 64 * self._map_plane() + self.origin

    def _map_plane(self) -> int:
        files = chess.square_file(self.target) - chess.square_file(self.origin)
        ranks = chess.square_rank(self.target) - chess.square_rank(self.origin)
        if self.origin == self.target:
            return _FIRST_DROP_PLANE + self.kind
        if self.kind != NORMAL:
            return _FIRST_PROMOTION_PLANE + _PLANES_PER_PROMOTION * (self.kind - KNIGHT) + files + 1
        if (files, ranks) in KNIGHT_STEPS:
            return _FIRST_KNIGHT_PLANE + KNIGHT_STEPS.index((files, ranks))
        distance = max(abs(files), abs(ranks))
        direction = KING_STEPS.index((files // distance, ranks // distance))
        return _MAX_DISTANCE * direction + distance - 1


def _queen_and_knight_moves() -> Iterator[_UnpackedMove]:
    for origin in _SQUARES_BY_FILE:
        for files, ranks in (EAST, NORTH, NORTH_EAST, SOUTH_EAST):
            # Each line is listed from one edge of the board to the other.
            backwards = ray(origin, (-files, -ranks))
            forwards = ray(origin, (files, ranks))
            for target in backwards[::-1] + forwards:
                yield _UnpackedMove(origin, target)
        for step in _FLAT_KNIGHT_STEPS:
            for target in ray(origin, step, max_steps=1):
                yield _UnpackedMove(origin, target)


def _promotions(pieces: Sequence[int]) -> Iterator[_UnpackedMove]:
    """Yield the promotions on both back ranks, as CrazyAra does, although the side to move always plays up."""
    for file in range(8):
        for piece in pieces:
            for target_file in (file, file - 1, file + 1):
                if 0 <= target_file < 8:
                    yield _UnpackedMove(chess.square(file, 1), chess.square(target_file, 0), piece)
                    yield _UnpackedMove(chess.square(file, 6), chess.square(target_file, 7), piece)


def _drops() -> Iterator[_UnpackedMove]:
    for square in _SQUARES_BY_FILE:
        is_on_back_rank = chess.square_rank(square) in (0, 7)
        for piece in range(POCKET_PIECES):
            if piece != PAWN or not is_on_back_rank:
                yield _UnpackedMove(square, square, piece)


@functools.cache
def order_of_all_labels() -> PolicyOrder:
    """The order in which every label is its own entry, for variants that may promote or drop anywhere."""
    labels = range(MOVE_CODES)
    return PolicyOrder.from_entries(labels=labels, entries=labels, size=MOVE_CODES, label_limit=MOVE_CODES, squares=64)


@functools.cache
def policy_order(*, drops: bool, king_promotions: bool, flat: bool) -> PolicyOrder:
    """The flat order or the map, for a game with or without drops and promotions to a king.

    As in CrazyAra's map, promotions to a king share their planes with drops, and add three planes that stay unused.
    """
    promotion_pieces = [QUEEN, ROOK, BISHOP, KNIGHT]
    map_planes = _FIRST_DROP_PLANE
    if king_promotions:
        promotion_pieces.append(KING)
        map_planes += _PLANES_PER_PROMOTION
    moves = [*_queen_and_knight_moves(), *_promotions(promotion_pieces)]
    if drops:
        moves.extend(_drops())
        map_planes += POCKET_PIECES
    return PolicyOrder.from_entries(
        labels=[move.label() for move in moves],
        entries=range(len(moves)) if flat else [move.map_entry() for move in moves],
        size=len(moves) if flat else 64 * map_planes,
        label_limit=MOVE_CODES,
        squares=64,
    )
