"""Cutting a source between games. The cuts depend on the text alone, so any number of workers gives one dataset."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from DeepCrazyhouse.data.pgn.characters import CR, LF
from DeepCrazyhouse.data.pgn.comments import comment_is_open
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME, MAX_GAME_BYTES
from DeepCrazyhouse.data.pgn.scanner import scan_text
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.xiangqi import texts as xiangqi

_TAG_AFTER_RESULT = re.compile(rb'(?:1-0|0-1|1/2|\*)[ \t]*[\r\n]+(?=\[\w+ ")')
_TAG_LINE = re.compile(rb'\[(?<=[\r\n]\[)\w+ "')  # the bracket first, which is searched for fast
_SEARCH_BYTES, _XIANGQI_BYTES = 64 << 10, 1 << 20


@kernel
def _count(text: Array, byte: int) -> int:
    found = 0
    for i in range(len(text)):
        found += text[i] == byte
    return found


def line_numbers(text: bytes, places: list[int]) -> list[int]:
    """How many lines end before each of some ascending places, in Unix, Windows and old Macintosh files."""
    array, line_end = np.frombuffer(text, np.uint8), LF if b"\n" in text else CR
    return list(itertools.accumulate(_count(array[a:b], line_end) for a, b in itertools.pairwise([0, *places])))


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
        self._blocks = source.blocks("PGN text")
        self.text = bytearray()

    def fill(self, size: int) -> bool:
        """Read until there are `size` bytes. False if the source ends before that."""
        while len(self.text) < size and (block := next(self._blocks, None)) is not None:
            self.text += block
        return len(self.text) >= size

    def take(self, size: int) -> bytes:
        taken = bytes(memoryview(self.text)[:size])
        del self.text[:size]
        return taken


def _find_cut(buffered: bytearray, size: int, end: int) -> int | None:
    """The start of a game after about `size` bytes, judging by `buffered[:end]` alone."""
    text = np.frombuffer(memoryview(buffered).toreadonly(), np.uint8, end)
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
        text = buffer.take(match.start() if match else len(buffer.text) - 256 * more)
        lines, dropped = lines + line_numbers(text, [len(text)])[0], dropped + len(text)
        if match or not more:
            return lines
    raise InputError(f"{source.name} is not PGN: no game starts within {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB.")


def read_chunks(source: Source, size: int) -> Iterator[Chunk]:
    """Whole games in pieces of about `size` bytes. The last piece may be empty."""
    buffer = _Buffer(source)
    buffer.fill(_SEARCH_BYTES)
    is_xiangqi = xiangqi.is_xiangqi(bytes(buffer.text[:_SEARCH_BYTES]))
    size = _XIANGQI_BYTES if is_xiangqi else size  # the caller may not know the variant yet
    lookahead = size + 2 * MAX_GAME_BYTES + _SEARCH_BYTES
    while buffer.fill(lookahead):
        if is_xiangqi and (cut := xiangqi.find_cut(bytes(buffer.text[:lookahead]), size)):
            yield (chunk := Chunk(buffer.take(cut), False))
            buffer.text[:0] = xiangqi.csv_header(chunk.text)
        elif cut := _find_cut(buffer.text, size, lookahead):
            yield Chunk(buffer.take(cut), False)
        else:
            # Enough of it is passed on for the scanner to report it.
            yield Chunk(buffer.take(lookahead - MAX_GAME_BYTES), False, _drop_oversized_game(buffer, source))
    # A stream that breaks off at a line end must not pass for a game without a result marker.
    yield Chunk(buffer.take(len(buffer.text.rstrip() if source.cut_off else buffer.text)), True)
