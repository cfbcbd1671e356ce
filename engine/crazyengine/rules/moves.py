"""A move is a number of 15 bits: its origin square, its target square, and its kind.

The kind is NORMAL, CASTLE, or the piece type that a pawn promotes to. En passant is a normal move. Castling goes from
the king's square to its rook's. A drop has its square as both origin and target, and the dropped piece as its kind.
"""

from crazyengine.jit import constant, inline
from crazyengine.rules.bitboards import BACK_RANKS, FILE_BITS, RANK_BITS
from crazyengine.rules.position import PAWN, WHITE

NORMAL = constant(0)
CASTLE = constant(6)
_PAWN_ON_BACK_RANK = constant(7)  # The kind of such a drop. It keeps P@a1 and its mirror images apart from NO_MOVE.

TARGET_SHIFT = 6
KIND_SHIFT = 12
_SQUARE_MASK = 63

NO_MOVE = constant(0)
MOVE_CODES = 1 << 15  # Every move is a number below this.
MAX_MOVES = 640  # The length of a buffer for the legal moves of one position.

# An XOR with one of these mirrors both squares of a move.
MIRROR_FILES = constant(FILE_BITS | FILE_BITS << TARGET_SHIFT)
MIRROR_RANKS = constant(RANK_BITS | RANK_BITS << TARGET_SHIFT)

_C_FILE = 2
_D_FILE = 3
_F_FILE = 5
_G_FILE = 6


@inline
def pack_move(origin: int, target: int, kind: int) -> int:
    return origin | target << TARGET_SHIFT | kind << KIND_SHIFT


@inline
def origin_of(move: int) -> int:
    return move & _SQUARE_MASK


@inline
def target_of(move: int) -> int:
    return (move >> TARGET_SHIFT) & _SQUARE_MASK


@inline
def kind_of(move: int) -> int:
    return move >> KIND_SHIFT


@inline
def is_drop(move: int) -> bool:
    return origin_of(move) == target_of(move)


@inline
def pack_drop(piece: int, square: int) -> int:
    kind = _PAWN_ON_BACK_RANK if piece == PAWN and BACK_RANKS >> square & 1 else piece
    return square | square << TARGET_SHIFT | kind << KIND_SHIFT


@inline
def dropped_piece(move: int) -> int:
    kind = move >> KIND_SHIFT
    return PAWN if kind == _PAWN_ON_BACK_RANK else kind


@inline
def castled_king(king: int, rook: int) -> int:
    """The square on which the king ends up, from the squares of king and rook before castling."""
    return (king & RANK_BITS) | (_G_FILE if rook > king else _C_FILE)


@inline
def castled_rook(king: int, rook: int) -> int:
    """The square on which the rook ends up, from the squares of king and rook before castling."""
    return (king & RANK_BITS) | (_F_FILE if rook > king else _D_FILE)


@inline
def en_passant_victim(target: int, capturer: int) -> int:
    """The square of the pawn that the colour `capturer` takes en passant on `target`."""
    return target - 8 if capturer == WHITE else target + 8
