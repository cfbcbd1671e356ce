"""A line of moves as the page sends it, and a position as the page draws it."""

import contextlib
import random
import re
from collections.abc import Iterable
from typing import Annotated, Self, TypedDict

import chess
from pydantic import Field

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_move
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.arena.game import can_win, claimable_draw, outcome_of
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.web import variants

MAX_PLIES = 1200

Uci = Annotated[str, Field(max_length=5)]


class GameLine(Settings):
    """A start and the moves from there."""

    variant: str
    chess960: bool = False
    fen: str | None = Field(default=None, max_length=200)  # None is the variant's usual start.
    moves: list[Uci] = Field(default=[], max_length=MAX_PLIES)

    @classmethod
    def starting_at(cls, board: chess.Board) -> Self:
        return cls(variant=variant_of(board).name, chess960=board.chess960, fen=board.fen())

    def board(self) -> chess.Board:
        """Play the moves. Raises InputError for an unknown variant, a bad FEN or an illegal move."""
        board = variants.start_board(self.variant, self.fen, self.chess960)
        for text in self.moves:
            board.push(move_or_pass(board, text))
        return board


class LegalMove(TypedDict):
    uci: str
    san: str
    origin: str  # A square, or a dropped piece's letter followed by @.
    targets: list[str]  # Castling has the rook's square, and the king's unless a plain move goes there too.
    promotion: str | None


class SideView(TypedDict):
    pocket: dict[str, int] | None
    checks_to_win: int | None
    can_win: bool  # If not, the opponent's flag is only a draw.


class PositionView(TypedDict):
    fen: str
    pieces: dict[str, str]
    turn: str
    check: str | None  # The square of a king in check.
    last_move: list[str]
    blast: list[str]  # The squares whose pieces the last move has blown up.
    goals: list[str]
    legal: list[LegalMove]
    advice: str  # On how to enter a move.
    white: SideView
    black: SideView
    result: str  # "*" while the game goes on.
    ending: str


def move_or_pass(board: chess.Board, uci: str) -> chess.Move:
    """Read a legal move, or the null move with which a PGN shows a threat. Raises InputError for anything else."""
    return chess.Move.null() if uci == chess.Move.null().uci() else parse_move(board, uci)


def typed_move(board: chess.Board, typed: str) -> chess.Move:
    """Read a move in SAN or in coordinates. A small b is always a file, but other pieces may be in either case."""
    text = re.sub(r"\s|[+#!?]", "", typed)
    with contextlib.suppress(InputError):
        if not text.startswith("B"):
            return parse_move(board, re.sub("[-=]", "", text))
    is_piece = re.match("[nrqkpNRQKPB]|b@", text)
    san = text[0].upper() + text[1:].lower() if is_piece else text.lower()
    with contextlib.suppress(ValueError):
        move = board.parse_san(re.sub("[o0]", "O", san.removeprefix("P")))
        if move and (board.is_capture(move) or "x" not in san):
            return move
    raise InputError(f"{typed} cannot be played here.")


def new_start(variant: str, chess960: bool) -> chess.Board:
    board = variants.start_board(variant)
    if not chess960:
        return board
    if not variants.variant_view(variant)["has_chess960"]:
        raise InputError(f"{variant} has no Chess960.")
    board.set_chess960_pos(random.randrange(960))
    return variants.start_board(variant, board.fen(), chess960=True)


def _result_and_ending(board: chess.Board) -> tuple[str, str]:
    """Judge a position. A draw that could be claimed ends a game at once."""
    if outcome := outcome_of(board):
        ending = outcome.termination.name.lower().replace("_", " ")
        return outcome.result(), variants.own_ending(board) if ending.startswith("variant") else ending
    claim = claimable_draw(board)
    return ("1/2-1/2", claim) if claim else ("*", "")


def view_of(board: chess.Board) -> PositionView:
    king = board.king(board.turn)
    last_move = board.peek() if board.move_stack else None
    result, ending = _result_and_ending(board)
    castles_by_rook = board.chess960 and any(board.generate_castling_moves())
    return PositionView(
        fen=board.fen(),
        pieces={chess.square_name(square): piece.symbol() for square, piece in board.piece_map().items()},
        turn=chess.COLOR_NAMES[board.turn],
        check=chess.square_name(king) if king is not None and board.is_check() else None,
        last_move=_names([last_move.from_square, last_move.to_square] if last_move else []),
        blast=_names(_blast(board) if last_move else []),
        goals=_names(variants.goal_squares(board)),
        legal=[_legal_move(board, move) for move in board.legal_moves],
        advice="To castle, move the king onto its rook." if castles_by_rook else "",
        white=_side(board, chess.WHITE),
        black=_side(board, chess.BLACK),
        result=result,
        ending=ending,
    )


def _names(squares: Iterable[chess.Square]) -> list[str]:
    return [chess.square_name(square) for square in squares]


def _blast(board: chess.Board) -> list[chess.Square]:
    before = board.copy(stack=1)
    move = before.pop()
    if not before.is_capture(move) or board.piece_at(move.to_square):
        return []
    emptied = before.occupied & ~board.occupied & ~chess.BB_SQUARES[move.from_square]
    return list(chess.SquareSet(emptied | chess.BB_SQUARES[move.to_square]))


def _legal_move(board: chess.Board, move: chess.Move) -> LegalMove:
    targets = [move.to_square]
    if board.is_castling(move):
        rank = chess.square_rank(move.from_square)
        king_file, rook_file = (6, 7) if board.is_kingside_castling(move) else (2, 0)
        other_target = chess.square(king_file if board.chess960 else rook_file, rank)
        if not board.chess960 or chess.square_distance(move.from_square, other_target) > 1:
            targets.append(other_target)
    return LegalMove(
        uci=move.uci(),
        san=board.san(move),
        origin=move.uci()[:2],
        targets=_names(dict.fromkeys(targets)),
        promotion=chess.piece_symbol(move.promotion) if move.promotion else None,
    )


def _side(board: chess.Board, color: chess.Color) -> SideView:
    return SideView(
        pocket=variants.pocket_of(board, color),
        checks_to_win=variants.checks_to_win(board, color),
        can_win=can_win(board, color),
    )
