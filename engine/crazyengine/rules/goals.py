"""The ways in which variants end a game while there are still moves."""

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules import variants as v
from crazyengine.rules.attacks import KING_ATTACKS, attackers
from crazyengine.rules.bits import RANK_8, first
from crazyengine.rules.position import BLACK, KING, WHITE, Position, king_square, mover, occupied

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
    while steps and attackers(p, WHITE, first(steps), occupied(p)):
        steps &= steps - 1
    return bool(steps)


@kernel
def goal_result(p: Position) -> int:
    """The result for the side to move if a variant's goal is reached, else ONGOING."""
    ours, theirs = _has_won(p, mover(p)), _has_won(p, mover(p) ^ 1)
    if not ours and (not theirs or (p.variant == v.RACING_KINGS and p.side == BLACK and _black_can_follow(p))):
        return ONGOING
    return DRAW if ours and theirs else WIN if ours else LOSS
