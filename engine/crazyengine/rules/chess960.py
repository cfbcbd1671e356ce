"""Telling a Chess960 position from a chess position with stale castling rights, where only the FEN is known."""

import chess

_STANDARD_BACK_RANK = "RNBQKBNR"
_BACK_RANKS = {chess.WHITE: chess.BB_RANK_1, chess.BLACK: chess.BB_RANK_8}
_MIN_MISPLACED_ON_BOTH_SIDES = 2
_MIN_MISPLACED_ON_ONE_SIDE = 4


def looks_like_chess960(board: chess.Board, castling_field: str) -> bool:
    """Whether a FEN's castling rights, which standard chess does not allow, are meant as those of Chess960.

    File letters prove it. KQkq does not, because position editors often leave it standing after a king or a rook has
    moved. With those letters, the back ranks must look shuffled as well.
    """
    letters = set(castling_field)
    if letters - set("KQkq"):
        return True
    as_chess960 = board.copy()
    as_chess960.chess960 = True
    rights = as_chess960.clean_castling_rights()
    if chess.popcount(rights) < len(letters):
        return False  # One right has no rook even in Chess960, so nobody kept the letters up to date.

    misplaced = {color: _misplaced_pieces(board, color) for color in chess.COLORS}
    has_four_mirrored_rights = chess.popcount(rights) == 4 and rights == chess.flip_vertical(rights)
    misplaced_alike = misplaced[chess.WHITE] & misplaced[chess.BLACK]
    if has_four_mirrored_rights and len(misplaced_alike) >= _MIN_MISPLACED_ON_BOTH_SIDES:
        return True  # Both sides began with the same shuffle.

    nonstandard_rights = rights & ~board.clean_castling_rights()
    for color, rank in _BACK_RANKS.items():
        is_rank_full = board.occupied_co[color] & rank == rank
        looks_shuffled = is_rank_full or len(misplaced[color]) >= _MIN_MISPLACED_ON_ONE_SIDE
        if nonstandard_rights & rank and looks_shuffled:
            return True
    return False


def _misplaced_pieces(board: chess.Board, color: chess.Color) -> set[tuple[int, str]]:
    """The file and letter of each piece on a side's back rank that does not start there in standard chess."""
    pieces = board.piece_map(mask=_BACK_RANKS[color] & board.occupied_co[color])
    placement = {(chess.square_file(square), piece.symbol().upper()) for square, piece in pieces.items()}
    return placement - set(enumerate(_STANDARD_BACK_RANK))
