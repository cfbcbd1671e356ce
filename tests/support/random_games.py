"""Seeded random games, played by python-chess."""

import random

import chess
import chess.pgn
import chess.variant
import numpy as np

KINDS = ["chess", "chess960", "crazyhouse", "crazyhouse960"]
OTHER_KINDS = ["kingofthehill", "3check", "antichess", "atomic", "atomic960", "horde", "racingkings"]


def random_game(kind, seed, plies=120):
    rng = random.Random(f"{kind}{seed}")
    board = chess.variant.find_variant(kind.removesuffix("960"))()
    if "960" in kind:
        board.set_chess960_pos(rng.randrange(960))
    for _ in range(plies):
        moves = list(board.legal_moves)
        if not moves:
            break
        board.push(_choose_move(board, moves, rng))
    return board


def _choose_move(board, moves, rng):
    """A uniform choice would rarely castle, take en passant, promote or repeat, so those moves are favoured."""
    undoing = []
    if len(board.move_stack) >= 2:
        previous = board.move_stack[-2]
        back = chess.Move(previous.to_square, previous.from_square)
        undoing = [back] if back in moves else []
    on_board = [move for move in moves if not move.drop]
    special = [move for move in on_board if board.is_castling(move) or board.is_en_passant(move) or move.promotion]
    not_by_king = [move for move in on_board if board.piece_type_at(move.from_square) != chess.KING]
    (candidates,) = rng.choices([special, undoing, not_by_king, moves], weights=[3, 2, 4, 2])
    return rng.choice(candidates or not_by_king or moves)


def boards_of(game):
    """The board before each move and after the last, with its move stack."""
    board = game.root().copy()
    for move in game.move_stack:
        yield board.copy()
        board.push(move)
    yield board


def to_pgn(board, result="1-0", **tags):
    game = chess.pgn.Game.from_board(board.copy())
    game.headers.update(Result=result, **tags)
    return f"{game}\n\n"


def comparable(board):
    """The FEN, without the clock in crazyhouse: a pawn drop resets it in CrazyAra's engine, but not in python-chess."""
    return (board.epd(), board.fullmove_number) if board.uci_variant == "crazyhouse" else board.fen()


def marked_squares(plane, board):
    """The squares of the board that one of its planes marks. With Black to move, the planes are upside down."""
    squares = {int(square) for square in np.flatnonzero(plane)}
    return squares if board.turn == chess.WHITE else {chess.square_mirror(square) for square in squares}
