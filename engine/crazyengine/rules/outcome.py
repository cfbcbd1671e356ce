"""Whether a game is over by the rules of Lichess, and with which result for the side to move."""

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, attackers, forward, pawn_attacks
from crazyengine.rules.bitboards import LIGHT_SQUARES, RANK_8, lsb, popcount
from crazyengine.rules.checks import checkers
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
    king_square,
    occupied,
    pieces_of,
    side_to_move,
)
from crazyengine.rules.variants import (
    ANTICHESS,
    ATOMIC,
    CHECKS_TO_WIN,
    CHESS,
    HORDE,
    KING_OF_THE_HILL,
    RACING_KINGS,
    THREE_CHECK,
    has_pockets,
)

LOSS = constant(-1)
DRAW = constant(0)
WIN = constant(1)
ONGOING = constant(2)

_HILL = constant(0x18_1800_0000)  # d4, e4, d5 and e5.
_FIFTY_MOVES = 100  # In plies, as the halfmove clock counts.


@inline
def _has_reached_goal(position: Position, color: int) -> bool:
    """Whether a side has met the winning condition that its variant adds to the rules."""
    if position.variant == KING_OF_THE_HILL:
        return pieces_of(position, color, KING) & _HILL != 0
    if position.variant == RACING_KINGS:
        return pieces_of(position, color, KING) & RANK_8 != 0
    if position.variant == ATOMIC:
        return pieces_of(position, color ^ 1, KING) == 0
    if position.variant == ANTICHESS:
        return position.colors[color] == 0
    if position.variant == HORDE:
        return position.colors[color ^ 1] == 0
    return position.checks_given[color] >= CHECKS_TO_WIN


@inline
def _black_can_reach_last_rank(position: Position) -> bool:
    targets = KING_ATTACKS[king_square(position, BLACK)] & RANK_8 & ~position.colors[BLACK]
    while targets:
        if not attackers(position, WHITE, lsb(targets), occupied(position)):
            return True
        targets &= targets - 1
    return False


@kernel
def variant_outcome(position: Position) -> int:
    """The result for the side to move if a variant's own rule has ended the game, and otherwise ONGOING."""
    us = side_to_move(position)
    reached_by_us = _has_reached_goal(position, us)
    reached_by_them = _has_reached_goal(position, us ^ 1)
    if reached_by_us:
        return DRAW if reached_by_them else WIN
    if not reached_by_them:
        return ONGOING
    # In racing kings Black has one move left to draw level, because White moved first.
    if position.variant == RACING_KINGS and us == BLACK and _black_can_reach_last_rank(position):
        return ONGOING
    return LOSS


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
    """Whether neither side has the material to win. In crazyhouse, Lichess never says so."""
    if position.variant == CHESS:
        return _is_insufficient_in_chess(position)
    if position.variant == ATOMIC:
        return _is_insufficient_in_atomic(position)
    if position.variant == ANTICHESS:
        return _is_insufficient_in_antichess(position)
    if position.variant == THREE_CHECK:
        return occupied(position) == position.pieces[KING]
    return False


@kernel
def outcome(position: Position, legal_move_count: int) -> int:
    """The result for the side to move, or ONGOING. A draw that a player could claim counts at once."""
    if legal_move_count == 0:
        by_variant_rule = variant_outcome(position)
        if by_variant_rule != ONGOING:
            return by_variant_rule
        if position.variant == ANTICHESS:
            return WIN
        return LOSS if checkers(position) else DRAW
    # Crazyhouse, as Lichess plays it, has no fifty-move rule.
    is_fifty_moves = position.halfmove_clock >= _FIFTY_MOVES and not has_pockets(position)
    is_threefold = position.repetitions >= 2
    if is_fifty_moves or is_threefold or is_insufficient_material(position):
        return DRAW
    return ONGOING
