"""Conversions between python-chess's boards and moves, which users hold, and the records and numbers of the kernels.

Every board is validated on its way in.
"""

import operator
import re

import chess
import numpy as np
from chess.variant import CrazyhouseBoard, CrazyhousePocket, ThreeCheckBoard

from crazyengine.errors import InputError
from crazyengine.jit import Array, as_python, constant, interpret
from crazyengine.rules import moves as move_kernels
from crazyengine.rules.chess960 import looks_like_chess960
from crazyengine.rules.moves import CASTLE, NORMAL
from crazyengine.rules.play import play_sequence
from crazyengine.rules.playable import usable_en_passant
from crazyengine.rules.position import BLACK, MAX_COUNTER, MAX_POCKET, NO_SQUARE, POSITION, WHITE
from crazyengine.rules.record import PIECE_LETTERS
from crazyengine.rules.validation import validate_board
from crazyengine.rules.variants import Variant, variant_of, variant_with_code

# python-chess's colours and piece types, in the order of the arrays in a position.
_COLORS = (chess.WHITE, chess.BLACK)
_POCKET_SLOTS = [(color, piece) for color in _COLORS for piece in chess.PIECE_TYPES]

# The engine converts moves while the compiler is busy with its search.
_pack_move = as_python(move_kernels.pack_move)
_pack_drop = as_python(move_kernels.pack_drop)
_dropped_piece = as_python(move_kernels.dropped_piece)
_usable_en_passant = interpret(usable_en_passant)
_origin_of = as_python(move_kernels.origin_of)
_target_of = as_python(move_kernels.target_of)
_kind_of = as_python(move_kernels.kind_of)
_castled_king = as_python(move_kernels.castled_king)


def parse_fen(fen: str, variant: Variant, chess960: bool = False) -> chess.Board:
    """Read a FEN as engines and sites write it. Raises InputError if it is malformed or cannot be played from."""
    # An empty pocket means nothing to any variant, and python-chess does not know its spelling "[-]".
    without_empty_pocket = re.sub(r" ?\[-?\]", "", " ".join(fen.split()))
    fields = without_empty_pocket.replace(" [", "[").split()
    if len(fields) == 1:
        fields.append("w")
    try:
        board = variant.board_class(" ".join(fields), chess960=chess960)
    except ValueError as error:
        reason = str(error).partition(":")[0]
        raise InputError(f"Bad FEN {fen!r}: {reason}.") from None
    board.castling_rights &= variant.traits.castling_ranks  # Some sites write rights where nobody may castle.
    if not chess960 and board.has_chess960_castling_rights():
        board.chess960 = looks_like_chess960(board, castling_field=fields[2])
        board.castling_rights = board.clean_castling_rights()
    validate_board(board)
    return board


def position_from_board(board: chess.Board) -> Array:
    """An array of one position, without the board's history. Raises InputError for an impossible position."""
    validate_board(board)
    return unchecked_position(board, board.clean_castling_rights())


def unchecked_position(board: chess.Board, castling_rights: chess.Bitboard) -> Array:
    """An array of one position, which the kernels may not trust yet."""
    variant = variant_of(board)
    positions = np.zeros(1, POSITION)
    position = positions[0]
    piece_bitboards = (board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings)
    position["variant"] = variant.code
    position["pieces"] = [constant(bitboard) for bitboard in piece_bitboards]
    position["colors"] = [constant(board.occupied_co[color]) for color in _COLORS]
    position["side"] = WHITE if board.turn == chess.WHITE else BLACK
    position["chess960"] = board.chess960
    position["halfmove_clock"] = min(board.halfmove_clock, MAX_COUNTER)
    position["fullmove_number"] = min(board.fullmove_number, MAX_COUNTER)
    position["castling"] = constant(castling_rights & variant.traits.castling_ranks)
    if variant.traits.marks_promoted:
        position["promoted"] = constant(board.promoted & board.occupied & ~board.pawns)
    if isinstance(board, CrazyhouseBoard):
        counts = [board.pockets[color].count(piece) for color, piece in _POCKET_SLOTS]
        position["pockets"] = [min(count, MAX_POCKET + 1) for count in counts]
    if isinstance(board, ThreeCheckBoard):
        given = [variant.traits.checks_to_win - board.remaining_checks[color] for color in _COLORS]
        position["checks_given"] = [max(count, -1) for count in given]
    position["en_passant"] = NO_SQUARE
    if board.ep_square is not None and board.attackers_mask(board.turn, board.ep_square) & board.pawns:
        position["en_passant"] = board.ep_square
        position["en_passant"] = _usable_en_passant(position)
    return positions


class EncodedGame:
    """A `board`, which is only to be moved by `push`, and its `start` and `moves` in the kernels' encoding."""

    def __init__(self, root: chess.Board) -> None:
        """Start at a board without moves. Raises InputError for an impossible position."""
        self.board = root.copy()  # Without the copy, a crazyhouse root shares its pockets with its game's history.
        self.start = position_from_board(root)
        self.moves: list[int] = []

    def push(self, move: chess.Move) -> None:
        if self.board.is_legal(move):
            self.moves.append(move_from_chess(move, self.board))
            self.board.push(move)
        else:
            # Kernels cannot play a null move or an illegal one, so for them the game starts after it.
            self.board.push(move)
            self.start = position_from_board(self.board)
            self.moves = []


def positions_of_game(board: chess.Board) -> Array:
    """Every position of the board's EncodedGame, up to the board itself, each with its history."""
    game = EncodedGame(board.root())
    for move in board.move_stack:
        game.push(move)
    positions = np.repeat(game.start, len(game.moves) + 1)
    keys = np.empty(len(positions), np.int64)
    play_sequence(positions, np.array(game.moves, np.int16), keys)
    return positions


def board_from_position(position: np.void) -> chess.Board:
    """The board of one position record. Its move stack is empty."""
    board = variant_with_code(position["variant"]).board_class(None, chess960=bool(position["chess960"]))
    set_board(board, position)
    return board


def set_board(board: chess.Board, position: np.void) -> None:
    """Put a position on a board of its variant, and leave the move stack as it is."""
    pieces = [bitboard & chess.BB_ALL for bitboard in position["pieces"].tolist()]
    board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings = pieces
    for color, bitboard in zip(_COLORS, position["colors"].tolist(), strict=True):
        board.occupied_co[color] = bitboard & chess.BB_ALL
    board.occupied = board.occupied_co[chess.WHITE] | board.occupied_co[chess.BLACK]
    board.promoted = int(position["promoted"]) & chess.BB_ALL
    board.turn = _COLORS[position["side"]]
    board.castling_rights = int(position["castling"]) & chess.BB_ALL
    board.ep_square = None if position["en_passant"] == NO_SQUARE else int(position["en_passant"])
    board.halfmove_clock = int(position["halfmove_clock"])
    board.fullmove_number = int(position["fullmove_number"])
    if isinstance(board, CrazyhouseBoard):
        for color, counts in zip(_COLORS, position["pockets"].reshape(2, -1).tolist(), strict=True):
            board.pockets[color] = CrazyhousePocket("".join(map(operator.mul, PIECE_LETTERS, counts)))
    if isinstance(board, ThreeCheckBoard):
        for color, given in zip(_COLORS, position["checks_given"].tolist(), strict=True):
            board.remaining_checks[color] = variant_of(board).traits.checks_to_win - given


def move_from_chess(move: chess.Move, board: chess.Board | None = None) -> int:
    """The kernels' number for a move. Castling, as e1g1 or as e1h1, is recognized only if the board is given."""
    origin = move.from_square
    target = move.to_square
    if move.drop:
        return int(_pack_drop(move.drop - chess.PAWN, target))
    if board is not None and board.is_castling(move):
        if not board.pieces_mask(chess.ROOK, board.turn) & chess.BB_SQUARES[target]:
            target = _castling_rook(board, origin, is_kingside=target > origin)
        return _pack_move(origin, target, int(CASTLE))
    return _pack_move(origin, target, move.promotion - chess.PAWN if move.promotion else int(NORMAL))


def _castling_rook(board: chess.Board, king: chess.Square, is_kingside: bool) -> chess.Square:
    rank = chess.square_rank(king)
    rooks = chess.scan_forward(board.castling_rights & board.rooks & chess.BB_RANKS[rank])
    return next((rook for rook in rooks if (rook > king) == is_kingside), chess.square(7 * is_kingside, rank))


def move_to_chess(move: int, chess960: bool = False) -> chess.Move:
    """The move for one of the kernels' numbers.

    Castling is spelt e1g1. It is e1h1 with `chess960`, and where the king moves less than two squares.
    """
    move = int(move)
    origin = _origin_of(move)
    target = _target_of(move)
    kind = _kind_of(move)
    if origin == target:
        return chess.Move(target, target, drop=chess.PAWN + int(_dropped_piece(move)))
    if kind == CASTLE:
        arrival = int(_castled_king(origin, target))
        return chess.Move(origin, target if chess960 or abs(arrival - origin) < 2 else arrival)
    if kind == NORMAL:
        return chess.Move(origin, target)
    return chess.Move(origin, target, promotion=chess.PAWN + kind)


def parse_move(board: chess.Board, text: str) -> chess.Move:
    """Read a move in UCI notation, in upper or lower case. Raises InputError unless it is legal and no null move."""
    try:
        move = board.parse_uci(text.lower())
    except ValueError:
        move = chess.Move.null()
    if not move:
        raise InputError(f"Illegal move {text!r} in {board.fen()!r}.")
    return move
