"""Reading an opening book: EPD, PGN or Polyglot, told apart by their content."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import ALL_VARIANTS, VARIANTS, covers
from DeepCrazyhouse.arena.epd import Epd, apparent_variant, is_remark, starts_with_fen, warn_of_variant
from DeepCrazyhouse.arena.members import find_members
from DeepCrazyhouse.arena.polyglot import polyglot_lines
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.chunks import Chunk, line_numbers
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.reader import NotPgnError, read_chunk
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.tags import tag_value
from DeepCrazyhouse.data.pgn.variant_tags import read_variant_tag
from DeepCrazyhouse.data.store.dump import pgn_games
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.text import decode_text

_PGN_BYTES = 8 << 20  # of a PGN file; the rest is not read
_CHECKED_FENS = 2000  # of a file; in a larger one, the others are checked when they are drawn
_GLANCE = 64 << 10
_FEN_TAG = re.compile(rb'\[\s*FEN\s+("[^"\r\n]*")', re.IGNORECASE)
_TAG_LINE = re.compile(r'\s*\[\w+\s+"')


class Entry(NamedTuple):
    """An opening that is not read yet, since a match needs few of a large book's."""

    file: str
    line: int | None
    read: Callable[[], chess.Board]


@dataclass
class Book:
    variant: str
    plies: int
    chess960: bool
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each names its file, and its line if it has one

    def board(self, entry: Entry) -> chess.Board | None:
        """None for a bad entry, which is added to the problems."""
        try:
            return entry.read()
        except InputError as error:
            self.problems.append(f"{entry.file}, line {entry.line}: {error}")
            return None

    def add(self, path: Path, count: int, seed: int) -> None:
        """Read a file, or all files of an archive or folder. A Polyglot book gives up to `count` lines."""
        sources = find_members(path, [".epd", ".fen", ".pgn", ".bin", ".txt"])
        for source in sources:
            try:
                self._add_source(source, count, seed, is_alone=len(sources) == 1)
            except InputError as error:
                if len(sources) == 1:
                    raise
                self.problems.append(str(error))
            if source.cut_off:
                self.problems.append(f"{source.name} is cut off.")

    def _add_source(self, source: Source, count: int, seed: int, is_alone: bool) -> None:
        blocks = source.blocks("a book in PGN or EPD, nor a whole Polyglot book with the starting position")
        try:
            text = _take(blocks, _PGN_BYTES)
        except InputError:
            if not (source.path and source.path.is_file() and self._add_polyglot(source, count, seed)):
                raise
            return
        suffixes = {suffix.lower() for suffix in Path(source.name).suffixes[-2:]}
        lines = decode_text(text[:_GLANCE]).splitlines()
        if not any(map(_TAG_LINE.match, lines)) and (suffixes & {".epd", ".fen"} or any(map(starts_with_fen, lines))):
            text += b"".join(blocks)
            self._add_epd(source.name, text.splitlines()[: -1 if source.cut_off else None])
        elif is_alone or ".txt" not in suffixes:  # beside a book, that is its description
            self._add_pgn(source.name, text, is_whole=not (next(blocks, None) or source.cut_off))

    def _add_polyglot(self, source: Source, count: int, seed: int) -> bool:
        variant = "chess" if self.variant == ALL_VARIANTS else self.variant
        start = VARIANTS[variant].board_class(chess960=self.chess960)
        boards = polyglot_lines(source, start, count, self.plies, seed)
        self.entries += [Entry(source.name, None, board.copy) for board in boards]
        if boards:
            log.info("Lines drawn from the Polyglot book %s: %d.", source.name, len(boards))
        has_drops = any(move.drop for board in boards for move in board.move_stack)
        if boards and not has_drops and start.board_fen() == chess.STARTING_BOARD_FEN:
            warn_of_variant(source.name, ["chess"], variant)
        return bool(boards)

    def _add_positions(self, entries: list[Entry]) -> None:
        self.entries += [entry for entry in entries[:_CHECKED_FENS] if self.board(entry) is not None]
        self.entries += entries[_CHECKED_FENS:]

    def _add_epd(self, name: str, lines: list[bytes]) -> None:
        if self.variant == ALL_VARIANTS:
            raise InputError(
                f"The FENs of {name} do not say their variant. Name one with --variant, or use a PGN book."
            )

        def read(line: str) -> chess.Board:
            return Epd.split(line).board(VARIANTS[self.variant], self.chess960)

        texts = {number: line for number, line in enumerate(map(decode_text, lines), 1) if not is_remark(line)}
        self._add_positions([Entry(name, number, functools.partial(read, line)) for number, line in texts.items()])
        fens = [
            Epd.split(line).fen for line in itertools.islice(filter(starts_with_fen, texts.values()), _CHECKED_FENS)
        ]
        warn_of_variant(name, [apparent_variant(fen, self.variant) for fen in fens], self.variant)

    def _add_pgn(self, name: str, text: bytes, is_whole: bool) -> None:
        scanned = ScannedChunk(Chunk(text, False))
        starts = scanned.games["start"].tolist()
        if starts and not is_whole:
            text = text[: starts.pop()]
        tag_ids, variant_tags = scanned.column("Variant")
        fen_ids, fens = scanned.column("FEN")
        # The converter's reader wants moves, so games that are only a FEN are read here, and blanked for it.
        with_moves = bytearray(text)
        positions: dict[int, Callable[[], chess.Board]] = {}  # by their place in the text
        apparent = []
        foreign = 0
        for row, (start, end) in enumerate(itertools.pairwise([*starts, len(text)])):
            game = scanned.games[row]
            tagged = read_variant_tag(variant_tags[tag_ids[row]])
            variant = tagged.name or (
                "crazyhouse" if game["has_drop"] else apparent_variant(fens[fen_ids[row]], "chess")
            )
            is_wanted = not tagged.name or covers(self.variant, tagged.name)
            foreign += not is_wanted and tagged.name in VARIANTS
            if is_wanted:
                apparent.append(variant)
            if is_wanted and fen_ids[row] and not game["plies"]:
                rules = VARIANTS[variant if self.variant == ALL_VARIANTS else self.variant]
                for tag in _FEN_TAG.finditer(text, start, game["tags_end"]):
                    chess960 = self.chess960 or tagged.chess960
                    positions[tag.start()] = functools.partial(parse_fen, tag_value(tag[1]), rules, chess960)
                with_moves[start:end] = re.sub(rb"[^\r\n]", b" ", text[start:end])
        places = zip(line_numbers(text, list(positions)), positions.values(), strict=True)
        self._add_positions([Entry(name, line + 1, read) for line, read in places])
        self._add_games(name, bytes(with_moves))
        if foreign:
            self.problems.append(f"{name}: {foreign} games are tagged as another variant than {self.variant}.")
        if self.variant != ALL_VARIANTS:
            warn_of_variant(name, apparent, self.variant)

    def _add_games(self, name: str, text: bytes) -> None:
        try:
            reading = read_chunk(Chunk(text, False), self.variant, Filters(keep_unfinished=True))
        except NotPgnError as error:
            raise InputError(f"{name} is no {self.variant} book: {error}") from None
        for problem in reading.bad_games.values():
            self.problems.append(
                f"{name}, line {problem.line + 1}: {problem.reason.replace('_', ' ')}: {problem.detail}"
            )
        rows = range(len(reading.games))
        self.entries += [Entry(name, None, functools.partial(self._opening, reading.games, row)) for row in rows]

    def _opening(self, games: Games, row: int) -> chess.Board:
        (game,) = pgn_games(games.select(np.array([row])))
        board = game.board()
        for move in itertools.islice(game.mainline_moves(), self.plies):
            board.push(move)
        return board


def _take(blocks: Iterator[bytes], size: int) -> bytes:
    """Whole blocks, until there are `size` bytes."""
    text = bytearray()
    while len(text) < size and (block := next(blocks, None)) is not None:
        text += block
    return bytes(text)
