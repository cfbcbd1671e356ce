"""Seeded random games, played by python-chess."""

import random

import chess
import chess.pgn
import chess.variant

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
        # Chance alone rarely castles, takes en passant, promotes or repeats.
        undo = [m for m in board.move_stack[-2:-1] for m in [chess.Move(m.to_square, m.from_square)] if m in moves]
        rare = [m for m in moves if not m.drop and (board.is_castling(m) or board.is_en_passant(m) or m.promotion)]
        on_board = [m for m in moves if not m.drop and board.piece_type_at(m.from_square) != chess.KING]
        board.push(rng.choice(rng.choices([rare, undo, on_board, moves], [3, 2, 4, 2])[0] or on_board or moves))
    return board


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
