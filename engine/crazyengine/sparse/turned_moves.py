"""Moves on the turned board, worked out without tables and with hardly a branch.

The compiler can then turn a loop over moves into vector instructions, which treat up to eight moves at once.
"""

from typing import NamedTuple

from crazyengine.jit import as_int64, inline
from crazyengine.rules.attacks import pawn_attacks, sideways
from crazyengine.rules.bitboards import FILE_A, FILE_H, bit, shr
from crazyengine.rules.moves import CASTLE, NORMAL, castled_king, dropped_piece, is_drop, kind_of, origin_of, target_of
from crazyengine.rules.position import (
    BISHOP,
    KING,
    KNIGHT,
    NO_PIECE,
    PAWN,
    PIECE_TYPES,
    QUEEN,
    ROOK,
    Position,
    occupied,
)
from crazyengine.sparse.attack_maps import US, AttackMaps, has_square


class TurnedMove(NamedTuple):
    is_drop: bool
    mover: int  # As in `groups`.
    piece: int
    origin: int  # For a drop, this is the target.
    target: int  # For castling, this is where the king arrives.
    kind: int  # NORMAL for a drop.
    captured: int  # NO_PIECE if it captures nothing.
    attacks: int  # The squares that the piece attacks afterwards.


@inline
def _rays(slider: int, empty: int, step: int, upper_edge: int, lower_edge: int) -> int:
    """A slider's attacks in two opposite directions, by Kogge and Stone's fill.

    A step up the board wraps around onto the file `upper_edge`, and a step down onto `lower_edge`.
    """
    up = slider
    down = slider
    open_up = empty & ~upper_edge
    open_down = empty & ~lower_edge
    for doubling in range(3):
        distance = step << doubling
        up |= open_up & up << distance
        down |= open_down & shr(down, distance)
        open_up &= open_up << distance
        open_down &= shr(open_down, distance)
    return (up << step & ~upper_edge) | (shr(down, step) & ~lower_edge)


@inline
def only_if(condition: bool, number: int) -> int:
    """Return the number, or else 0. The compiler would move the reading of a number into a branch of an `if`."""
    return number & -as_int64(condition)


@inline
def _attacks_from(piece: int, square: int, empty: int) -> int:
    here = bit(square)
    beside = sideways(here)
    two_files_away = sideways(beside) & ~here
    in_rank = here | beside
    of_knight = beside << 16 | shr(beside, 16) | two_files_away << 8 | shr(two_files_away, 8)
    of_king = beside | in_rank << 8 | shr(in_rank, 8)
    of_bishop = _rays(here, empty, 9, FILE_A, FILE_H) | _rays(here, empty, 7, FILE_H, FILE_A)
    of_rook = _rays(here, empty, 1, FILE_A, FILE_H) | _rays(here, empty, 8, 0, 0)
    return (
        only_if(piece == PAWN, pawn_attacks(here, US))
        | only_if(piece == KNIGHT, of_knight)
        | only_if((piece == BISHOP) | (piece == QUEEN), of_bishop)
        | only_if((piece == ROOK) | (piece == QUEEN), of_rook)
        | only_if(piece == KING, of_king)
    )


@inline
def _piece_on(board: Position, square: int) -> int:
    found = NO_PIECE
    for piece in range(PIECE_TYPES):
        found = piece if has_square(board.pieces[piece], square) else found
    return found


@inline
def turn_move(board: Position, maps: AttackMaps, move: int) -> TurnedMove:
    drops = is_drop(move)
    kind = NORMAL if drops else kind_of(move)
    castles = kind == CASTLE
    origin = origin_of(move) ^ maps.square_flip
    target = (castled_king(origin_of(move), target_of(move)) if castles else target_of(move)) ^ maps.square_flip

    on_origin = _piece_on(board, origin)
    on_target = _piece_on(board, target)
    piece = dropped_piece(move) if drops else on_origin
    arriving_piece = piece if castles | (kind == NORMAL) else kind
    takes_en_passant = (on_origin == PAWN) & (target == board.en_passant)
    captured = PAWN if takes_en_passant else NO_PIECE if castles else on_target
    attacks = _attacks_from(arriving_piece, target, ~occupied(board) | bit(origin))
    mover = min(piece + PIECE_TYPES * drops, PIECE_TYPES + QUEEN)
    return TurnedMove(drops, mover, piece, origin, target, kind, captured, attacks)
