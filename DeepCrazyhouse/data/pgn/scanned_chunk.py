"""The games of a chunk after scanning, with their tags as columns that NumPy can filter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.languages import in_english
from DeepCrazyhouse.data.pgn.scanner import scan_text
from DeepCrazyhouse.data.pgn.tags import INDEXED_TAGS, tag_value
from DeepCrazyhouse.data.ragged import take_rows


class TagColumn(NamedTuple):
    """One tag of all games. Values repeat a lot, so each is decoded and judged only once."""

    value_ids: Array  # each game's index into `values`
    values: list[str]  # The first is "", which stands for a missing tag.

    def apply(self, function: Callable[[str], object]) -> Array:
        """Return the function's result for each game."""
        results: Array = np.array([function(value) for value in self.values])[self.value_ids]
        return results


class ScannedChunk:
    """A chunk's games and tokens. Each later step of reading marks in `games` the games that it skips."""

    def __init__(self, chunk: Chunk, max_games: int | None = None, piece_letters: str | None = None) -> None:
        self.text = chunk.text
        self.lines = scan_text(np.frombuffer(chunk.text, np.uint8), chunk.at_end, max_games)
        if piece_letters:
            # The first scan has found the moves, so tags and comments can be left as they are.
            english = in_english(chunk.text, self.lines, piece_letters)
            self.lines = scan_text(np.frombuffer(english, np.uint8), chunk.at_end, max_games)
        self.games = self.lines.games

    @property
    def is_kept(self) -> Array:
        """Whether each game has not been skipped so far."""
        is_kept: Array = self.games["skip_reason"] == reasons.KEPT
        return is_kept

    def column(self, tag: str, wanted: Array | bool = True) -> TagColumn:
        """Return one of INDEXED_TAGS. To save time, the games that are not `wanted` count as lacking the tag."""
        starts, ends = self._spans(tag)
        rows = np.flatnonzero((ends > 0) & wanted)
        spans = zip(starts[rows].tolist(), ends[rows].tolist(), strict=True)
        raw_values = [self.text[start:end] for start, end in spans]
        distinct_values = dict.fromkeys([b"", *raw_values])
        ids = {raw: value_id for value_id, raw in enumerate(distinct_values)}
        value_ids = np.zeros(len(self.games), np.int64)
        value_ids[rows] = [ids[raw] for raw in raw_values]
        return TagColumn(value_ids=value_ids, values=[tag_value(raw) for raw in ids])

    def joined_values(self, tag: str) -> bytes:
        """Return one of INDEXED_TAGS of all games end to end, which is far quicker than making a column."""
        starts, ends = self._spans(tag)
        return take_rows(np.frombuffer(self.text, np.uint8), starts, ends - starts).tobytes()

    def test_tag(self, tag: str, test: Callable[[str], bool]) -> Array:
        """Return whether each game's tag passes a test. The answer holds only for the games that are still kept."""
        return self.column(tag, wanted=self.is_kept).apply(test)

    def skip(self, unwanted: Array, reason: str) -> None:
        """Skip the games for which `unwanted` is true. A game that is already skipped keeps its earlier reason."""
        rows = np.flatnonzero(unwanted & self.is_kept)
        self.games["skip_reason"][rows] = reasons.CODES[reason]
        self.games["fault_offset"][rows] = self.games["start"][rows]

    def _spans(self, tag: str) -> tuple[Array, Array]:
        index = INDEXED_TAGS.index(tag)
        return self.games["tag_starts"][:, index], self.games["tag_ends"][:, index]
