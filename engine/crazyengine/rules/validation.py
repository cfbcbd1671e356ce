"""The conditions that a board must meet before the kernels may trust it.

They are looser than python-chess's `is_valid`: a position need not be reachable, as long as it can be played from.
"""

import chess
from chess.variant import CrazyhouseBoard, ThreeCheckBoard

from crazyengine.errors import InputError
from crazyengine.rules.position import MAX_POCKET
from crazyengine.rules.variants import CHECKS_TO_WIN


def validate_board(board: chess.Board) -> None:
    """Raise an InputError that names the fault if the board cannot be played from."""
    fault = _find_fault(board)
    if fault:
        raise InputError(f"Impossible position {board.fen()!r}: {fault}.")


def _find_fault(board: chess.Board) -> str | None:
    king_fault = _find_king_fault(board)
    if king_fault:
        return king_fault
    if board.pawns & _squares_forbidden_to_pawns(board):
        return "a pawn stands on a back rank"
    if board.was_into_check():
        return "the side that is not to move is in check"
    if isinstance(board, CrazyhouseBoard):
        holds_king = any(pocket.count(chess.KING) for pocket in board.pockets)
        if holds_king or sum(len(pocket) for pocket in board.pockets) > MAX_POCKET:
            return f"the pockets hold a king, or more than {MAX_POCKET} pieces"
    if isinstance(board, ThreeCheckBoard) and not all(0 <= left <= CHECKS_TO_WIN for left in board.remaining_checks):
        return f"each side has 0 to {CHECKS_TO_WIN} checks left"
    return None


def _find_king_fault(board: chess.Board) -> str | None:
    white_kings = chess.popcount(board.kings & board.occupied_co[chess.WHITE])
    black_kings = chess.popcount(board.kings & board.occupied_co[chess.BLACK])
    has_single_king = white_kings + black_kings == 1
    if board.uci_variant == "antichess":
        return None if board.occupied else "the board is empty"
    if board.uci_variant == "horde":
        return None if has_single_king else "one side needs a king, and the horde none"
    if board.uci_variant == "atomic" and has_single_king:
        return None  # The other king has exploded.
    if white_kings != 1 or black_kings != 1 or board.kings & board.promoted:
        return "each side needs one king"
    return None


def _squares_forbidden_to_pawns(board: chess.Board) -> chess.Bitboard:
    """Both back ranks, except that the horde's pawns may stand on their own."""
    forbidden = chess.BB_BACKRANKS
    if board.uci_variant == "horde":
        for color, back_rank in ((chess.WHITE, chess.BB_RANK_1), (chess.BLACK, chess.BB_RANK_8)):
            if board.king(color) is None:
                forbidden &= ~(back_rank & board.occupied_co[color])
    return forbidden
