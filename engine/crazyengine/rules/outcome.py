"""Whether a game is over, and with which result for the side to move."""

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, attackers
from crazyengine.rules.bitboards import LIGHT_SQUARES, RANK_8, lsb, popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.position import (
    BISHOP,
    BLACK,
    KING,
    KNIGHT,
    PAWN,
    POCKET_PIECES,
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
    HORDE,
    KING_OF_THE_HILL,
    RACING_KINGS,
    THREE_CHECK,
    has_pockets,
    has_standard_rules,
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
def _are_bishops_that_never_meet(position: Position, pieces: int) -> bool:
    """Whether `pieces` are just the bishops, with one side's all on light squares and the other's all on dark ones."""
    on_light = pieces & LIGHT_SQUARES
    white = pieces & position.colors[WHITE]
    black = pieces ^ white
    return pieces == position.pieces[BISHOP] and (on_light == white or on_light == black)


@inline
def _is_insufficient_in_atomic(position: Position) -> bool:
    non_kings = occupied(position) & ~position.pieces[KING]
    if non_kings & position.colors[WHITE] and non_kings & position.colors[BLACK]:
        return _are_bishops_that_never_meet(position, non_kings)
    # One side has a bare king, which a single piece below a queen cannot mate. Nor can two knights.
    if position.pieces[QUEEN] | position.pieces[PAWN]:
        return False
    if non_kings == position.pieces[KNIGHT]:
        return popcount(non_kings) <= 2
    return popcount(non_kings) <= 1


@inline
def _is_insufficient_in_standard_rules(position: Position) -> bool:
    if position.pieces[PAWN] | position.pieces[ROOK] | position.pieces[QUEEN] | position.promoted:
        return False
    minors = popcount(occupied(position)) - 2  # Only they and the two kings are left on the board.
    if has_pockets(position):
        for slot in range(2 * POCKET_PIECES):
            piece = slot % POCKET_PIECES
            if piece == KNIGHT or piece == BISHOP:
                minors += position.pockets[slot]
            elif position.pockets[slot]:
                return False
        return minors <= 1
    if minors <= 1:
        return True
    bishops = position.pieces[BISHOP]
    bishops_on_both_colors = bishops & LIGHT_SQUARES != 0 and bishops & ~LIGHT_SQUARES != 0
    return not position.pieces[KNIGHT] and not bishops_on_both_colors


@inline
def _is_insufficient_material(position: Position) -> bool:
    """Whether neither side has the material to win."""
    if has_standard_rules(position):
        return _is_insufficient_in_standard_rules(position)
    if position.variant == ATOMIC:
        return _is_insufficient_in_atomic(position)
    if position.variant == ANTICHESS:
        return _are_bishops_that_never_meet(position, occupied(position))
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
    if is_fifty_moves or is_threefold or _is_insufficient_material(position):
        return DRAW
    return ONGOING
