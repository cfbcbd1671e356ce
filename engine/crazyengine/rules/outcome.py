"""When a game is over."""

from crazyengine.jit import inline, kernel
from crazyengine.rules import variants as v
from crazyengine.rules.bits import LIGHT_SQUARES, count
from crazyengine.rules.checks import checkers
from crazyengine.rules.goals import DRAW, LOSS, ONGOING, WIN, goal_result
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, POCKET_PIECES, QUEEN, ROOK, Position, occupied
from crazyengine.rules.variants import has_pockets

__all__ = ["DRAW", "LOSS", "ONGOING", "WIN", "outcome"]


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
        return not (p.pieces[QUEEN] | p.pieces[PAWN]) and count(men) <= (2 if men == p.pieces[KNIGHT] else 1)
    return _bishops_never_meet(p, occupied(p)) if p.variant == v.ANTICHESS else p.variant == v.THREE_CHECK and not men


@inline
def _insufficient_material(p: Position) -> bool:
    if not v.is_orthodox(p):
        return _variant_is_dead(p)
    if p.pieces[PAWN] | p.pieces[ROOK] | p.pieces[QUEEN] | p.promoted:
        return False
    minors = count(occupied(p)) - 2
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
        reached = goal_result(p)
        return reached if reached != ONGOING else WIN if p.variant == v.ANTICHESS else LOSS if checkers(p) else DRAW
    fifty_moves = p.halfmove_clock >= 100 and not has_pockets(p)  # Lichess crazyhouse has no such rule
    return DRAW if fifty_moves or p.repetitions >= 2 or _insufficient_material(p) else ONGOING
