"""Writing Polyglot books."""

import struct

import chess.polyglot


def polyglot(lines):
    """The bytes of a Polyglot book, in which the first line is a thousand times as likely as the others."""
    weights = {}
    for line in lines:
        board = chess.Board(chess960=True)  # The format writes castling as king takes rook.
        for san in line.split():
            move = board.parse_san(san)
            packed_move = move.to_square | move.from_square << 6
            weights[chess.polyglot.zobrist_hash(board), packed_move] = 1000 if line == lines[0] else 1
            board.push(move)
    entries = [struct.pack(">QHHI", key, move, weight, 0) for (key, move), weight in sorted(weights.items())]
    return b"".join(entries)
