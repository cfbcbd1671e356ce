"""The legal move generator.

For a side with a true king, checks narrow the targets, and pinned pieces stay on their line. Any other side gets the
pseudo-legal moves. A variant without the standard rules then removes from that list what its record forbids.

The generators write into the buffer `moves`, which is MAX_MOVES long, and return the number of moves. They generate
only moves that start on a square of the bitboard `origins` and end on a square of `targets`. En passant may have its
own targets, because it is the one capture that ends on an empty square.
"""

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.attacks import BETWEEN, attackers, forward
from crazyengine.rules.bitboards import ALL_SQUARES, bit, lowest_bit, lsb, popcount
from crazyengine.rules.checks import gives_check, king_blockers
from crazyengine.rules.goals import ONGOING, must_draw_level, variant_outcome
from crazyengine.rules.moves import NORMAL, is_drop, kind_of, origin_of, target_of
from crazyengine.rules.piece_moves import (
    add_castling,
    add_commoner_moves,
    add_drops,
    add_en_passant,
    add_king_steps,
    add_piece_moves,
)
from crazyengine.rules.position import (
    KING,
    NO_SQUARE,
    PAWN,
    Position,
    king_square,
    occupied,
    pieces_of,
    side_to_move,
    third_rank,
)
from crazyengine.rules.pseudo_royals import pseudo_royals, risky_origins, spares_pseudo_royals
from crazyengine.rules.table import has_standard_rules, has_true_king, rules_of


@kernel
def _moves_with_true_king(position: Position, origins: int, targets: int, en_passant_targets: int, moves: Array) -> int:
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
    if position.en_passant != NO_SQUARE and en_passant_targets & bit(position.en_passant):
        count = add_en_passant(position, king, origins & our_pieces, moves, count)

    # No other piece can answer a double check. A single check can be captured or blocked.
    if popcount(checking) > 1:
        return count
    if checking:
        targets &= checking | BETWEEN[king, lsb(checking)]
    pinned = king_blockers(position, us)
    count = add_piece_moves(position, king, pinned, origins & our_pieces, targets & ~our_pieces, moves, count)
    if rules_of(position).piece_drops:
        count = add_drops(position, origins & targets & ~occupied(position), moves, count)
    return count


@kernel
def _pseudo_legal_moves(position: Position, origins: int, targets: int, en_passant_targets: int, moves: Array) -> int:
    """Generate the moves and drops of a side without a true king."""
    our_pieces = position.colors[position.side]
    pinned = 0
    count = 0
    count = add_piece_moves(position, NO_SQUARE, pinned, origins & our_pieces, targets & ~our_pieces, moves, count)
    if position.en_passant != NO_SQUARE and en_passant_targets & bit(position.en_passant):
        count = add_en_passant(position, NO_SQUARE, origins & our_pieces, moves, count)
    count = add_commoner_moves(position, origins, targets, moves, count)
    if rules_of(position).piece_drops:
        count = add_drops(position, origins & targets & ~occupied(position), moves, count)
    return count


@inline
def _remove_forbidden_checks(position: Position, moves: Array, candidates: int) -> int:
    only_drops = rules_of(position).checking
    count = 0
    for i in range(candidates):
        if (only_drops and not is_drop(moves[i])) or not gives_check(position, moves[i]):
            moves[count] = moves[i]
            count += 1
    return count


@inline
def _remove_exposures(position: Position, moves: Array, candidates: int) -> int:
    """Remove the moves that leave a pseudo-royal piece under attack."""
    us = side_to_move(position)
    ours = pseudo_royals(position, us)
    theirs = pseudo_royals(position, us ^ 1)
    origins_to_test = risky_origins(position, ours)
    targets_to_test = position.colors[us ^ 1] | (0 if position.en_passant == NO_SQUARE else bit(position.en_passant))
    count = 0
    for i in range(candidates):
        move = moves[i]
        is_risky = bit(origin_of(move)) & origins_to_test | bit(target_of(move)) & targets_to_test != 0
        is_harmless = not is_risky and kind_of(move) == NORMAL and not is_drop(move)
        if is_harmless or spares_pseudo_royals(position, move, ours, theirs):
            moves[count] = move
            count += 1
    return count


@kernel
def _allowed_moves(position: Position, origins: int, targets: int, en_passant_targets: int, moves: Array) -> int:
    """Generate the moves that are legal unless the game is over, or a capture takes precedence."""
    rules = rules_of(position)
    if has_true_king(position, position.side):
        count = _moves_with_true_king(position, origins, targets, en_passant_targets, moves)
    else:
        count = _pseudo_legal_moves(position, origins, targets, en_passant_targets, moves)
    if not (rules.checking and rules.drop_checks) and has_true_king(position, position.side ^ 1):
        count = _remove_forbidden_checks(position, moves, count)
    if rules.has_pseudo_royals:
        count = _remove_exposures(position, moves, count)
    return count


@kernel
def _playable_moves(position: Position, origins: int, targets: int, moves: Array) -> int:
    """Generate the moves that are legal unless the game is over."""
    if rules_of(position).must_capture:
        their_pieces = position.colors[position.side ^ 1]
        captures = _allowed_moves(position, ALL_SQUARES, their_pieces, ALL_SQUARES, moves)
        if captures and origins & targets == ALL_SQUARES:
            return captures
        if captures:
            return _allowed_moves(position, origins, targets & their_pieces, targets, moves)
    return _allowed_moves(position, origins, targets, targets, moves)


@kernel
def _variant_moves(position: Position, origins: int, targets: int, moves: Array) -> int:
    """Generate the legal moves of a variant that does not have the standard rules."""
    if variant_outcome(position) != ONGOING:
        return 0
    if must_draw_level(position):
        flag_region = rules_of(position).flag_region[position.side]
        if not _playable_moves(position, position.pieces[KING], flag_region, moves):
            return 0
    return _playable_moves(position, origins, targets, moves)


@inline
def legal_moves_between(position: Position, origins: int, targets: int, moves: Array) -> int:
    """Write the legal moves from `origins` to `targets` into `moves`, and return their number.

    A drop's square must be in both sets. There are no moves once a variant's own rule has ended the game.
    """
    if has_standard_rules(position):
        return _moves_with_true_king(position, origins, targets, targets, moves)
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
