"""The positions that Lichess draws because neither side can win any more."""

from crazyengine.jit import inline
from crazyengine.rules.attacks import forward, pawn_attacks
from crazyengine.rules.bitboards import LIGHT_SQUARES, popcount
from crazyengine.rules.position import (
    BISHOP,
    BLACK,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    QUEEN,
    ROOK,
    WHITE,
    Position,
    occupied,
    pieces_of,
)
from crazyengine.rules.table import rules_of


@inline
def _never_meet(position: Position, pieces: int) -> bool:
    """Whether one side's `pieces` are all on light squares, and the other's all on dark ones."""
    on_light = pieces & LIGHT_SQUARES
    return on_light == pieces & position.colors[WHITE] or on_light == pieces & position.colors[BLACK]


@inline
def _are_pawns_locked(position: Position) -> bool:
    """Whether every pawn has a pawn in front of it, and none can capture another."""
    white = pieces_of(position, WHITE, PAWN)
    black = pieces_of(position, BLACK, PAWN)
    steps = forward(white, WHITE) | forward(black, BLACK)
    can_capture = pawn_attacks(white, WHITE) & black != 0 or position.en_passant != NO_SQUARE
    return not can_capture and not steps & ~position.pieces[PAWN]


@inline
def _is_closed_in_atomic(position: Position) -> bool:
    """Whether the pawns are locked, and at most one side has bishops, which are of one colour and reach no pawn."""
    bishops = position.pieces[BISHOP]
    owner = WHITE if bishops & position.colors[WHITE] else BLACK
    if bishops & ~position.colors[owner] or not _are_pawns_locked(position):
        return False
    return not bishops or _never_meet(position, bishops | pieces_of(position, owner ^ 1, PAWN))


@inline
def _is_insufficient_in_atomic(position: Position) -> bool:
    non_kings = occupied(position) & ~position.pieces[KING]
    if position.pieces[PAWN]:
        return non_kings == position.pieces[PAWN] | position.pieces[BISHOP] and _is_closed_in_atomic(position)
    if non_kings & position.colors[WHITE] and non_kings & position.colors[BLACK]:
        return non_kings == position.pieces[BISHOP] and _never_meet(position, non_kings)
    # One side has a bare king, which a single piece below a queen cannot mate. Nor can two knights.
    if position.pieces[QUEEN]:
        return False
    if non_kings == position.pieces[KNIGHT]:
        return popcount(non_kings) <= 2
    return popcount(non_kings) <= 1


@inline
def _is_insufficient_in_antichess(position: Position) -> bool:
    """Whether both sides have bishops and else only locked pawns, and nothing of one side can meet the other's."""
    pieces = occupied(position)
    if pieces != position.pieces[BISHOP] | position.pieces[PAWN]:
        return False
    both_have_bishops = pieces_of(position, WHITE, BISHOP) != 0 and pieces_of(position, BLACK, BISHOP) != 0
    return both_have_bishops and _never_meet(position, pieces) and _are_pawns_locked(position)


@inline
def _is_insufficient_in_chess(position: Position) -> bool:
    if position.pieces[PAWN] | position.pieces[ROOK] | position.pieces[QUEEN]:
        return False
    minors = popcount(occupied(position)) - 2  # Only they and the two kings are left on the board.
    if minors <= 1:
        return True
    bishops = position.pieces[BISHOP]
    bishops_on_both_colors = bishops & LIGHT_SQUARES != 0 and bishops & ~LIGHT_SQUARES != 0
    return not position.pieces[KNIGHT] and not bishops_on_both_colors


@inline
def is_insufficient_material(position: Position) -> bool:
    """Whether neither side has the material to win. Fairy-Stockfish, whose rules other variants have, never says so."""
    rules = rules_of(position)
    if not rules.as_on_lichess or rules.has_pockets:
        return False
    if rules.has_standard_rules:
        return _is_insufficient_in_chess(position)
    if rules.blast_on_capture:
        return _is_insufficient_in_atomic(position)
    if rules.must_capture:
        return _is_insufficient_in_antichess(position)
    return rules.checks_to_win != 0 and occupied(position) == position.pieces[KING]
