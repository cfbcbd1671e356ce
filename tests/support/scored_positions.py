"""Writing scored positions in each format, from python-chess's boards."""

import itertools
import json
import random
import struct
from typing import NamedTuple

import chess

from random_games import boards_of, random_game


class Scored(NamedTuple):
    """The score and the result are the mover's."""

    board: chess.Board
    move: chess.Move
    score: int
    result: int

    @property
    def sign(self):
        return 1 if self.board.turn else -1


def random_chain(kind, seed, plies=60):
    rng = random.Random(seed)
    game = random_game(kind, seed, plies)
    result = rng.choice([-1, 0, 1])
    pairs = zip(boards_of(game), game.move_stack, strict=False)
    return [
        Scored(board.copy(stack=False), move, rng.randint(-900, 900), result if board.turn else -result)
        for board, move in pairs
    ]


def as_plain(entries):
    return "".join(
        f"fen {board.fen()}\nmove {move.uci()}\nscore {score}\nply {board.ply()}\nresult {result}\ne\n"
        for board, move, score, result in entries
    ).encode()


def as_bullet(entries):
    lines = [f"{e.board.fen()} | {e.sign * e.score} | {(e.sign * e.result + 1) / 2}\n" for e in entries]
    return "".join(lines).encode()


def as_epd(entries):
    lines = []
    for entry in entries:
        board = entry.board
        result = {1: "1-0", 0: "1/2-1/2", -1: "0-1"}[entry.sign * entry.result]
        counters = f"hmvc {board.halfmove_clock}; fmvn {board.fullmove_number};"
        lines.append(
            f'{board.epd()} id "a; ce 1"; bm {board.san(entry.move)}; ce {entry.score}; c9 "{result}"; {counters}\n'
        )
    return "".join(lines).encode()


def as_lichess(entries):
    """The deepest search stands between two others, and castling is written as the king taking its rook."""
    lines = []
    for entry in entries:
        best = {"cp": entry.sign * entry.score, "line": f"{entry.board.uci(entry.move, chess960=True)} a1a2"}
        other = {"cp": 7777, "line": "a1h8"}
        searches = [(20, [other]), (30, [best, other]), (10, [other] * 3)]
        evals = [{"pvs": pvs, "knodes": 100, "depth": depth} for depth, pvs in searches]
        lines.append(json.dumps({"fen": entry.board.epd(), "evals": evals}, separators=(",", ":")) + "\n")
    return "".join(lines).encode()


def _unsigned(number):
    number = (number + 0x8000) % 0x10000 - 0x8000
    return 2 * number if number >= 0 else -2 * number - 1


def _piece_code(board, square):
    piece = board.piece_at(square)
    if board.has_legal_en_passant() and square == board.ep_square ^ 8:
        return 12
    if chess.BB_SQUARES[square] & board.clean_castling_rights():
        return 13 if piece.color else 14
    if piece == chess.Piece(chess.KING, chess.BLACK) and not board.turn:
        return 15
    return 2 * (piece.piece_type - 1) + (not piece.color)


def _target(board, move):
    return chess.parse_square(board.uci(move, chess960=True)[2:4]) if move else 0


def _head(entry, later_entries):
    board, move, score, result = entry
    codes = sum(_piece_code(board, square) << 4 * i for i, square in enumerate(chess.SquareSet(board.occupied)))
    kind = 1 if move.promotion else 2 if board.is_castling(move) else 3 if board.is_en_passant(move) else 0
    packed = kind << 14 | move.from_square << 8 | _target(board, move) << 2 | (move.promotion or 2) - 2
    numbers = (packed, _unsigned(score), _unsigned(result) << 14 | board.ply(), board.halfmove_clock, later_entries)
    return board.occupied.to_bytes(8, "big") + codes.to_bytes(16, "little") + struct.pack(">5H", *numbers)


def _index_bits(choice, choices):
    width = (len(choices) - 1).bit_length()
    return f"{choices.index(choice):0{width}b}" if width else ""


def _later_entry(entry, last_score):
    board, move, score, _ = entry
    ours = board.occupied_co[board.turn]
    if board.piece_type_at(move.from_square) == chess.PAWN:
        moves = board.generate_pseudo_legal_moves(chess.BB_SQUARES[move.from_square])
        may_take = board.has_legal_en_passant()
        choices = sorted((m.to_square, m.promotion) for m in moves if may_take or not board.is_en_passant(m))
    else:
        targets = list(chess.SquareSet(board.attacks_mask(move.from_square) & ~ours))
        if move.from_square == board.king(board.turn):
            targets += chess.SquareSet(board.clean_castling_rights() & ours)
        choices = [(target, None) for target in targets]
    bits = _index_bits(move.from_square, list(chess.SquareSet(ours)))
    bits += _index_bits((_target(board, move), move.promotion), choices)
    change = _unsigned(score + last_score)
    while True:
        bits += f"{change > 15:d}{change & 15:04b}"
        change >>= 4
        if not change:
            return bits


def as_binpack(*chains):
    """Return one block."""
    content = b""
    for chain in chains:
        bits = "".join(_later_entry(entry, last.score) for last, entry in itertools.pairwise(chain))
        bits += "0" * (-len(bits) % 8)
        content += _head(chain[0], len(chain) - 1) + int(bits or "0", 2).to_bytes(len(bits) // 8, "big")
    return b"BINP" + struct.pack("<I", len(content)) + content
