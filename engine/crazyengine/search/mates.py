"""Finding checks and short mates by the rules alone, so that the search never overlooks one whatever its priors are.

A variant's own way to win, such as a third check or a king on the hill, counts as a mate here.
"""

from crazyengine.jit import Array, constant, inline, kernel
from crazyengine.rules.attacks import bishop_attacks, pawn_attacks, piece_attacks, rook_attacks, within_a_step
from crazyengine.rules.bitboards import ALL_SQUARES, bit
from crazyengine.rules.checks import checkers, king_blockers
from crazyengine.rules.goals import LOSS, ONGOING, flag_pieces, variant_outcome
from crazyengine.rules.movegen import legal_moves, legal_moves_between
from crazyengine.rules.moves import NORMAL, dropped_piece, is_drop, kind_of, origin_of, target_of
from crazyengine.rules.play import play
from crazyengine.rules.position import (
    KING,
    KNIGHT,
    NO_SQUARE,
    Position,
    king_square,
    occupied,
    piece_at,
    pieces_of,
    side_to_move,
)
from crazyengine.rules.pseudo_royals import pseudo_royals
from crazyengine.rules.table import has_king, has_standard_rules, rules_of
from crazyengine.search.scratch import MoveScratch, SearchScratch
from crazyengine.search.tree import NONE, Node

# The effects that a move can have.
NO_CHECK = constant(0)
CHECK = constant(1)
MATE = constant(2)


@kernel
def _effect_of(position: Position, move: int, next_position: Array, replies: Array) -> int:
    """Play a move to see its effect."""
    next_position[0] = position
    after = next_position[0]
    play(after, move)
    if not has_standard_rules(after):
        result = variant_outcome(after)
        if result != ONGOING:
            return MATE if result == LOSS else NO_CHECK
    if not checkers(after):
        return NO_CHECK

    # Most checks are answered by a step of the king, which is the cheapest move to find.
    if legal_moves_between(after, after.pieces[KING], ALL_SQUARES, replies) or legal_moves(after, replies):
        return CHECK
    return MATE if rules_of(after).checkmate_value == LOSS else NO_CHECK


@inline
def _squares_of_variant_effects(position: Position) -> tuple[int, int]:
    """The origins and the targets with which any move may win or give check by a variant's own rule."""
    rules = rules_of(position)
    us = side_to_move(position)
    origins = 0
    targets = 0
    if rules.has_flags:
        region = rules.flag_region[us]
        origins = flag_pieces(position, us) & (~position.pieces[KING] | within_a_step(region))
        origins |= region & ~occupied(position)  # For drops.
    if rules.blast_on_capture:
        # An explosion may take the king, or open a line to it. A king gives check by stepping away from the other.
        targets = position.colors[us ^ 1]
        origins |= pieces_of(position, us, KING) & within_a_step(pieces_of(position, us ^ 1, KING))
    elif rules.has_extinction and rules.extinction_value == LOSS:
        targets = pseudo_royals(position, us ^ 1)
    if rules.has_pseudo_royals:
        kings = pieces_of(position, us ^ 1, KING) if has_king(position, us ^ 1) else 0
        origins |= ALL_SQUARES if pseudo_royals(position, us ^ 1) & ~kings else 0
    return origins, targets


@kernel
def find_checks_and_mates(position: Position, move_count: int, scratch: MoveScratch) -> int:
    """Fill in the effects of the first `move_count` of `scratch.moves`. Returns the index of a mate, or NONE.

    Playing a move is slow, so only those moves are played that could give check or win.
    """
    them = side_to_move(position) ^ 1
    origins_to_try, targets_to_try = _squares_of_variant_effects(position)
    king = 0  # Without a king, this only has a few moves tried in vain.
    if has_king(position, them):
        king = king_square(position, them)
        origins_to_try |= king_blockers(position, them)

    # From these squares a piece of each kind would check. Taking en passant may uncover a check.
    pawn_checks = pawn_attacks(bit(king), them)
    if position.en_passant != NO_SQUARE:
        pawn_checks |= bit(position.en_passant)
    knight_checks = piece_attacks(KNIGHT, them, king, occupied(position))
    bishop_checks = bishop_attacks(king, occupied(position))
    rook_checks = rook_attacks(king, occupied(position))
    queen_checks = bishop_checks | rook_checks
    check_squares_by_piece = (pawn_checks, knight_checks, bishop_checks, rook_checks, queen_checks, 0)
    any_check_square = pawn_checks | knight_checks | queen_checks

    mate = NONE
    for i in range(move_count):
        move = scratch.moves[i]
        target = bit(target_of(move))
        must_be_tried = (bit(origin_of(move)) & origins_to_try) | (target & targets_to_try) != 0
        promotes_or_castles = (kind_of(move) != NORMAL) & (not is_drop(move))
        may_check = must_be_tried | promotes_or_castles
        if not may_check and target & any_check_square:
            piece = dropped_piece(move) if is_drop(move) else piece_at(position, origin_of(move))
            may_check = target & check_squares_by_piece[piece] != 0
        scratch.effects[i] = NO_CHECK
        if may_check:
            scratch.effects[i] = _effect_of(position, move, scratch.next_position, scratch.replies)
            if scratch.effects[i] == MATE:
                mate = i
    return mate


@inline
def _mates_in_two(position: Position, move: int, scratch: SearchScratch) -> bool:
    """Whether the opponent has replies to a move, and each of them allows a mate in one."""
    scratch.after_move[0] = position
    play(scratch.after_move[0], move)
    reply_count = legal_moves(scratch.after_move[0], scratch.replies)
    for i in range(reply_count - 1, -1, -1):
        scratch.after_reply[0] = scratch.after_move[0]
        after_reply = scratch.after_reply[0]
        play(after_reply, scratch.replies[i])
        move_count = legal_moves(after_reply, scratch.moves.moves)
        if find_checks_and_mates(after_reply, move_count, scratch.moves) == NONE:
            return False
    return reply_count > 0


@kernel
def find_short_mate(position: Position, node: Node, edges: Array, scratch: SearchScratch, in_two: bool) -> int:
    """Which of the node's moves, counted from 0, mates in one, or else with `in_two` in two. NONE if none does."""
    # The node's moves may not have been tried when it was expanded.
    for i in range(node.edge_count):
        scratch.moves.moves[i] = edges[node.first_edge + i].move
    find_checks_and_mates(position, node.edge_count, scratch.moves)
    for i in range(node.edge_count):
        if scratch.moves.effects[i] == MATE:
            return i
    if in_two:
        for i in range(node.edge_count):
            if _mates_in_two(position, edges[node.first_edge + i].move, scratch):
                return i
    return NONE
