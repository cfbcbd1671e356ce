"""A game as the page sends it, and a position as the page draws it."""

import random
from typing import Annotated, TypedDict

import chess
from chess.variant import CrazyhouseBoard, ThreeCheckBoard
from pydantic import Field

from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.boards import parse_fen, parse_move
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.arena.game import Game, can_win, outcome_of
from DeepCrazyhouse.settings import Settings

MAX_PLIES = 1200

_ENDINGS = {
    "kingofthehill": "king on the hill",
    "3check": "third check",
    "antichess": "nothing left to move",
    "atomic": "king exploded",
    "horde": "horde destroyed",
    "racingkings": "race finished",
}


class GameLine(Settings):
    """A start and the moves from there."""

    variant: str
    chess960: bool = False
    fen: str | None = Field(default=None, max_length=200)  # None is the variant's usual start.
    moves: list[Annotated[str, Field(max_length=5)]] = Field(default=[], max_length=MAX_PLIES)

    def board(self) -> chess.Board:
        """Play the moves. Raises InputError for an unknown variant, a bad FEN or an illegal move."""
        if self.variant not in VARIANTS:
            raise unknown_name("variant", self.variant, VARIANTS)
        variant = VARIANTS[self.variant]
        board = parse_fen(self.fen or variant.board_class.starting_fen, variant, self.chess960)
        for text in self.moves:
            board.push(parse_move(board, text))
        return board


class LegalMove(TypedDict):
    uci: str
    san: str
    origin: str  # A square, or a dropped piece's letter followed by @.
    targets: list[str]  # Castling has the king's square and the rook's.
    promotion: str | None


class SideView(TypedDict):
    pocket: dict[str, int] | None
    checks: int | None  # Those given.
    can_win: bool  # If not, the opponent's flag is only a draw.


class PositionView(TypedDict):
    fen: str
    pieces: dict[str, str]
    turn: str
    check: str | None  # The square of a king in check.
    last_move: list[str]
    legal: list[LegalMove]
    white: SideView
    black: SideView
    result: str  # "*" while the game goes on.
    ending: str


class MoveLabel(TypedDict):
    san: str
    number: int
    white: bool


def new_game(variant: str, chess960: bool) -> GameLine:
    board = GameLine(variant=variant).board()
    if chess960:
        if variant in VARIANTS_WITHOUT_CHESS960:
            raise InputError(f"{variant} has no Chess960.")
        board.set_chess960_pos(random.randrange(960))
        board = parse_fen(board.fen(), VARIANTS[variant], chess960=True)
    return GameLine(variant=variant, chess960=chess960, fen=board.fen())


def move_labels(board: chess.Board) -> list[MoveLabel]:
    replayed = board.root().copy()
    labels = []
    for move in board.move_stack:
        labels.append(MoveLabel(san=replayed.san(move), number=replayed.fullmove_number, white=replayed.turn))
        replayed.push(move)
    return labels


def view_of(board: chess.Board) -> PositionView:
    king = board.king(board.turn)
    last_squares = (board.peek().from_square, board.peek().to_square) if board.move_stack else ()
    referee = Game(board)
    outcome = outcome_of(board)
    ending = outcome.termination.name.lower().replace("_", " ") if outcome else referee.termination
    return PositionView(
        fen=board.fen(),
        pieces={chess.square_name(square): piece.symbol() for square, piece in board.piece_map().items()},
        turn=chess.COLOR_NAMES[board.turn],
        check=chess.square_name(king) if king is not None and board.is_check() else None,
        last_move=[chess.square_name(square) for square in last_squares],
        legal=[_legal_move(board, move) for move in board.legal_moves],
        white=_side(board, chess.WHITE),
        black=_side(board, chess.BLACK),
        result=outcome.result() if outcome else referee.result,
        ending=_ENDINGS[str(board.uci_variant)] if ending.startswith("variant") else ending,
    )


def _legal_move(board: chess.Board, move: chess.Move) -> LegalMove:
    targets = [move.to_square]
    if board.is_castling(move) and not board.chess960:
        rook_file = 7 if board.is_kingside_castling(move) else 0
        targets.append(chess.square(rook_file, chess.square_rank(move.from_square)))
    return LegalMove(
        uci=move.uci(),
        san=board.san(move),
        origin=move.uci()[:2],
        targets=[chess.square_name(square) for square in targets],
        promotion=chess.piece_symbol(move.promotion) if move.promotion else None,
    )


def _side(board: chess.Board, color: chess.Color) -> SideView:
    side = SideView(pocket=None, checks=None, can_win=can_win(board, color))
    if isinstance(board, CrazyhouseBoard):
        side["pocket"] = {chess.piece_symbol(kind): board.pockets[color].count(kind) for kind in chess.PIECE_TYPES[:-1]}
    if isinstance(board, ThreeCheckBoard):
        side["checks"] = CHECKS_TO_WIN - board.remaining_checks[color]
    return side
