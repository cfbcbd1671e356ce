"""The planes of exchanges, threats and pawns, against plain searches on python-chess boards."""

import chess
import numpy as np
import pytest

from DeepCrazyhouse import board_to_planes
from random_games import boards_of, random_game

WORTH = {None: 0, **dict(zip(chess.PIECE_TYPES, [1, 3, 3, 5, 9, 100], strict=True))}


def cheapest_attacker(board, color, target):
    return min(board.attackers(color, target), key=board.piece_type_at, default=None)


def gain(board, origin, target):
    """Of a move, if the other side takes back with its cheapest piece whenever that pays."""
    after, won = board.copy(), WORTH[board.piece_type_at(target)]
    after.set_piece_at(target, after.remove_piece_at(origin))
    taker = cheapest_attacker(after, not after.color_at(target), target)
    return won if taker is None else won - max(gain(after, taker, target), 0)


def exchanges(board):
    bare, plain = chess.BaseBoard(board.board_fen().replace("~", "")), chess.Board(None)
    plain.set_piece_map(bare.piece_map())
    plain.turn = board.turn
    for piece in chess.PIECE_TYPES:
        moves = plain.generate_pseudo_legal_moves(plain.pieces_mask(piece, board.turn))
        yield {move.to_square for move in moves if gain(bare, move.from_square, move.to_square) >= 0}
    takers = {s: cheapest_attacker(bare, not p.color, s) for s, p in bare.piece_map(mask=~bare.kings).items()}
    yield {square for square, taker in takers.items() if taker is not None and gain(bare, taker, square) > 0}


def threats(board):
    theirs, forks = board.occupied_co[not board.turn], set()
    for piece in chess.PIECE_TYPES[:5]:
        victims = {
            square
            for square in chess.SquareSet(theirs)
            if WORTH[board.piece_type_at(square)] > WORTH[piece] or not board.attackers(not board.turn, square)
        }
        hit = {}
        for square in chess.SQUARES:
            trial = board.copy(stack=False)
            trial.set_piece_at(square, chess.Piece(piece, board.turn))
            hit[square] = victims & set(trial.attacks(square))
        forks |= {square for square in hit if len(hit[square]) > 1 and piece in (chess.KNIGHT, chess.QUEEN)}
        yield {square for square in hit if hit[square] - {board.king(not board.turn)}}
    yield forks


def pawn_structure(board):
    for color in (board.turn, not board.turn):
        yield {s for s in chess.SQUARES if not board.pieces_mask(chess.PAWN, color) & chess.BB_FILES[s % 8]}
    yield {
        pawn
        for color, ahead in ((chess.WHITE, 1), (chess.BLACK, -1))
        for pawn in board.pieces(chess.PAWN, color)
        if not any(abs(s % 8 - pawn % 8) < 2 and (s // 8 - pawn // 8) * ahead > 0 for s in board.pieces(1, not color))
    }


@pytest.mark.parametrize("kind", ["chess", "crazyhouse", "horde"])
def test_tactical_planes(kind):
    for board in list(boards_of(random_game(kind, 3)))[::4]:
        planes = board_to_planes(board)[-16:]
        found = [{int(square) ^ (0 if board.turn else 56) for square in np.flatnonzero(plane)} for plane in planes]
        wanted = [*exchanges(board), *threats(board), *pawn_structure(board)]
        start = kind == "horde"  # its pawns' leap from the first rank is left out
        assert found[start:] == wanted[start:], board.fen()
