"""An opening book in memory, whatever formats its files had."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import chess

from crazyengine.errors import InputError

CHECKED_FENS = 2000  # This many FENs of a file are checked as it is read, and the others when they are used.


class BookEntry(NamedTuple):
    """An opening that is parsed only on demand, since a match needs few of a large book's openings."""

    file: str
    line: int | None
    parse: Callable[[], chess.Board]


@dataclass
class Book:
    """The openings that were found for one variant, and what had to be skipped."""

    variant: str
    plies: int  # A line of moves is cut off after this many half-moves.
    chess960: bool
    entries: list[BookEntry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Each message names its file, and its line if there is one.

    def board(self, entry: BookEntry) -> chess.Board | None:
        """Parse an entry. A bad entry gives None, and is added to the problems."""
        try:
            return entry.parse()
        except InputError as error:
            self.problems.append(f"{entry.file}, line {entry.line}: {error}")
            return None

    def add_fen_entries(self, entries: list[BookEntry]) -> None:
        """Add the FENs of one file. The first ones are checked now, so that the user hears of bad lines."""
        for entry in entries[:CHECKED_FENS]:
            if self.board(entry) is not None:
                self.entries.append(entry)
        self.entries += entries[CHECKED_FENS:]
