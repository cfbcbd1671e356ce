"""Drawing lines from a Polyglot book."""

import collections
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.polyglot

from DeepCrazyhouse.data.pgn.sources import Source

_MOST_BYTES = 2 << 30  # of a book, which is unpacked into a temporary file


def _lines(
    book: chess.polyglot.MemoryMappedReader, start: chess.Board, plies: int, rng: random.Random
) -> Iterator[chess.Board]:
    """Each line once, drawn by the moves' weights, so that even the rarest comes before any repeats."""
    spent: dict[tuple[int, int], set[chess.Move]] = collections.defaultdict(set)  # moves with no new line left

    def spent_at(board: chess.Board) -> set[chess.Move]:
        return spent[board.ply(), chess.polyglot.zobrist_hash(board)]

    while True:
        board = start.copy()
        while len(board.move_stack) < plies and (entries := list(book.find_all(board, exclude_moves=spent_at(board)))):
            (entry,) = rng.choices(entries, [entry.weight for entry in entries])
            board.push(entry.move)
        if not spent_at(board):
            yield board.copy()
        if not board.move_stack:
            return
        last = board.pop()
        spent_at(board).add(last)


def polyglot_lines(source: Source, start: chess.Board, count: int, plies: int, seed: int) -> list[chess.Board]:
    """Up to `count` lines that end in different positions. Empty if the source is no book with a move for `start`."""
    with tempfile.TemporaryDirectory() as folder:
        # python-chess maps a book into memory, so it needs a plain file.
        path = Path(folder) / "book.bin"
        with path.open("wb") as file:
            for block in source.raw_blocks():
                file.write(block)
                if file.tell() > _MOST_BYTES:
                    return []
        if path.stat().st_size % chess.polyglot.ENTRY_STRUCT.size:
            return []
        with chess.polyglot.open_reader(path) as book:
            if not book.get(start):
                return []
            seen: dict[str, chess.Board] = {}
            for board in _lines(book, start, plies, random.Random(seed)):
                seen.setdefault(board.epd(), board)
                if len(seen) == count:
                    break
            return list(seen.values())
