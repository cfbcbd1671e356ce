"""The planes of exchanges, threats and pawns, against plain searches on python-chess boards."""

import chess
import pytest

from DeepCrazyhouse import board_to_planes
from random_games import boards_of, marked_squares, random_game

PIECE_VALUES = {
    None: 0,
    chess.PAWN: 1,
    chess.KNIGHT: 3,
    chess.BISHOP: 3,
    chess.ROOK: 5,
    chess.QUEEN: 9,
    chess.KING: 100,
}


def least_valuable_attacker(board, color, target):
    return min(board.attackers(color, target), key=board.piece_type_at, default=None)


def gain(board, origin, target):
    """The material that a move wins, if each side recaptures with its least valuable piece whenever that pays."""
    captured = PIECE_VALUES[board.piece_type_at(target)]
    after = board.copy()
    after.set_piece_at(target, after.remove_piece_at(origin))
    recapturer = least_valuable_attacker(after, not after.color_at(target), target)
    if recapturer is None:
        return captured
    return captured - max(gain(after, recapturer, target), 0)


def exchanges(board):
    placement = chess.BaseBoard(board.board_fen().replace("~", ""))
    without_rights = chess.Board(None)
    without_rights.set_piece_map(placement.piece_map())
    without_rights.turn = board.turn
    for piece in chess.PIECE_TYPES:
        moves = without_rights.generate_pseudo_legal_moves(without_rights.pieces_mask(piece, board.turn))
        yield {move.to_square for move in moves if gain(placement, move.from_square, move.to_square) >= 0}
    hanging = set()
    for square, piece in placement.piece_map(mask=~placement.kings).items():
        attacker = least_valuable_attacker(placement, not piece.color, square)
        if attacker is not None and gain(placement, attacker, square) > 0:
            hanging.add(square)
    yield hanging


def threats(board):
    them = not board.turn
    forks = set()
    for piece in (chess.PAWN, chess.KNIGHT, chess.BISHOP, chess.ROOK, chess.QUEEN):
        victims = {
            square
            for square in chess.SquareSet(board.occupied_co[them])
            if PIECE_VALUES[board.piece_type_at(square)] > PIECE_VALUES[piece] or not board.attackers(them, square)
        }
        threatening = set()
        for square in chess.SQUARES:
            trial = board.copy(stack=False)
            trial.set_piece_at(square, chess.Piece(piece, board.turn))
            attacked = victims & set(trial.attacks(square))
            if attacked - {board.king(them)}:
                threatening.add(square)
            if len(attacked) > 1 and piece in (chess.KNIGHT, chess.QUEEN):
                forks.add(square)
        yield threatening
    yield forks


def is_passed(board, pawn):
    color = board.color_at(pawn)
    direction = 1 if color == chess.WHITE else -1
    for enemy in board.pieces(chess.PAWN, not color):
        is_near = abs(chess.square_file(enemy) - chess.square_file(pawn)) <= 1
        is_ahead = (chess.square_rank(enemy) - chess.square_rank(pawn)) * direction > 0
        if is_near and is_ahead:
            return False
    return True


def pawn_structure(board):
    for color in (board.turn, not board.turn):
        pawn_files = {chess.square_file(pawn) for pawn in board.pieces(chess.PAWN, color)}
        yield {square for square in chess.SQUARES if chess.square_file(square) not in pawn_files}
    yield {pawn for pawn in chess.SquareSet(board.pawns) if is_passed(board, pawn)}


@pytest.mark.parametrize("kind", ["chess", "crazyhouse", "horde"])
def test_tactical_planes(kind):
    for board in list(boards_of(random_game(kind, 3)))[::4]:
        planes = board_to_planes(board)[-16:]
        found = [marked_squares(plane, board) for plane in planes]
        expected = [*exchanges(board), *threats(board), *pawn_structure(board)]
        # The first plane, that of the pawns, leaves out the horde's double pushes from the first rank.
        first_plane = 1 if kind == "horde" else 0
        assert found[first_plane:] == expected[first_plane:], board.fen()
