"""All that the page's server knows of variants. The page itself knows none, and draws what it is told here."""

from typing import TypedDict

import chess
from chess.variant import CrazyhouseBoard, ThreeCheckBoard

from crazyengine.rules.boards import parse_fen
from crazyengine.rules.lookup import stored_variant
from crazyengine.rules.variants import variant_of

_ENDINGS = {
    "kingofthehill": "king on the hill",
    "3check": "third check",
    "antichess": "nothing left to move",
    "atomic": "king exploded",
    "horde": "horde destroyed",
    "racingkings": "race finished",
}


class VariantView(TypedDict):
    name: str
    title: str
    has_chess960: bool
    is_one_sided: bool  # Both sides start at the bottom, so the board is not turned for Black.


def start_board(variant: str, fen: str | None = None, chess960: bool = False) -> chess.Board:
    """Return the board of a FEN, or the usual start. Raises InputError for an unknown variant or a bad FEN."""
    found = stored_variant(variant)
    return parse_fen(fen or found.board_class.starting_fen, found, chess960)


def variant_view(variant: str) -> VariantView:
    board = start_board(variant)
    return VariantView(
        name=variant,
        title="Chess" if board.aliases[0] == "Standard" else board.aliases[0],
        has_chess960=variant_of(board).has_chess960,
        is_one_sided=variant_of(board).traits.races_up,
    )


def goal_squares(board: chess.Board) -> chess.SquareSet:
    """Return the squares on which a piece of either side wins."""
    white_region, black_region = variant_of(board).rules.flag_region
    return chess.SquareSet(white_region | black_region)


def pocket_of(board: chess.Board, color: chess.Color) -> dict[str, int] | None:
    if not isinstance(board, CrazyhouseBoard):
        return None
    holds_kings = any(pocket.count(chess.KING) for pocket in board.pockets)
    kinds = chess.PIECE_TYPES if holds_kings else chess.PIECE_TYPES[:-1]
    return {chess.piece_symbol(kind): board.pockets[color].count(kind) for kind in kinds}


def checks_to_win(board: chess.Board, color: chess.Color) -> int | None:
    return board.remaining_checks[color] if isinstance(board, ThreeCheckBoard) else None


def own_ending(board: chess.Board) -> str:
    """Return why a game has ended by a rule of its variant."""
    return _ENDINGS.get(variant_of(board).name, "the variant's rule")
