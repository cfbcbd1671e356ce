"""Between python-chess, which users hold, and the records that kernels trust. Positions are checked here."""

import re

import chess
import numpy as np
from chess.variant import CrazyhouseBoard, ThreeCheckBoard

from crazyengine.errors import InputError
from crazyengine.jit import Array, constant
from crazyengine.rules.moves import CASTLE, NORMAL, castled_king, kind_of, origin_of, pack_move, target_of
from crazyengine.rules.play import replay
from crazyengine.rules.position import MAX_COUNTER, NO_SQUARE, POCKET_PIECES, POSITION, WHITE
from crazyengine.rules.variants import VARIANTS, Variant, variant_of

MAX_POCKET = 64  # pieces in hand in all, so that no count can outgrow its byte

_WITHOUT_CASTLING = ("antichess", "racingkings")  # some sites write the rights all the same
_POCKET_SLOTS = [(color, piece) for color in (chess.WHITE, chess.BLACK) for piece in range(1, POCKET_PIECES + 1)]


def parse_fen(fen: str, variant: Variant, chess960: bool = False) -> chess.Board:
    """Read a FEN as engines and sites write it. Raises InputError if it is malformed or cannot be played from."""
    # An empty pocket means nothing to any variant, and python-chess does not know its spelling "[-]".
    fields = re.sub(r"\s*\[-?\]", "", fen).replace(" [", "[").split()
    try:
        board = variant.board_class(" ".join(fields if len(fields) != 1 else [*fields, "w"]), chess960=chess960)
    except ValueError as error:
        raise InputError(f"Bad FEN {fen!r}: {str(error).partition(':')[0]}.") from None
    if board.uci_variant in _WITHOUT_CASTLING:
        board.castling_rights = chess.BB_EMPTY
    if not chess960 and board.has_chess960_castling_rights():
        board.chess960 = _is_chess960(board, letters=fields[2])
        board.castling_rights = board.clean_castling_rights()
    _check(board)
    return board


def _is_chess960(board: chess.Board, letters: str) -> bool:
    """Whether castling rights that chess does not allow are meant as those of Chess960.

    Position editors often leave KQkq standing after a king or a rook has moved, so those letters alone prove nothing.
    """
    if set(letters) - set("KQkq"):
        return True
    shuffled = board.copy()
    shuffled.chess960 = True
    rights = shuffled.clean_castling_rights()
    if chess.popcount(rights) < len(set(letters)):
        return False  # one right has no rook even in Chess960, so nobody kept the letters up to date
    white = _strangers(board, chess.WHITE)
    black = _strangers(board, chess.BLACK)
    if rights == chess.flip_vertical(rights) and chess.popcount(rights) == 4 and len(white & black) >= 2:
        return True  # both sides began with the same shuffle
    unusual = rights & ~board.clean_castling_rights()
    for color, rank, strangers in ((chess.WHITE, chess.BB_RANK_1, white), (chess.BLACK, chess.BB_RANK_8, black)):
        is_full = board.occupied_co[color] & rank == rank
        if unusual & rank and (is_full or len(strangers) >= 4):
            return True
    return False


def _strangers(board: chess.Board, color: chess.Color) -> set[tuple[int, str]]:
    """The file and letter of each piece on a side's back rank that does not start there in chess."""
    rank = chess.BB_RANK_1 if color == chess.WHITE else chess.BB_RANK_8
    pieces = board.piece_map(mask=rank & board.occupied_co[color])
    standing = {(chess.square_file(square), piece.symbol().upper()) for square, piece in pieces.items()}
    return standing - set(enumerate("RNBQKBNR"))


def _kings_fault(board: chess.Board) -> str | None:
    white, black = (chess.popcount(board.kings & side) for side in board.occupied_co)
    if board.uci_variant == "antichess":
        return None if board.occupied else "the board is empty"
    if board.uci_variant == "horde":
        return None if white + black == 1 else "one side needs a king, and the horde none"
    exploded = board.uci_variant == "atomic" and white + black == 1
    return (
        None if exploded or (white == black == 1 and not board.kings & board.promoted) else "each side needs one king"
    )


def _check(board: chess.Board) -> None:
    pockets = board.pockets if isinstance(board, CrazyhouseBoard) else []
    barred = chess.BB_BACKRANKS
    for color, home in ((chess.WHITE, chess.BB_RANK_1), (chess.BLACK, chess.BB_RANK_8)):
        if board.uci_variant == "horde" and board.king(color) is None:
            barred &= ~(home & board.occupied_co[color])
    if fault := _kings_fault(board):
        pass
    elif board.pawns & barred:
        fault = "a pawn stands on a back rank"
    elif board.was_into_check():
        fault = "the side that is not to move is in check"
    elif any(pocket.count(chess.KING) for pocket in pockets) or sum(map(len, pockets)) > MAX_POCKET:
        fault = f"the pockets hold a king, or more than {MAX_POCKET} pieces"
    elif isinstance(board, ThreeCheckBoard) and not all(0 <= left <= 3 for left in board.remaining_checks):
        fault = "each side has 0 to 3 checks left"
    else:
        return
    raise InputError(f"Impossible position {board.fen()!r}: {fault}.")


def _en_passant(board: chess.Board) -> int:
    square = board.ep_square
    if square is None or board.status() & chess.STATUS_INVALID_EP_SQUARE or not board.has_pseudo_legal_en_passant():
        return NO_SQUARE
    own_king = chess.BB_KING_ATTACKS[square] & board.kings & board.occupied_co[board.turn]
    return NO_SQUARE if own_king and board.uci_variant == "atomic" else square


def position_from_board(board: chess.Board) -> Array:
    """An array of one position, without the board's history. Raises InputError for an impossible position."""
    _check(board)
    position = np.zeros(1, POSITION)
    p = position[0]
    p["variant"] = variant_of(board).code
    p["pieces"] = [
        constant(pieces)
        for pieces in (board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings)
    ]
    p["colors"] = [constant(board.occupied_co[color]) for color in (chess.WHITE, chess.BLACK)]
    p["castling"] = 0 if board.uci_variant in _WITHOUT_CASTLING else constant(board.clean_castling_rights())
    p["side"] = board.turn == chess.BLACK
    p["en_passant"] = _en_passant(board)
    p["chess960"] = board.chess960
    p["halfmove_clock"] = min(board.halfmove_clock, MAX_COUNTER)
    p["fullmove_number"] = min(board.fullmove_number, MAX_COUNTER)
    if isinstance(board, CrazyhouseBoard):
        p["promoted"] = constant(board.promoted & board.occupied & ~board.pawns)
        p["pockets"] = [board.pockets[color].count(piece) for color, piece in _POCKET_SLOTS]
    if isinstance(board, ThreeCheckBoard):
        p["checks"] = [3 - board.remaining_checks[color] for color in (chess.WHITE, chess.BLACK)]
    return position


def positions_of_game(board: chess.Board) -> Array:
    """Every position from the start of the board's move stack to the board itself, each with its history."""
    past = board.root().copy()  # a crazyhouse root shares its pockets with the board's history
    start, moves = position_from_board(past), []
    for move in board.move_stack:
        if past.is_legal(move):
            moves.append(move_from_chess(move, past))
            past.push(move)
        else:  # kernels cannot play a null or illegal move, so history starts again after it
            past.push(move)
            start, moves = position_from_board(past), []
    positions = np.repeat(start, len(moves) + 1)
    replay(positions, np.array(moves, np.int16), np.empty(len(positions), np.int64))
    return positions


def board_from_position(p: np.void) -> chess.Board:
    variant = next(variant for variant in VARIANTS.values() if variant.code == p["variant"])
    board = variant.board_class(None, chess960=bool(p["chess960"]))
    white, promoted = int(p["colors"][WHITE]), int(p["promoted"])
    for piece, squares in zip(chess.PIECE_TYPES, p["pieces"].tolist(), strict=True):
        for square in chess.scan_forward(squares & chess.BB_ALL):
            color = bool(white >> square & 1)
            board.set_piece_at(square, chess.Piece(piece, color), promoted=bool(promoted >> square & 1))
    board.turn = bool(p["side"] == WHITE)
    board.castling_rights = int(p["castling"]) & chess.BB_ALL
    board.ep_square = None if p["en_passant"] == NO_SQUARE else int(p["en_passant"])
    board.halfmove_clock, board.fullmove_number = int(p["halfmove_clock"]), int(p["fullmove_number"])
    if isinstance(board, CrazyhouseBoard):
        for (color, piece), held in zip(_POCKET_SLOTS, p["pockets"], strict=True):
            for _ in range(held):
                board.pockets[color].add(piece)
    if isinstance(board, ThreeCheckBoard):
        board.remaining_checks[chess.WHITE], board.remaining_checks[chess.BLACK] = (3 - p["checks"]).tolist()
    return board


def move_from_chess(move: chess.Move, board: chess.Board | None = None) -> int:
    """Castling is recognised, in either spelling, only if the board is given."""
    origin, target = move.from_square, move.to_square
    if board is not None and not move.drop and board.is_castling(move):
        if board.piece_type_at(target) != chess.ROOK:
            target = target & 56 | (7 if target > origin else 0)
        return pack_move(origin, target, CASTLE)
    piece = move.drop or move.promotion
    return pack_move(origin, target, piece - 1 if piece else NORMAL)


def move_to_chess(move: int, chess960: bool = False) -> chess.Move:
    origin, target, kind = origin_of(move), target_of(move), kind_of(move)
    if origin == target:
        return chess.Move(target, target, drop=kind + 1)
    if kind == CASTLE:
        return chess.Move(origin, target if chess960 else castled_king(origin, target))
    return chess.Move(origin, target, promotion=kind + 1 if kind else None)


def parse_move(board: chess.Board, text: str) -> chess.Move:
    """A legal move in UCI notation, in either case. Raises InputError otherwise."""
    try:
        move = board.parse_uci(text.lower())
    except ValueError:
        move = chess.Move.null()
    if not move:
        raise InputError(f"Illegal move {text!r} in {board.fen()!r}.")
    return move
