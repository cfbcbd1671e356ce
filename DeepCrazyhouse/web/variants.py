"""All that the page's server knows of variants. The page itself knows none, and draws what it is told here."""

from typing import TypedDict

import chess
from chess.variant import CrazyhouseBoard, KingOfTheHillBoard, RacingKingsBoard, ThreeCheckBoard

from crazyengine.errors import unknown_name
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import VARIANTS, VARIANTS_WITHOUT_CHESS960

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
    if variant not in VARIANTS:
        raise unknown_name("variant", variant, VARIANTS)
    rules = VARIANTS[variant]
    return parse_fen(fen or rules.board_class.starting_fen, rules, chess960)


def variant_view(variant: str) -> VariantView:
    board = start_board(variant)
    lower_half = chess.BB_RANK_1 | chess.BB_RANK_2 | chess.BB_RANK_3 | chess.BB_RANK_4
    return VariantView(
        name=variant,
        title="Chess" if board.aliases[0] == "Standard" else board.aliases[0],
        has_chess960=variant not in VARIANTS_WITHOUT_CHESS960,
        is_one_sided=not board.occupied & ~lower_half,
    )


def goal_squares(board: chess.Board) -> chess.SquareSet:
    """Return the squares on which a king wins."""
    if isinstance(board, KingOfTheHillBoard):
        return chess.SquareSet(chess.BB_CENTER)
    return chess.SquareSet(chess.BB_RANK_8 if isinstance(board, RacingKingsBoard) else chess.BB_EMPTY)


def pocket_of(board: chess.Board, color: chess.Color) -> dict[str, int] | None:
    if not isinstance(board, CrazyhouseBoard):
        return None
    return {chess.piece_symbol(kind): board.pockets[color].count(kind) for kind in chess.PIECE_TYPES[:-1]}


def checks_to_win(board: chess.Board, color: chess.Color) -> int | None:
    return board.remaining_checks[color] if isinstance(board, ThreeCheckBoard) else None


def own_ending(board: chess.Board) -> str:
    """Return why a game has ended by a rule of its variant."""
    return _ENDINGS.get(str(board.uci_variant), "the variant's rule")
