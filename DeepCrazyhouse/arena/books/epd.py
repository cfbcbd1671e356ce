"""EPD, as books and test suites write it: a FEN with or without its counters, and then operations such as `bm e4;`."""

import functools
import itertools
import re
from typing import NamedTuple

import chess

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import ALL_VARIANTS, Variant
from DeepCrazyhouse.arena.books.book import CHECKED_FENS, Book, BookEntry
from DeepCrazyhouse.data.pgn.game_variants import apparent_variant, warn_if_other_variant
from DeepCrazyhouse.text import decode_text

_EIGHT_RANKS = re.compile(r"\s*(?:[\w~]+/){7}[\w~]")
_FEN = re.compile(
    r"""
    \s* [^\s;]*                       # the pieces
    (?: \s+ \[ [^\s;]* \] )?          # a pocket that stands apart
    (?: \s+ [^\s;]+ ){0,3}            # the side to move, the castling rights and the en passant square
    (?: \s+ [+\d]+ (?![^\s;]) ){0,3}  # the two move counters, and three-check's counter
    """,
    re.VERBOSE,
)
_OPERATION = re.compile(r'(\w+)((?:"[^"]*"|[^;])*)')
_MOVE = re.compile(r'[^\s,"!?]+')


class EpdLine(NamedTuple):
    """A line that is split but not yet parsed, so that a bad operation which nobody asks for does no harm."""

    fen: str
    operations: dict[str, str]  # The text of the operands, by opcode.

    @classmethod
    def split(cls, line: str) -> "EpdLine":
        fen = _FEN.match(line)
        assert fen  # The pattern matches even an empty line.
        operations = {opcode: operands.strip() for opcode, operands in _OPERATION.findall(line[fen.end() :])}
        return cls(fen=fen[0].strip(), operations=operations)

    def board(self, variant: Variant, chess960: bool = False) -> chess.Board:
        """Return the position, with the counters that `hmvc` and `fmvn` give. Raises InputError if it is malformed."""
        board = parse_fen(self.fen, variant, chess960)
        board.halfmove_clock = self._counter("hmvc", default=board.halfmove_clock)
        board.fullmove_number = max(self._counter("fmvn", default=board.fullmove_number), 1)
        return board

    def moves(self, opcode: str, board: chess.Board) -> list[chess.Move]:
        """Return the moves of an operation such as `bm`. They may be in SAN or UCI, with commas, "!" or "?"."""
        moves = []
        for text in _MOVE.findall(self.operations.get(opcode, "")):
            try:
                move = board.parse_san(text)
            except ValueError:
                move = None
            if not move:  # A null move is refused too.
                raise InputError(f"Illegal or ambiguous move {text!r} after {opcode}.")
            moves.append(move)
        return moves

    def _counter(self, opcode: str, default: int) -> int:
        text = self.operations.get(opcode, str(default))
        if not re.fullmatch(r"\d{1,100}", text):
            raise InputError(f"{opcode} needs a whole number, not {text!r}.")
        return int(text)


def starts_with_fen(line: str) -> bool:
    return bool(_EIGHT_RANKS.match(line))


def is_blank_or_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#", ";")


def add_epd_file(book: Book, file: str, raw_lines: list[bytes]) -> None:
    """Add a position for each line of an EPD or FEN file."""
    if book.variant == ALL_VARIANTS:
        raise InputError(f"The FENs of {file} do not say their variant. Name one with --variant, or use a PGN book.")

    def parse(line: str) -> chess.Board:
        return EpdLine.split(line).board(find_variant(book.variant), chess960=book.chess960)

    lines = [decode_text(raw_line) for raw_line in raw_lines]
    entries = [
        BookEntry(file=file, line=number, parse=functools.partial(parse, line))
        for number, line in enumerate(lines, start=1)
        if not is_blank_or_comment(line)
    ]
    book.add_fen_entries(entries)

    first_fen_lines = itertools.islice(filter(starts_with_fen, lines), CHECKED_FENS)
    apparent_variants = [apparent_variant(EpdLine.split(line).fen, book.variant) for line in first_fen_lines]
    warn_if_other_variant(file, apparent_variants, book.variant)
