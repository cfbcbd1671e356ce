"""Proving wins, losses and draws."""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import bishop_attacks, pawn_attacks, piece_attacks, rook_attacks
from crazyengine.rules.bitboards import ALL_SQUARES, bit
from crazyengine.rules.checks import checkers, king_blockers
from crazyengine.rules.movegen import legal_moves, legal_moves_between
from crazyengine.rules.moves import NORMAL, kind_of, origin_of, target_of
from crazyengine.rules.outcome import LOSS, ONGOING, WIN, variant_outcome
from crazyengine.rules.play import play
from crazyengine.rules.position import KING, KNIGHT, NO_SQUARE, king_square, occupied, piece_at, side_to_move
from crazyengine.rules.variants import has_standard_rules
from crazyengine.search.tree import CHECK, MATE, NONE, PLAIN, Node


@kernel
def _threat(board: Array, move: int, scratch: Array) -> int:
    board[1] = board[0]
    after = board[1]
    play(after, move)
    reached = ONGOING if has_standard_rules(after) else variant_outcome(after)
    if reached != ONGOING:
        return MATE if reached == LOSS else PLAIN
    if not checkers(after):
        return PLAIN
    # Most checks are answered by a king's step, which is the cheapest to find.
    escapes = legal_moves_between(after, after.pieces[KING], ALL_SQUARES, scratch) or legal_moves(after, scratch)
    return CHECK if escapes else MATE


@kernel
def find_threats(board: Array, moves: Array, count: int, threats: Array, scratch: Array) -> int:
    """Mark each move of `board[0]` as PLAIN, CHECK or MATE, which is any win. Returns the place of one, or NONE."""
    p, mate = board[0], NONE
    them = side_to_move(p) ^ 1
    # In the other variants any move may win, and there may be no king.
    king, uncovering = (
        (king_square(p, them), king_blockers(p, them)) if has_standard_rules(p) else (ALL_SQUARES & 0, ALL_SQUARES)
    )
    leaps = piece_attacks(KNIGHT, them, king, occupied(p))
    diagonals, straights = bishop_attacks(king, occupied(p)), rook_attacks(king, occupied(p))
    pawn_checks = pawn_attacks(bit(king), them) | (0 if p.en_passant == NO_SQUARE else bit(p.en_passant))
    by_piece = (pawn_checks, leaps, diagonals, straights, diagonals | straights, 0)
    by_any = pawn_checks | leaps | diagonals | straights
    for i in range(count):
        move = moves[i]
        origin, target, threats[i] = bit(origin_of(move)), bit(target_of(move)), PLAIN
        unusual = (origin & uncovering != 0) | ((kind_of(move) != NORMAL) & (origin != target))
        if unusual or (
            target & by_any and target & by_piece[kind_of(move) if origin == target else piece_at(p, origin_of(move))]
        ):
            threats[i] = _threat(board, move, scratch)
            mate = i if threats[i] == MATE else mate
    return mate


@kernel
def find_short_mate(root: Node, edges: Array, boards: Array, lists: Array) -> int:
    """The place of a move of `boards[0]` that mates at once or after any reply, or NONE. It takes four of each."""
    for i in range(root.edge_count):
        if edges[root.first_edge + i].threat == MATE:
            return i
    for i in range(root.edge_count):
        boards[1] = boards[0]
        play(boards[1], edges[root.first_edge + i].move)
        replies = left = legal_moves(boards[1], lists[3])
        while left:
            boards[2] = boards[1]
            play(boards[2], lists[3, left - 1])
            if find_threats(boards[2:], lists[0], legal_moves(boards[2], lists[0]), lists[1], lists[2]) == NONE:
                break
            left -= 1
        if replies and not left:
            return i
    return NONE


@inline
def update_proof(node: Node, nodes: Array, edges: Array) -> None:
    """One lost reply proves a win, by the shortest way. Anything else needs every reply proven."""
    best, plies, complete = LOSS, 0, node.ranked == node.edge_count
    for i in range(node.first_edge, node.first_edge + node.ranked):
        if edges[i].child == NONE or nodes[edges[i].child].proof == ONGOING:
            complete = False
            continue
        result, length = -nodes[edges[i].child].proof, nodes[edges[i].child].plies + 1
        if result > best or (result == best and (length < plies if result == WIN else length > plies)):
            best, plies = result, length
    if best == WIN or complete:
        node.proof, node.plies = best, plies


@inline
def worth(node: Node) -> float:
    """The value of a visited node for its side to move."""
    return node.value_sum / node.visits if node.proof == ONGOING else node.proof + 0.0
