"""Reading an opening book, whose files are told apart as EPD, PGN or Polyglot by their content."""

import re
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.arena.books.book import Book
from DeepCrazyhouse.arena.books.epd import add_epd_file, starts_with_fen
from DeepCrazyhouse.arena.books.pgn import add_pgn_file
from DeepCrazyhouse.arena.books.polyglot import add_polyglot_file
from DeepCrazyhouse.data.pgn.inputs import find_files
from DeepCrazyhouse.data.pgn.sources import Source, read_head
from DeepCrazyhouse.text import decode_text

_BOOK_SUFFIXES = [".epd", ".fen", ".pgn", ".bin", ".txt"]
_MAX_PGN_BYTES = 8 << 20  # The rest of a larger PGN file is not read.
_HEAD_BYTES = 64 << 10  # This much text decides between EPD and PGN.
_TAG_LINE = re.compile(r'\s*\[\w+\s+"')


def read_book(path: Path, variant: str, *, plies: int, chess960: bool, polyglot_lines: int, seed: int) -> Book:
    """Read a file, or all book files of an archive or a folder.

    A Polyglot book has too many lines to list, so `polyglot_lines` of them are drawn with the seed. A file that cannot
    be read raises InputError if it is the only one. Otherwise it is listed among the book's problems.
    """
    book = Book(variant=variant, plies=plies, chess960=chess960)
    sources = find_files(path, _BOOK_SUFFIXES)
    is_only_file = len(sources) == 1
    for source in sources:
        try:
            _add_file(book, source, is_only_file=is_only_file, polyglot_lines=polyglot_lines, seed=seed)
        except InputError as error:
            if is_only_file:
                raise
            book.problems.append(str(error))
        if source.cut_off:
            book.problems.append(f"{source.name} is cut off.")
    return book


def _add_file(book: Book, source: Source, *, is_only_file: bool, polyglot_lines: int, seed: int) -> None:
    blocks = source.blocks("a book in PGN or EPD, nor a whole Polyglot book with the starting position")
    try:
        text = read_head(blocks, _MAX_PGN_BYTES)
    except InputError:
        # The file is not text. Trying it as Polyglot means reading it again, which a pipe does not allow.
        can_read_again = source.path is not None and source.path.is_file()
        if can_read_again and add_polyglot_file(book, source, count=polyglot_lines, seed=seed):
            return
        raise

    suffixes = {suffix.lower() for suffix in Path(source.name).suffixes[-2:]}
    if _is_epd(text, suffixes):
        lines = (text + b"".join(blocks)).splitlines()
        whole_lines = lines[:-1] if source.cut_off else lines
        add_epd_file(book, source.name, whole_lines)
    elif is_only_file or ".txt" not in suffixes:  # A text file beside other files is taken for their description.
        has_more = bool(next(blocks, None))
        add_pgn_file(book, source.name, text, is_whole=not has_more and not source.cut_off)


def _is_epd(text: bytes, suffixes: set[str]) -> bool:
    lines = decode_text(text[:_HEAD_BYTES]).splitlines()
    if any(_TAG_LINE.match(line) for line in lines):
        return False
    return ".epd" in suffixes or ".fen" in suffixes or any(starts_with_fen(line) for line in lines)
