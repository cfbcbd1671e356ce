"""A scanned chunk."""

from collections.abc import Callable

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.languages import in_english
from DeepCrazyhouse.data.pgn.scanner import scan_text
from DeepCrazyhouse.data.pgn.tags import WATCHED, tag_value


class ScannedChunk:
    """The games of a chunk with their tags at hand."""

    def __init__(self, chunk: Chunk, most_games: int | None = None, piece_letters: str | None = None) -> None:
        self.text = chunk.text
        self.scan = scan_text(np.frombuffer(chunk.text, np.uint8), chunk.at_end, most_games)
        if piece_letters:
            # The first scan has found the moves, so that tags and comments are left as they are.
            english = in_english(chunk.text, self.scan.games, self.scan.places, piece_letters)
            self.scan = scan_text(np.frombuffer(english, np.uint8), chunk.at_end, most_games)
        self.games = self.scan.games

    def column(self, tag: str, wanted: Array | bool = True) -> tuple[Array, list[str]]:
        """A tag's distinct values, and each game's index into them. Games without it, or not wanted, have ""."""
        spans = self.games["values"][:, WATCHED.index(tag)]
        rows = np.flatnonzero((spans[:, 1] > 0) & wanted)
        distinct, indices = {b"": 0}, np.zeros(len(spans), np.int64)
        indices[rows] = [distinct.setdefault(self.text[a:b], len(distinct)) for a, b in spans[rows].tolist()]
        return indices, [tag_value(raw) for raw in distinct]

    def passes(self, tag: str, test: Callable[[str], bool]) -> Array:
        indices, values = self.column(tag, self.games["reason"] == reasons.KEPT)
        passed: Array = np.array([test(value) for value in values])[indices]
        return passed

    def skip(self, rows: Array, reason: str) -> None:
        """Skip those of `rows` that have no earlier reason."""
        rows = rows & (self.games["reason"] == reasons.KEPT)
        self.games["reason"][rows] = reasons.CODES[reason]
        self.games["reason_at"][rows] = self.games["start"][rows]
