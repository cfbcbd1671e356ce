"""A move is 15 bits: origin, target << 6, kind << 12.

The kind is 0, a promotion's piece, or CASTLE. Castling goes from the king to its rook.
A drop has its square as both origin and target, and its piece as the kind. No move is 0, which would be P@a1.
"""

from crazyengine.jit import constant, inline

NORMAL, CASTLE = constant(0), constant(6)
NO_MOVE = constant(0)
MOVE_CODES = 1 << 15
MAX_MOVES = 640
MIRROR_FILES = constant(0o0707)
MIRROR_RANKS = constant(0o7070)


@inline
def pack_move(origin: int, target: int, kind: int) -> int:
    return origin | target << 6 | kind << 12


@inline
def origin_of(move: int) -> int:
    return move & 63


@inline
def target_of(move: int) -> int:
    return move >> 6 & 63


@inline
def kind_of(move: int) -> int:
    return move >> 12


@inline
def is_drop(move: int) -> bool:
    return origin_of(move) == target_of(move)


@inline
def castled_king(king: int, rook: int) -> int:
    return king & 56 | (6 if rook > king else 2)


@inline
def castled_rook(king: int, rook: int) -> int:
    return king & 56 | (5 if rook > king else 3)
