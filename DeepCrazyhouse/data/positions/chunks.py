"""Cutting a source into chunks, whether it holds games, scored positions or, as an archive may, both.

As with PGN, the cuts depend on the content alone.
"""

import itertools
import operator
from collections.abc import Iterator

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.chunks import Chunk, TextBuffer, cut_between_games
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES
from DeepCrazyhouse.data.pgn.sources import OtherForms, Source, name_pattern
from DeepCrazyhouse.data.positions import binpack
from DeepCrazyhouse.data.positions.forms import BINPACK, FORMS, form_of, has_bare_positions
from DeepCrazyhouse.data.positions.lines import start_of_last_line
from DeepCrazyhouse.data.positions.reader import PositionChunk

SCORED_POSITIONS = OtherForms(
    names=name_pattern([suffix for form in FORMS.values() for suffix in form.suffixes]),
    form_of=form_of,
    hint="Scored positions are read from .binpack, .plain, bullet's text, EPD and Lichess's evaluations, "
    "but not from lc0's chunks or other binary formats.",
)

_MAX_BLOCK_MIB = 100  # Stockfish's own reader has this limit.
_TEXT_BYTES_PER_BINPACK_BYTE = 8  # A chunk of a binpack is so much smaller, since it holds more positions.
_HEAD_BYTES = 4096


def _binpack_chunks(source: Source, buffer: TextBuffer, size: int) -> Iterator[PositionChunk]:
    """Yield whole blocks, and last whatever there is of a block that is cut off."""
    pieces: list[bytes] = []
    offset = 0
    chunk_start = 0
    while buffer.fill(1):
        has_header = buffer.fill(binpack.BLOCK_HEADER_BYTES)
        header = buffer.peek(0, binpack.BLOCK_HEADER_BYTES)
        block_size = binpack.size_of_block(header)
        if not binpack.MAGIC.startswith(header[: len(binpack.MAGIC)]) or block_size > _MAX_BLOCK_MIB << 20:
            raise InputError(f"{source.name} is a damaged binpack: no block starts at byte {offset:,}.")
        if offset - chunk_start >= size // _TEXT_BYTES_PER_BINPACK_BYTE:
            yield PositionChunk(pieces, BINPACK.name)
            pieces = []
            chunk_start = offset
        if not (has_header and buffer.fill(block_size)):
            source.cut_off = True
        pieces += buffer.take_blocks(min(block_size, buffer.size))
        offset += block_size
    yield PositionChunk(pieces, BINPACK.name, at_end=True)


def _text_chunks(source: Source, buffer: TextBuffer, size: int, form: str) -> Iterator[PositionChunk]:
    while buffer.fill(size + MAX_GAME_BYTES):
        cut = FORMS[form].find_cut(buffer.peek(size, size + MAX_GAME_BYTES))
        if cut is None:
            raise InputError(f"{source.name} is damaged: no position ends within {MAX_GAME_BYTES >> 20} MiB.")
        yield PositionChunk(buffer.take_blocks(size + cut), form)
    rest = buffer.take(buffer.size)
    # If the compressed stream has broken off, even a last line that looks whole may have lost something.
    whole = rest[: start_of_last_line(rest)] if source.cut_off else rest
    whole = whole[: FORMS[form].find_unfinished(whole)]
    chunk = PositionChunk([whole], form, at_end=True)
    chunk.lacks_last_entry = bool(rest[len(whole) :].strip())
    source.cut_off |= chunk.lacks_last_entry
    yield chunk


def _chunks_of_form(source: Source, blocks: Iterator[bytes], size: int, form: str | None) -> Iterator[Chunk]:
    """Yield the chunks of one file, or of an archive's members of one form. The first gives the scale of them all."""
    buffer = TextBuffer(blocks)
    if form is None:
        buffer.fill(_HEAD_BYTES)
        if has_bare_positions(buffer.peek(0, _HEAD_BYTES)):
            raise InputError(
                f"{source.name} has positions, but nothing to learn from them. "
                "A line needs `| SCORE | RESULT` after its FEN, or EPD's ce, dm, bm or c9."
            )
        yield from cut_between_games(source, buffer, size)
        return
    is_binpack = form == BINPACK.name
    chunks = _binpack_chunks(source, buffer, size) if is_binpack else _text_chunks(source, buffer, size, form)
    factor = None
    for number, chunk in enumerate(chunks):
        if number == 0:
            factor = chunk.fit_factor()
        chunk.fitted_factor = factor
        yield chunk


def read_any_chunks(source: Source, size: int) -> Iterator[Chunk]:
    """Yield chunks of about `size` bytes of text. The last one is `at_end`, and may be empty."""
    last_chunk = None
    for form, pairs in itertools.groupby(source.blocks_by_form("PGN text", SCORED_POSITIONS), operator.itemgetter(0)):
        if last_chunk:
            last_chunk.at_end = False
            yield last_chunk
        for chunk in _chunks_of_form(source, (block for _, block in pairs), size, form):
            if chunk.at_end:
                last_chunk = chunk
            else:
                yield chunk
    yield last_chunk or Chunk(b"", at_end=True)
