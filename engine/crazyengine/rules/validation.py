"""The conditions that a board must meet before the kernels may trust it.

They are looser than python-chess's `is_valid`: a position need not be reachable, as long as it can be played from.
"""

import chess
from chess.variant import CrazyhouseBoard, ThreeCheckBoard

from crazyengine.errors import InputError
from crazyengine.rules.position import MAX_POCKET
from crazyengine.rules.variants import Variant, variant_of


def validate_board(board: chess.Board) -> None:
    """Raise an InputError that names the fault if the board cannot be played from."""
    fault = position_fault(board)
    if fault:
        raise InputError(f"Impossible position {board.fen()!r}: {fault}.")


def position_fault(board: chess.Board) -> str | None:
    variant = variant_of(board)
    traits = variant.traits
    king_fault = _find_king_fault(board, variant)
    if king_fault:
        return king_fault
    if board.pawns & _squares_forbidden_to_pawns(board, variant):
        return "a pawn stands on a back rank"
    if _can_take_king(board, variant):
        return "the side that is not to move is in check"
    if isinstance(board, CrazyhouseBoard):
        holds_king = traits.has_true_kings and any(pocket.count(chess.KING) for pocket in board.pockets)
        if holds_king or sum(len(pocket) for pocket in board.pockets) > MAX_POCKET:
            return f"the pockets hold a king, or more than {MAX_POCKET} pieces"
    most_checks = traits.checks_to_win
    if isinstance(board, ThreeCheckBoard) and not all(0 <= left <= most_checks for left in board.remaining_checks):
        return f"each side has 0 to {most_checks} checks left"
    return None


def _find_king_fault(board: chess.Board, variant: Variant) -> str | None:
    traits = variant.traits
    is_atomic = variant.rules.as_on_lichess and traits.has_pseudo_royals
    kings = sorted(chess.popcount(board.pieces_mask(chess.KING, color)) for color in chess.COLORS)
    if not (traits.has_true_kings or is_atomic):
        return None if board.occupied or not variant.rules.as_on_lichess else "the board is empty"
    if traits.has_horde:
        return None if kings == [0, traits.true_kings] else "one side needs a king, and the horde none"
    if is_atomic and kings == [0, 1]:
        return None  # The other king has exploded.
    if kings != [1, 1] or board.kings & board.promoted:
        return "each side needs one king"
    return None


def _squares_forbidden_to_pawns(board: chess.Board, variant: Variant) -> chess.Bitboard:
    """Both back ranks, except that a horde's pawns may stand on their own. A designer may put pawns anywhere."""
    if not (variant.rules.as_on_lichess or variant.traits.has_standard_rules):
        return chess.BB_EMPTY
    forbidden = chess.BB_BACKRANKS
    if variant.traits.has_horde:
        for color, back_rank in ((chess.WHITE, chess.BB_RANK_1), (chess.BLACK, chess.BB_RANK_8)):
            if board.king(color) is None:
                forbidden &= ~(back_rank & board.occupied_co[color])
    return forbidden


def _can_take_king(board: chess.Board, variant: Variant) -> bool:
    if variant.rules.as_on_lichess:
        return board.was_into_check()
    king = board.king(not board.turn)
    return variant.traits.has_true_kings and king is not None and board.is_attacked_by(board.turn, king)
