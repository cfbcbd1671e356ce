"""The ends of a game that need no list of moves: by extinction, by a flag, and by the count of checks."""

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules.attacks import KING_ATTACKS, attackers
from crazyengine.rules.bitboards import lsb, popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.position import (
    BLACK,
    KING,
    PIECE_TYPES,
    WHITE,
    Position,
    king_square,
    occupied,
    pieces_of,
    pocket_slot,
    side_to_move,
)
from crazyengine.rules.record import GameValue
from crazyengine.rules.table import ANY_PIECE, has_pockets, has_true_king, pieces_of_types, rules_of

LOSS = constant(GameValue.LOSS)
DRAW = constant(GameValue.DRAW)
WIN = constant(GameValue.WIN)
ONGOING = constant(GameValue.NONE)


@inline
def count_with_hand(position: Position, color: int, piece: int) -> int:
    """How many pieces of a type, or of ANY_PIECE, a side has on the board and in its pocket."""
    count = popcount(position.colors[color] if piece == ANY_PIECE else pieces_of(position, color, piece))
    if has_pockets(position):
        for held in range(PIECE_TYPES):
            if piece == held or piece == ANY_PIECE:
                count += position.pockets[pocket_slot(color, held)]
    return count


@inline
def _is_extinct(position: Position, color: int) -> bool:
    rules = rules_of(position)
    needed_by_opponent = rules.extinction_opponent_piece_count + (rules.extinction_claim and color == position.side)
    types = rules.extinction_piece_types
    while types:
        piece = lsb(types)
        types &= types - 1
        is_gone = count_with_hand(position, color, piece) <= rules.extinction_piece_count
        if is_gone and count_with_hand(position, color ^ 1, piece) >= needed_by_opponent:
            return True
    return False


@inline
def flag_pieces(position: Position, color: int) -> int:
    """The pieces of a side that win in its flag region."""
    return pieces_of_types(position, color, rules_of(position).flag_piece[color])


@inline
def _has_reached_flag(position: Position, color: int) -> bool:
    rules = rules_of(position)
    region = rules.flag_region[color]
    if not region & position.colors[color]:
        return False
    arrived = flag_pieces(position, color) & region
    is_region_full = rules.flag_piece_blocked_win and not region & ~occupied(position)
    if not arrived or (popcount(arrived) < rules.flag_piece_count and not is_region_full):
        return False
    must_be_safe = rules.flag_piece_safe and (not rules.flag_move or color != position.side)
    if must_be_safe and popcount(arrived) == rules.flag_piece_count:
        while arrived:
            if attackers(position, color ^ 1, lsb(arrived), occupied(position)):
                return False
            arrived &= arrived - 1
    return True


@inline
def _races_with_true_king(position: Position, color: int) -> bool:
    rules = rules_of(position)
    return rules.flag_move and rules.has_true_kings and rules.flag_piece[color] == 1 << KING


@inline
def _may_draw_level(position: Position) -> bool:
    """Whether Black's king seems to have a step into its flag region, just after White has reached the other."""
    if position.side != BLACK or not _races_with_true_king(position, BLACK) or not has_true_king(position, BLACK):
        return False
    targets = KING_ATTACKS[king_square(position, BLACK)] & rules_of(position).flag_region[BLACK]
    if not rules_of(position).as_on_lichess:
        return targets != 0 and not checkers(position)
    targets &= ~position.colors[BLACK]
    while targets:
        if not attackers(position, WHITE, lsb(targets), occupied(position)):
            return True
        targets &= targets - 1
    return False


@inline
def must_draw_level(position: Position) -> bool:
    """Whether the game, which `variant_outcome` lets go on, is lost unless the king has a legal step to the flag."""
    rules = rules_of(position)
    if not rules.flag_move or rules.as_on_lichess:
        return False
    return _may_draw_level(position) and _has_reached_flag(position, WHITE)


@inline
def _flag_outcome(position: Position) -> int:
    rules = rules_of(position)
    us = side_to_move(position)
    reached_by_them = _has_reached_flag(position, us ^ 1)
    if (rules.flag_move or rules.flag_piece_safe or rules.as_on_lichess) and _has_reached_flag(position, us):
        # White moved first, so Black's king may draw level.
        can_be_level = (us == WHITE and _races_with_true_king(position, BLACK)) or not rules.flag_move
        return DRAW if reached_by_them and (can_be_level or rules.as_on_lichess) else WIN
    # A king that cannot draw level need not try. Other pieces get their move, since they might capture the winner.
    gets_last_move = rules.flag_move and not rules.flag_piece_safe and not _races_with_true_king(position, us)
    if not reached_by_them or gets_last_move or _may_draw_level(position):
        return ONGOING
    return LOSS


@kernel
def variant_outcome(position: Position) -> int:
    """The result for the side to move if a variant's own rule has ended the game, and otherwise ONGOING."""
    rules = rules_of(position)
    us = side_to_move(position)
    if rules.has_extinction:
        if _is_extinct(position, us ^ 1):
            return -rules.extinction_value
        if _is_extinct(position, us):
            return rules.extinction_value
    if rules.has_flags:
        by_flag = _flag_outcome(position)
        if by_flag != ONGOING:
            return by_flag
    if rules.checks_to_win:
        won_by_us = position.checks_given[us] >= rules.checks_to_win
        won_by_them = position.checks_given[us ^ 1] >= rules.checks_to_win
        if won_by_us:
            return DRAW if won_by_them else WIN
        if won_by_them:
            return LOSS
    return ONGOING
