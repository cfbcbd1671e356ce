"""An input of the converter as a series of chunks, and guessing the variant from the first of them."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.game_variants import find_variants
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.variant_tags import UNKNOWN
from DeepCrazyhouse.data.positions.chunks import read_any_chunks
from DeepCrazyhouse.data.positions.reader import PositionChunk
from DeepCrazyhouse.data.xiangqi.texts import is_xiangqi
from DeepCrazyhouse.progress import progress_bar

_GAMES_FOR_VARIANT = 1000
_BYTES_FOR_XIANGQI = 4096  # the signs of xiangqi stand at the start of a file
_MEMBER_SEPARATOR = "::"


class SourceChunks:
    """The chunks of one source. Peeking at them loses nothing, even if the source is a pipe."""

    def __init__(
        self, source: Source, chunk_bytes: int, read: Callable[[Source, int], Iterator[Chunk]] = read_any_chunks
    ) -> None:
        self.source = source
        self.file_name = Path(source.name).name
        self.path = manifest_path(source)
        # A bundle has the path of each of its files, and the number of lines of each that has been read.
        self.files: list[str] = []
        self.file_lines: list[int] = []
        self._read_from_start = functools.partial(read, source, chunk_bytes)
        self._unread = self._read_from_start()
        self._peeked: collections.deque[Chunk] = collections.deque()

    def __iter__(self) -> Iterator[Chunk]:
        while self._peeked:
            yield self._peeked.popleft()
        yield from self._unread

    def peek(self) -> Iterator[Chunk]:
        """Yield the chunks from the start, and keep them in memory for the iteration that follows."""
        yield from list(self._peeked)
        for chunk in self._unread:
            self._peeked.append(chunk)
            yield chunk

    def free_peeked_chunks(self) -> None:
        """Start a file afresh, to free what `peek` has kept. A pipe cannot be read again, so its chunks stay."""
        if self.path:
            self._unread = self._read_from_start()
            self._peeked.clear()
            self.source.bytes_read = 0


def manifest_path(source: Source) -> str | None:
    """Return FILE::MEMBER, by which the manifest names a source, or None for a pipe. Only a zip has members."""
    return f"{source.real_path}{_MEMBER_SEPARATOR}{source.member or ''}" if source.stamp else None


def file_of(path: str) -> Path:
    """Return the file that a source's path in the manifest refers to."""
    return Path(path.partition(_MEMBER_SEPARATOR)[0])


@contextlib.contextmanager
def reading_bar(description: str, inputs: list[SourceChunks]) -> Iterator[Callable[[SourceChunks], None]]:
    """Show a bar for reading the inputs in turn. Yield a function that moves it to where one of them has been read."""
    *starts, total_bytes = itertools.accumulate((chunks.source.size for chunks in inputs), initial=0)
    start_of = dict(zip(inputs, starts, strict=True))
    with progress_bar(description, total=total_bytes or None, unit="B", unit_scale=True, leave=False) as bar:

        def show_progress(chunks: SourceChunks) -> None:
            bar.update(start_of[chunks] + chunks.source.bytes_read - bar.n)

        yield show_progress


def detect_variant(inputs: list[SourceChunks]) -> str:
    """Return the commonest variant among the first games of the inputs."""
    counts: collections.Counter[str] = collections.Counter()
    for chunk in itertools.chain.from_iterable(chunks.peek() for chunks in inputs):
        missing = _GAMES_FOR_VARIANT - counts.total()
        if isinstance(chunk, PositionChunk):
            counts.update(chunk.first_variants(missing))
            if not chunk.at_end:  # The file may be huge, and its positions all bad.
                break
        elif not counts and is_xiangqi(chunk.text[:_BYTES_FOR_XIANGQI]):
            return XIANGQI
        else:
            counts.update(find_variants(ScannedChunk(chunk, missing)).names.tolist())
        if counts.total() == _GAMES_FOR_VARIANT:
            break
    return next((name for name, _ in counts.most_common() if name != UNKNOWN), "chess")
