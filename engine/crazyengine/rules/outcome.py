"""When a game is over."""

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules import variants as v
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
    side_to_move,
)
from crazyengine.rules.variants import has_pockets

LOSS, DRAW, WIN, ONGOING = map(constant, range(-1, 3))
_HILL = constant(0x18_1800_0000)


@inline
def _has_won(p: Position, color: int) -> bool:
    own, other = p.colors[color], p.colors[color ^ 1]
    if p.variant == v.KING_OF_THE_HILL or p.variant == v.RACING_KINGS:
        return own & p.pieces[KING] & (_HILL if p.variant == v.KING_OF_THE_HILL else RANK_8) != 0
    if p.variant == v.ATOMIC:
        return other & p.pieces[KING] == 0
    return p.checks[color] >= 3 or (p.variant == v.ANTICHESS and own == 0) or (p.variant == v.HORDE and other == 0)


@inline
def _black_can_follow(p: Position) -> bool:
    steps = KING_ATTACKS[king_square(p, BLACK)] & RANK_8 & ~p.colors[BLACK]
    while steps and attackers(p, WHITE, lsb(steps), occupied(p)):
        steps &= steps - 1
    return bool(steps)


@kernel
def variant_outcome(p: Position) -> int:
    """The result for the side to move if a variant's goal is reached, else ONGOING."""
    ours, theirs = _has_won(p, side_to_move(p)), _has_won(p, side_to_move(p) ^ 1)
    if not ours and (not theirs or (p.variant == v.RACING_KINGS and p.side == BLACK and _black_can_follow(p))):
        return ONGOING
    return DRAW if ours and theirs else WIN if ours else LOSS


@inline
def _bishops_never_meet(p: Position, pieces: int) -> bool:
    """Whether `pieces` are bishops, one side's all on light squares and the other's on dark."""
    light, white = pieces & LIGHT_SQUARES, pieces & p.colors[0]
    return pieces == p.pieces[BISHOP] and (light == white or light == pieces ^ white)


@inline
def _variant_is_dead(p: Position) -> bool:
    men = occupied(p) & ~p.pieces[KING]
    if p.variant == v.ATOMIC and men & p.colors[0] and men & p.colors[1]:
        return _bishops_never_meet(p, men)
    if p.variant == v.ATOMIC:
        return not (p.pieces[QUEEN] | p.pieces[PAWN]) and popcount(men) <= (2 if men == p.pieces[KNIGHT] else 1)
    return _bishops_never_meet(p, occupied(p)) if p.variant == v.ANTICHESS else p.variant == v.THREE_CHECK and not men


@inline
def _insufficient_material(p: Position) -> bool:
    if not v.has_standard_rules(p):
        return _variant_is_dead(p)
    if p.pieces[PAWN] | p.pieces[ROOK] | p.pieces[QUEEN] | p.promoted:
        return False
    minors = popcount(occupied(p)) - 2
    if has_pockets(p):
        for slot in range(2 * POCKET_PIECES):
            piece = slot % POCKET_PIECES
            minors += p.pockets[slot] * (1 if piece == KNIGHT or piece == BISHOP else 2)
        return minors <= 1
    bishops = p.pieces[BISHOP]
    return minors <= 1 or not (p.pieces[KNIGHT] or (bishops & LIGHT_SQUARES and bishops & ~LIGHT_SQUARES))


@kernel
def outcome(p: Position, legal_move_count: int) -> int:
    """The result for the side to move, or ONGOING. Draws that a player could claim count at once."""
    if legal_move_count == 0:
        reached = variant_outcome(p)
        return reached if reached != ONGOING else WIN if p.variant == v.ANTICHESS else LOSS if checkers(p) else DRAW
    fifty_moves = p.halfmove_clock >= 100 and not has_pockets(p)  # Lichess crazyhouse has no such rule
    return DRAW if fifty_moves or p.repetitions >= 2 or _insufficient_material(p) else ONGOING
