"""Cutting a source between games. The cuts depend on the text alone, so any number of workers gives one dataset."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.pgn.characters import CR, LF
from DeepCrazyhouse.data.pgn.comments import comment_is_open
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME, MAX_GAME_BYTES
from DeepCrazyhouse.data.pgn.scanner import scan_text
from DeepCrazyhouse.data.pgn.sources import Source

_TAG_AFTER_RESULT = re.compile(rb'(?:1-0|0-1|1/2|\*)[ \t]*[\r\n]+(?=\[\w+ ")')
_TAG_LINE = re.compile(rb'[\r\n]\[\w+ "')
_SEARCH_BYTES = 64 << 10


def line_ends(text: bytes) -> Array:
    """Where lines end, for Unix, Windows and old Macintosh files."""
    return np.flatnonzero(np.frombuffer(text, np.uint8) == (LF if b"\n" in text else CR))


@dataclass(frozen=True)
class Chunk:
    text: bytes
    at_end: bool
    dropped_lines: int = 0  # the rest of an oversized game, which follows the text

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text).hexdigest()[:24]


class _Buffer:
    def __init__(self, source: Source) -> None:
        self._blocks, self.text = source.blocks(), b""

    def fill(self, size: int) -> bool:
        """Read until there are `size` bytes. False if the source ends before that."""
        pieces, have = [self.text], len(self.text)
        while have < size and (block := next(self._blocks, None)) is not None:
            pieces.append(block)
            have += len(block)
        self.text = b"".join(pieces)
        return have >= size

    def take(self, size: int) -> bytes:
        taken, self.text = self.text[:size], self.text[size:]
        return taken


def _find_cut(buffered: bytes, size: int, end: int) -> int | None:
    """The start of a game after about `size` bytes, judging by `buffered[:end]` alone."""
    text = np.frombuffer(buffered, np.uint8, end)
    for match in _TAG_AFTER_RESULT.finditer(buffered, size, size + _SEARCH_BYTES):
        if not comment_is_open(text, match.end()):
            return match.end()
    # Games without tags or results, or very long ones: only the scanner can tell.
    starts = scan_text(text, False).games["start"]
    starts = starts[(starts > 0) & (starts <= end - MAX_GAME_BYTES)]
    return int(starts[-1]) if len(starts) else None


def _drop_oversized_game(buffer: _Buffer, source: Source) -> int:
    """Discard text up to the next tag line, and return the number of lines it had."""
    lines = dropped = 0
    while dropped < MAX_BYTES_WITHOUT_A_GAME:
        more = buffer.fill(MAX_GAME_BYTES)
        match = _TAG_LINE.search(buffer.text)
        # A tail stays, since a tag may begin in it.
        text = buffer.take(match.start() + 1 if match else len(buffer.text) - 256 * more)
        lines, dropped = lines + len(line_ends(text)), dropped + len(text)
        if match or not more:
            return lines
    raise InputError(f"{source.name} is not PGN: no game starts within {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB.")


def read_chunks(source: Source, size: int) -> Iterator[Chunk]:
    """Whole games in pieces of about `size` bytes. The last piece may be empty."""
    buffer = _Buffer(source)
    lookahead = size + 2 * MAX_GAME_BYTES + _SEARCH_BYTES
    while buffer.fill(lookahead):
        if cut := _find_cut(buffer.text, size, lookahead):
            yield Chunk(buffer.take(cut), False)
        else:
            # Enough of it is passed on for the scanner to report it.
            yield Chunk(buffer.take(lookahead - MAX_GAME_BYTES), False, _drop_oversized_game(buffer, source))
    # A stream that breaks off at a line end must not pass for a game without a result marker.
    yield Chunk(buffer.text.rstrip() if source.cut_off else buffer.text, True)
