"""The legal move generator.

Under the standard rules only legal moves are generated: checks narrow the targets, and pinned pieces stay on their
line. The other variants start from that list, or from the pseudo-legal moves, and remove what their rules forbid.

The generators write into the buffer `moves`, which is MAX_MOVES long, and return the number of moves. They generate
only moves that start on a square of the bitboard `origins` and end on a square of `targets`.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import BETWEEN, KING_ATTACKS, attackers, forward
from crazyengine.rules.bitboards import ALL_SQUARES, bit, lowest_bit, lsb, popcount
from crazyengine.rules.checks import checkers, checkers_at, gives_check, king_blockers
from crazyengine.rules.moves import en_passant_victim, origin_of, target_of
from crazyengine.rules.outcome import ONGOING, variant_outcome
from crazyengine.rules.piece_moves import add_castling, add_drops, add_en_passant, add_king_steps, add_piece_moves
from crazyengine.rules.position import (
    KING,
    NO_SQUARE,
    PAWN,
    QUEEN,
    Position,
    king_square,
    occupied,
    pieces_of,
    side_to_move,
    third_rank,
)
from crazyengine.rules.variants import ANTICHESS, ATOMIC, RACING_KINGS, has_king, has_pockets, has_standard_rules


@kernel
def _standard_moves(position: Position, origins: int, targets: int, moves: Array) -> int:
    """Generate the moves and drops that do not leave the king in check."""
    us = side_to_move(position)
    our_pieces = position.colors[us]
    king = king_square(position, us)
    checking = attackers(position, us ^ 1, king, occupied(position))

    count = 0
    if origins & bit(king):
        count = add_king_steps(position, king, targets, moves, count)
        if not checking:
            count = add_castling(position, king, targets, moves, count)
    if position.en_passant != NO_SQUARE and targets & bit(position.en_passant):
        count = add_en_passant(position, king, origins & our_pieces, moves, count)

    # No other piece can answer a double check. A single check can be captured or blocked.
    if popcount(checking) > 1:
        return count
    if checking:
        targets &= checking | BETWEEN[king, lsb(checking)]
    pinned = king_blockers(position, us)
    count = add_piece_moves(position, QUEEN, king, pinned, origins & our_pieces, targets & ~our_pieces, moves, count)
    if has_pockets(position):
        count = add_drops(position, origins & targets & ~occupied(position), moves, count)
    return count


@kernel
def _pseudo_legal_moves(position: Position, origins: int, targets: int, en_passant_targets: int, moves: Array) -> int:
    """Generate moves without regard for checks. The king's are left out, except in antichess.

    En passant has its own targets, because it is the one capture that ends on an empty square.
    """
    our_pieces = position.colors[position.side]
    origins &= our_pieces
    last_piece = KING if position.variant == ANTICHESS else QUEEN
    pinned = 0
    count = 0
    count = add_piece_moves(position, last_piece, NO_SQUARE, pinned, origins, targets & ~our_pieces, moves, count)
    if position.en_passant != NO_SQUARE and en_passant_targets & bit(position.en_passant):
        count = add_en_passant(position, NO_SQUARE, origins, moves, count)
    return count


@inline
def _is_legal_in_atomic(position: Position, move: int) -> bool:
    """Whether a pseudo-legal move of a piece other than the king is legal."""
    us = side_to_move(position)
    origin = origin_of(move)
    target = target_of(move)
    king = king_square(position, us)
    is_en_passant = target == position.en_passant and position.pieces[PAWN] & bit(origin) != 0

    exploded = 0
    if is_en_passant or position.colors[us ^ 1] & bit(target):
        exploded = (KING_ATTACKS[target] & ~position.pieces[PAWN]) | bit(target)
    if is_en_passant:
        exploded |= bit(en_passant_victim(target))
    if exploded & position.pieces[KING]:
        # Blowing up the other king wins even in check, as long as our own king survives.
        return not exploded & bit(king)
    occupancy = ((occupied(position) ^ bit(origin)) | bit(target)) & ~exploded
    return not checkers_at(position, king, occupancy) & ~exploded


@inline
def _variant_allows(position: Position, move: int) -> bool:
    if position.variant == ATOMIC:
        return _is_legal_in_atomic(position, move)
    if position.variant == RACING_KINGS:
        return not gives_check(position, move)
    return True


@kernel
def _variant_moves(position: Position, origins: int, targets: int, moves: Array) -> int:
    """Generate the legal moves of a variant that does not have the standard rules."""
    if variant_outcome(position) != ONGOING:
        return 0
    us = side_to_move(position)
    if position.variant == ANTICHESS:
        # A side that can capture anywhere on the board must capture.
        their_pieces = position.colors[us ^ 1]
        if _pseudo_legal_moves(position, ALL_SQUARES, their_pieces, ALL_SQUARES, moves):
            return _pseudo_legal_moves(position, origins, targets & their_pieces, targets, moves)

    if position.variant == ATOMIC or not has_king(position, us):
        candidates = _pseudo_legal_moves(position, origins, targets, targets, moves)
    else:
        candidates = _standard_moves(position, origins, targets, moves)
    count = 0
    for i in range(candidates):
        if _variant_allows(position, moves[i]):
            moves[count] = moves[i]
            count += 1

    if position.variant == ATOMIC and origins & pieces_of(position, us, KING):
        # An atomic king steps only to empty squares, since it would explode in a capture.
        king = king_square(position, us)
        count = add_king_steps(position, king, targets & ~occupied(position), moves, count)
        if not checkers(position):
            count = add_castling(position, king, targets, moves, count)
    return count


@inline
def legal_moves_between(position: Position, origins: int, targets: int, moves: Array) -> int:
    """Write the legal moves from `origins` to `targets` into `moves`, and return their number.

    A drop's square must be in both sets. There are no moves once a variant's own rule has ended the game.
    """
    if has_standard_rules(position):
        return _standard_moves(position, origins, targets, moves)
    return _variant_moves(position, origins, targets, moves)


@inline
def legal_moves(position: Position, moves: Array) -> int:
    """Write all legal moves into `moves`, and return their number."""
    return legal_moves_between(position, ALL_SQUARES, ALL_SQUARES, moves)


@inline
def is_legal(position: Position, move: int, scratch: Array) -> bool:
    """Whether a move, which may be any 16-bit number, is legal. The buffer `scratch` is MAX_MOVES long."""
    count = legal_moves_between(position, bit(origin_of(move)), bit(target_of(move)), scratch)
    found = False
    for i in range(count):
        found |= scratch[i] == move
    return found


@inline
def legal_origins(position: Position, origins: int, target: int) -> int:
    """The squares among `origins` from which a piece may legally go to `target`, apart from castling and en passant.

    This lets the PGN reader resolve most moves without a move list. It knows only the standard rules.
    """
    us = side_to_move(position)
    occupancy = occupied(position)
    if position.colors[us] & bit(target):
        return 0
    candidates = attackers(position, us, target, occupancy)
    if not occupancy & bit(target):
        # Pawns reach an empty square by a push, not by a capture.
        behind = forward(bit(target), us ^ 1)
        behind |= forward(behind & third_rank(us) & ~occupancy, us ^ 1)
        candidates = (candidates & ~position.pieces[PAWN]) | (behind & pieces_of(position, us, PAWN))
    candidates &= origins

    king = king_square(position, us)
    legal = candidates
    while candidates:
        origin_bit = lowest_bit(candidates)
        candidates ^= origin_bit
        king_after = target if origin_bit == bit(king) else king
        occupancy_after = (occupancy ^ origin_bit) | bit(target)
        if attackers(position, us ^ 1, king_after, occupancy_after) & ~bit(target):
            legal ^= origin_bit
    return legal
