"""Polyglot books, from which lines are drawn at random by the weights of their moves."""

import collections
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.polyglot

from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import ALL_VARIANTS
from DeepCrazyhouse.arena.books.book import Book, BookEntry
from DeepCrazyhouse.data.pgn.game_variants import warn_if_other_variant
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.progress import log

_MAX_BOOK_BYTES = 2 << 30  # A book is unpacked into a temporary file, which must not fill the disk.


def add_polyglot_file(book: Book, source: Source, count: int, seed: int) -> bool:
    """Add up to `count` lines. Returns False if the source is no Polyglot book with a move for the start position."""
    variant = "chess" if book.variant == ALL_VARIANTS else book.variant
    start = find_variant(variant).board_class(chess960=book.chess960)
    boards = _distinct_lines(source, start, count=count, plies=book.plies, seed=seed)
    if not boards:
        return False
    book.entries += [BookEntry(file=source.name, line=None, parse=board.copy) for board in boards]
    log.info("Lines drawn from the Polyglot book %s: %d.", source.name, len(boards))
    has_drops = any(move.drop for board in boards for move in board.move_stack)
    if not has_drops and start.board_fen() == chess.STARTING_BOARD_FEN:
        warn_if_other_variant(source.name, ["chess"], variant)
    return True


def _distinct_lines(source: Source, start: chess.Board, count: int, plies: int, seed: int) -> list[chess.Board]:
    """Return up to `count` lines that end in different positions."""
    with tempfile.TemporaryDirectory() as folder:
        # python-chess maps a book into memory, so it needs a plain file.
        path = Path(folder) / "book.bin"
        if not _unpack(source, path):
            return []
        with chess.polyglot.open_reader(path) as reader:
            if not reader.get(start):
                return []
            board_by_epd: dict[str, chess.Board] = {}
            for board in _random_lines(reader, start, plies, random.Random(seed)):
                board_by_epd.setdefault(board.epd(), board)
                if len(board_by_epd) == count:
                    break
            return list(board_by_epd.values())


def _unpack(source: Source, path: Path) -> bool:
    """Write the source's content to `path`. Returns False if its size shows that it cannot be used as a book."""
    with path.open("wb") as file:
        for block in source.raw_blocks():
            file.write(block)
            if file.tell() > _MAX_BOOK_BYTES:
                return False
    return path.stat().st_size % chess.polyglot.ENTRY_STRUCT.size == 0


def _random_lines(
    reader: chess.polyglot.MemoryMappedReader, start: chess.Board, plies: int, rng: random.Random
) -> Iterator[chess.Board]:
    """Yield every line of the book once, in an order that is drawn by the weights of the moves.

    Each walk from the start ends where no move is left, and its last move is then marked as exhausted. Later walks
    avoid exhausted moves, so even the rarest line is reached without repeating the common ones.
    """
    exhausted: dict[tuple[int, int], set[chess.Move]] = collections.defaultdict(set)

    def exhausted_moves(board: chess.Board) -> set[chess.Move]:
        return exhausted[board.ply(), chess.polyglot.zobrist_hash(board)]

    while True:
        board = start.copy()
        while len(board.move_stack) < plies:
            entries = list(reader.find_all(board, exclude_moves=exhausted_moves(board)))
            if not entries:
                break
            (chosen,) = rng.choices(entries, weights=[entry.weight for entry in entries])
            board.push(chosen.move)
        # A position with exhausted moves is only the beginning of lines that were yielded before.
        if not exhausted_moves(board):
            yield board.copy()
        if not board.move_stack:
            return
        last_move = board.pop()
        exhausted_moves(board).add(last_move)
