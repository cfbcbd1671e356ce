"""When a game is over."""

from crazyengine.jit import constant, inline, kernel
from crazyengine.rules.bits import LIGHT_SQUARES, count
from crazyengine.rules.movegen import checkers
from crazyengine.rules.position import BISHOP, KNIGHT, PAWN, POCKET_PIECES, QUEEN, ROOK, Position, occupied
from crazyengine.rules.variants import has_pockets

LOSS, DRAW, WIN, ONGOING = map(constant, range(-1, 3))


@inline
def _insufficient_material(p: Position) -> bool:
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
        return LOSS if checkers(p) else DRAW
    fifty_moves = p.halfmove_clock >= 100 and not has_pockets(p)  # Lichess crazyhouse has no such rule
    return DRAW if fifty_moves or p.repetitions >= 2 or _insufficient_material(p) else ONGOING
