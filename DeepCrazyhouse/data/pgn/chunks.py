"""Cutting a source into chunks of whole games.

The cuts depend on the text alone, and not on how it arrives, so any number of workers gives the same dataset. For that,
a cut is always chosen from the same amount of text after the last cut, however much more has been read.
"""

import collections
import hashlib
import itertools
import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.characters import CR, LF
from DeepCrazyhouse.data.pgn.comments import comment_is_open
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME, MAX_GAME_BYTES
from DeepCrazyhouse.data.pgn.scanner import scan_text
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.xiangqi import texts as xiangqi

_TAG_AFTER_RESULT = re.compile(rb'(?:1-0|0-1|1/2|\*)[ \t]*[\r\n]+(?=\[\w+ ")')
_TAG_LINE = re.compile(rb'\[(?<=[\r\n]\[)\w+ "')  # A pattern that starts with a fixed byte is found much faster.
_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)
_SEARCH_BYTES = 64 << 10  # This much text is searched for the start of a game, or for the signs of xiangqi.
_XIANGQI_CHUNK_BYTES = 1 << 20
_TAG_NAME_BYTES = 256  # This is room enough for the start of a tag line, up to its first quote.
_COUNTED_PIECE_BYTES = 256 << 10


def _count_byte(text: bytes, byte: int, start: int, end: int) -> int:
    """Count a byte's occurrences. On pieces that fit the CPU's cache, NumPy is several times faster than `bytes`."""
    stretch = np.frombuffer(text, np.uint8)[start:end]
    pieces = (stretch[i : i + _COUNTED_PIECE_BYTES] for i in range(0, len(stretch), _COUNTED_PIECE_BYTES))
    return sum(int(np.count_nonzero(piece == byte)) for piece in pieces)


def line_numbers(text: bytes, offsets: list[int]) -> list[int]:
    """Return how many lines end before each of some ascending offsets, in Unix, Windows and old Macintosh files."""
    line_end = LF if b"\n" in text else CR
    counts = (_count_byte(text, line_end, start, end) for start, end in itertools.pairwise([0, *offsets]))
    return list(itertools.accumulate(counts))


def count_lines(text: bytes) -> int:
    return line_numbers(text, [len(text)])[0]


class Chunk:
    """A piece of a source that starts and ends between games. Blocks of text are joined by the worker that reads it."""

    def __init__(self, text: bytes | list[bytes], at_end: bool, dropped_lines: int = 0) -> None:
        self._blocks = [text] if isinstance(text, bytes) else text
        self.size = sum(map(len, self._blocks))
        self.at_end = at_end  # whether the source ends with this chunk
        self.dropped_lines = dropped_lines  # the lines of an oversized game that followed the text and were discarded

    @property
    def text(self) -> bytes:
        text = b"".join(self._blocks)  # A single block is not copied.
        self._blocks = [text]
        return text

    def extend(self, text: bytes) -> None:
        self._blocks.append(text)
        self.size += len(text)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text).hexdigest()[:24]


class TextBuffer:
    """The text of a source that has been read, but not yet put into a chunk.

    It stays in the blocks in which it came, because every copy is made by the one thread that all workers wait for.
    """

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.size = 0
        self._unread = blocks
        self._blocks: collections.deque[bytes] = collections.deque()

    def fill(self, size: int) -> bool:
        """Read until there are `size` bytes. Return False if the source ends before that."""
        while self.size < size:
            block = next(self._unread, None)
            if block is None:
                return False
            self._blocks.append(block)
            self.size += len(block)
        return True

    def peek(self, start: int, stop: int) -> bytes:
        pieces = []
        for block in self._blocks:
            if stop <= 0:
                break
            if start < len(block):
                pieces.append(block[max(start, 0) : stop])
            start -= len(block)
            stop -= len(block)
        return b"".join(pieces)

    def take_blocks(self, size: int) -> list[bytes]:
        taken = []
        while size:
            block = self._blocks.popleft()
            self.size -= len(block)
            if len(block) > size:
                self.put_back(block[size:])
            taken.append(block[:size])
            size -= len(taken[-1])
        return taken

    def take(self, size: int) -> bytes:
        return b"".join(self.take_blocks(size))

    def put_back(self, text: bytes) -> None:
        self._blocks.appendleft(text)
        self.size += len(text)


def _find_cut(buffer: TextBuffer, size: int, lookahead: int) -> int | None:
    """Return the start of a game after about `size` bytes, judging by the first `lookahead` bytes alone."""
    near_cut = buffer.peek(size, size + _SEARCH_BYTES + MAX_GAME_BYTES)
    for match in _TAG_AFTER_RESULT.finditer(near_cut, 0, _SEARCH_BYTES):
        if not comment_is_open(np.frombuffer(near_cut, np.uint8), match.end()):
            return size + match.end()
    # The games lack tags or results, or are very long, so only the scanner can tell where one starts.
    starts = scan_text(np.frombuffer(buffer.peek(0, lookahead), np.uint8), at_end=False).games["start"]
    starts = starts[(starts > 0) & (starts <= lookahead - MAX_GAME_BYTES)]
    return int(starts[-1]) if len(starts) else None


def _drop_oversized_game(buffer: TextBuffer, source: Source) -> int:
    """Discard text up to the next tag line, and return how many lines were discarded."""
    dropped_lines = 0
    dropped_bytes = 0
    while dropped_bytes < MAX_BYTES_WITHOUT_A_GAME:
        has_more = buffer.fill(MAX_GAME_BYTES)
        if match := _TAG_LINE.search(buffer.peek(0, buffer.size)):
            return dropped_lines + count_lines(buffer.take(match.start()))
        if not has_more:
            return dropped_lines + count_lines(buffer.take(buffer.size))
        # The last bytes stay in the buffer, since a tag may begin in them.
        text = buffer.take(buffer.size - _TAG_NAME_BYTES)
        dropped_lines += count_lines(text)
        dropped_bytes += len(text)
    raise InputError(f"{source.name} is not PGN: no game starts within {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB.")


def read_chunks(source: Source, size: int) -> Iterator[Chunk]:
    """Yield whole games in chunks of about `size` bytes. The last chunk may be empty."""
    return cut_between_games(source, TextBuffer(source.blocks("PGN text")), size)


def cut_between_games(source: Source, buffer: TextBuffer, size: int) -> Iterator[Chunk]:
    """Do what `read_chunks` does, for a buffer of the source's text."""
    buffer.fill(_SEARCH_BYTES)
    head = buffer.peek(0, _SEARCH_BYTES)
    if _WEB_PAGE.match(head) and b'[Event "' not in head:
        raise InputError(f"{source.name} is a web page, not PGN. Its download may have been refused.")
    is_xiangqi = xiangqi.is_xiangqi(head)
    if is_xiangqi:
        size = _XIANGQI_CHUNK_BYTES  # The caller may not have known the variant when it chose the size.
    lookahead = size + 2 * MAX_GAME_BYTES + _SEARCH_BYTES
    while buffer.fill(lookahead):
        xiangqi_cut = xiangqi.find_cut(buffer.peek(0, lookahead), size) if is_xiangqi else None
        if xiangqi_cut:
            text = buffer.take(xiangqi_cut)
            buffer.put_back(xiangqi.csv_header(text))  # Every chunk of a CSV file needs the header.
            yield Chunk(text, at_end=False)
        elif cut := _find_cut(buffer, size, lookahead):
            yield Chunk(buffer.take_blocks(cut), at_end=False)
        else:
            # The game is oversized. The chunk gets enough of it for the scanner to report that.
            text = buffer.take(lookahead - MAX_GAME_BYTES)
            yield Chunk(text, at_end=False, dropped_lines=_drop_oversized_game(buffer, source))
    rest = buffer.take(buffer.size)
    # If a stream breaks off at a line end, its last game must not pass for one that only lacks a result marker.
    yield Chunk(rest.rstrip() if source.cut_off else rest, at_end=True)
