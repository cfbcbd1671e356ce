"""Reading puzzles in the CSV format of Lichess, and test suites in EPD."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import chess

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen, parse_move
from crazyengine.rules.lookup import stored_variant
from crazyengine.rules.variants import Variant, variant_of
from DeepCrazyhouse.arena.books.epd import EpdLine, is_blank_or_comment, starts_with_fen
from DeepCrazyhouse.data.pgn.game_variants import apparent_variant, warn_if_other_variant
from DeepCrazyhouse.data.pgn.inputs import find_files
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.text import decode_text

LICHESS_COLUMNS = (
    "PuzzleId",
    "FEN",
    "Moves",
    "Rating",
    "RatingDeviation",
    "Popularity",
    "NbPlays",
    "Themes",
    "GameUrl",
    "OpeningTags",
)
VARIANT_COLUMN = "Variant"  # Lichess has no such column, since all of its puzzles are chess.
_USUAL_HEADER = [name.lower() for name in (*LICHESS_COLUMNS, VARIANT_COLUMN)]  # For a file without one.
_DELIMITERS = ",;\t"
_MIN_RATING = 100
_MAX_RATING = 100_000


class Puzzle(NamedTuple):
    """A position with its answer. Lichess gives a `solution`, and a test suite gives best moves or moves to avoid."""

    board: chess.Board  # The solver is to move.
    apparent_variant: str
    solution: Sequence[chess.Move] = ()  # The solver's moves and the opponent's replies, in turn.
    best_moves: Sequence[chess.Move] = ()  # EPD's `bm`.
    avoid_moves: Sequence[chess.Move] = ()  # EPD's `am`.
    themes: Sequence[str] = ()
    rating: int | None = None

    def accepts(self, move: chess.Move, ply: int) -> bool:
        """Return whether a move is right, `ply` half-moves into the puzzle."""
        if self.solution:
            return move == self.solution[ply]
        if move in self.avoid_moves:
            return False
        return move in self.best_moves or not self.best_moves


def read_puzzles(path: Path, variants: Sequence[Variant], skipped: list[str]) -> Iterator[Puzzle]:
    """Read EPD, or CSV with or without a header and with commas, semicolons or tabs.

    A row belongs to the first of the `variants`, unless it names its own. The puzzles are read as they are asked for.
    A message about each row that is bad, or of none of the `variants`, is appended to `skipped`.
    """
    for source in find_files(path, [".csv", ".tsv", ".epd"]):
        puzzles = _read_file(source, variants, skipped)
        first_puzzle = next(puzzles, None)
        if first_puzzle is not None:
            warn_if_other_variant(source.name, [first_puzzle.apparent_variant], variant_of(first_puzzle.board).name)
            yield first_puzzle
            yield from puzzles


def _read_file(source: Source, variants: Sequence[Variant], skipped: list[str]) -> Iterator[Puzzle]:
    header = None
    for line_number, line in enumerate(_text_lines(source), start=1):
        try:
            if not header and starts_with_fen(line):
                yield _parse_epd(line, variants[0])
                continue
            cells = _split_cells(line)
            lowercase_cells = [cell.lower() for cell in cells]
            if "fen" in lowercase_cells and "moves" in lowercase_cells:
                header = lowercase_cells
            elif _is_data_row(line, cells):
                row = dict(zip(header or _USUAL_HEADER, cells, strict=False))
                yield _parse_csv_row(row, variants)
        except (InputError, csv.Error) as error:
            skipped.append(f"{source.name}, line {line_number}: {error}")
    if source.cut_off:
        log.warning("%s is cut off.", source.name)


def _text_lines(source: Source) -> Iterator[str]:
    last_line = b""  # It may go on in the next block.
    for block in source.blocks("a puzzle file in CSV or EPD"):
        lines = (last_line + block).splitlines(keepends=True)
        *whole_lines, last_line = lines or [b""]
        for line in whole_lines:
            yield decode_text(line)
    yield decode_text(last_line)


def _split_cells(line: str) -> list[str]:
    delimiter = max(_DELIMITERS, key=line.count)
    cells = next(csv.reader([line], delimiter=delimiter), [])
    return [cell.strip() for cell in cells]


def _is_data_row(line: str, cells: list[str]) -> bool:
    """Return whether a row is data. One with a FEN always is, even if an empty first cell makes it start with ";"."""
    if any(starts_with_fen(cell) for cell in cells):
        return True
    return any(cells) and not is_blank_or_comment(line)


def _parse_csv_row(row: dict[str, str], variants: Sequence[Variant]) -> Puzzle:
    named = row.get(VARIANT_COLUMN.lower())
    variant = stored_variant(named) if named else variants[0]
    if variant not in variants:
        raise InputError(f"It is a puzzle of {variant.short_name}, which the model does not play.")
    fen = row.get("fen", "")
    if not fen:
        raise InputError("A puzzle needs a FEN, in a row of Lichess's CSV or at the start of a line of EPD.")
    board = parse_fen(fen, variant)
    for text in row.get("moves", "").split():
        board.push(parse_move(board, text))
    if len(board.move_stack) < 2:
        raise InputError("A puzzle needs the opponent's move and an answer.")

    # The first move is the opponent's, and the puzzle starts after it.
    solution = board.move_stack[1:]
    for _ in solution:
        board.pop()

    is_from_lichess = not named and "lichess.org/" in row.get("gameurl", "")
    return Puzzle(
        board=board,
        apparent_variant=apparent_variant(fen, expected="chess" if is_from_lichess else variant.name),
        solution=solution,
        themes=row.get("themes", "").split(),
        rating=_parse_rating(row.get("rating", "")),
    )


def _parse_rating(text: str) -> int | None:
    """Return a rating, or None if it is implausible. A spreadsheet may write 1500 as 1500.0, 1500,0 or 1.5E+03."""
    try:
        rating = float(text.replace(",", "."))
    except ValueError:
        return None
    return round(rating) if _MIN_RATING <= rating < _MAX_RATING else None


def _parse_epd(line: str, variant: Variant) -> Puzzle:
    epd = EpdLine.split(line)
    board = epd.board(variant)
    best_moves = epd.moves("bm", board)
    avoid_moves = epd.moves("am", board)
    if not best_moves and not avoid_moves:
        raise InputError("A position needs a best move (bm) or a move to avoid (am).")
    return Puzzle(
        board=board,
        apparent_variant=apparent_variant(epd.fen, expected=variant.name),
        best_moves=best_moves,
        avoid_moves=avoid_moves,
    )
