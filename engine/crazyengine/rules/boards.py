"""Conversions between python-chess's boards and moves, which users hold, and the records and numbers of the kernels.

Every board is validated on its way in.
"""

import re

import chess
import numpy as np
from chess.variant import CrazyhouseBoard, ThreeCheckBoard

from crazyengine.errors import InputError
from crazyengine.jit import Array, as_python, constant
from crazyengine.rules import moves as move_kernels
from crazyengine.rules.chess960 import looks_like_chess960
from crazyengine.rules.moves import CASTLE, NORMAL
from crazyengine.rules.play import play_sequence
from crazyengine.rules.position import BLACK, MAX_COUNTER, NO_SQUARE, POSITION, WHITE
from crazyengine.rules.validation import validate_board
from crazyengine.rules.variants import CHECKS_TO_WIN, VARIANTS, Variant, variant_of

_VARIANTS_WITHOUT_CASTLING = ("antichess", "racingkings")  # Some sites write castling rights for them all the same.

# python-chess's colours and piece types, in the order of the arrays in a position.
_COLORS = (chess.WHITE, chess.BLACK)
_POCKET_SLOTS = [(color, piece) for color in _COLORS for piece in chess.PIECE_TYPES if piece != chess.KING]

# The engine converts moves while the compiler is busy with its search.
_pack_move = as_python(move_kernels.pack_move)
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
    if board.uci_variant in _VARIANTS_WITHOUT_CASTLING:
        board.castling_rights = chess.BB_EMPTY
    if not chess960 and board.has_chess960_castling_rights():
        board.chess960 = looks_like_chess960(board, castling_field=fields[2])
        board.castling_rights = board.clean_castling_rights()
    validate_board(board)
    return board


def _en_passant_square(board: chess.Board) -> int:
    """The board's en passant square if `play` would have set it too, and otherwise NO_SQUARE."""
    square = board.ep_square
    if square is None or board.status() & chess.STATUS_INVALID_EP_SQUARE or not board.has_pseudo_legal_en_passant():
        return NO_SQUARE
    king_in_blast = chess.BB_KING_ATTACKS[square] & board.kings & board.occupied_co[board.turn]
    if board.uci_variant == "atomic" and king_in_blast:
        return NO_SQUARE
    return square


def position_from_board(board: chess.Board) -> Array:
    """An array of one position, without the board's history. Raises InputError for an impossible position."""
    validate_board(board)
    positions = np.zeros(1, POSITION)
    position = positions[0]
    piece_bitboards = (board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings)
    position["variant"] = variant_of(board).code
    position["pieces"] = [constant(bitboard) for bitboard in piece_bitboards]
    position["colors"] = [constant(board.occupied_co[color]) for color in _COLORS]
    position["side"] = WHITE if board.turn == chess.WHITE else BLACK
    position["en_passant"] = _en_passant_square(board)
    position["chess960"] = board.chess960
    position["halfmove_clock"] = min(board.halfmove_clock, MAX_COUNTER)
    position["fullmove_number"] = min(board.fullmove_number, MAX_COUNTER)
    if variant_of(board).name not in _VARIANTS_WITHOUT_CASTLING:
        position["castling"] = constant(board.clean_castling_rights())
    if isinstance(board, CrazyhouseBoard):
        position["promoted"] = constant(board.promoted & board.occupied & ~board.pawns)
        position["pockets"] = [board.pockets[color].count(piece) for color, piece in _POCKET_SLOTS]
    if isinstance(board, ThreeCheckBoard):
        position["checks_given"] = [CHECKS_TO_WIN - board.remaining_checks[color] for color in _COLORS]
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
    variant = next(variant for variant in VARIANTS.values() if variant.code == position["variant"])
    board = variant.board_class(None, chess960=bool(position["chess960"]))
    white_pieces = chess.SquareSet(int(position["colors"][WHITE]) & chess.BB_ALL)
    promoted = chess.SquareSet(int(position["promoted"]) & chess.BB_ALL)
    for piece_type, bitboard in zip(chess.PIECE_TYPES, position["pieces"].tolist(), strict=True):
        for square in chess.scan_forward(bitboard & chess.BB_ALL):
            color = chess.WHITE if square in white_pieces else chess.BLACK
            board.set_piece_at(square, chess.Piece(piece_type, color), promoted=square in promoted)
    board.turn = _COLORS[position["side"]]
    board.castling_rights = int(position["castling"]) & chess.BB_ALL
    board.ep_square = None if position["en_passant"] == NO_SQUARE else int(position["en_passant"])
    board.halfmove_clock = int(position["halfmove_clock"])
    board.fullmove_number = int(position["fullmove_number"])
    if isinstance(board, CrazyhouseBoard):
        for (color, piece_type), count in zip(_POCKET_SLOTS, position["pockets"], strict=True):
            for _ in range(count):
                board.pockets[color].add(piece_type)
    if isinstance(board, ThreeCheckBoard):
        for color, given in zip(_COLORS, position["checks_given"].tolist(), strict=True):
            board.remaining_checks[color] = CHECKS_TO_WIN - given
    return board


def move_from_chess(move: chess.Move, board: chess.Board | None = None) -> int:
    """The kernels' number for a move. Castling, as e1g1 or as e1h1, is recognized only if the board is given."""
    origin = move.from_square
    target = move.to_square
    if board is not None and not move.drop and board.is_castling(move):
        if board.piece_type_at(target) != chess.ROOK:
            rook_file = 7 if target > origin else 0
            target = chess.square(rook_file, chess.square_rank(target))
        return _pack_move(origin, target, int(CASTLE))
    piece_type = move.drop or move.promotion
    kind = piece_type - chess.PAWN if piece_type else int(NORMAL)
    return _pack_move(origin, target, kind)


def move_to_chess(move: int, chess960: bool = False) -> chess.Move:
    """The move for one of the kernels' numbers. Castling is spelt e1g1, or e1h1 with `chess960`."""
    move = int(move)
    origin = _origin_of(move)
    target = _target_of(move)
    kind = _kind_of(move)
    if origin == target:
        return chess.Move(target, target, drop=chess.PAWN + kind)
    if kind == CASTLE:
        return chess.Move(origin, target if chess960 else int(_castled_king(origin, target)))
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
