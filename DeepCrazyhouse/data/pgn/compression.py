"""Unpacking a stream of zstd, gzip, bzip2 or xz. The format is told from the first bytes, since a pipe has no name."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import zstandard

BLOCK_BYTES = 1 << 20
DECOMPRESSION_ERRORS = (zstandard.ZstdError, zlib.error, lzma.LZMAError, OSError)

_MAGIC_BYTES = 8
_ZSTANDARD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # The second starts a skippable frame.
_OPENERS_BY_MAGIC: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZSTANDARD_FEED_BYTES = 4096  # A small feed bounds how much a decompression bomb can put out at once.
_ZSTANDARD_WINDOW_BYTES = 1 << 31


class _RewoundStream(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any, on_read: Callable[[int], None]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest
        self._on_read = on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._head.readinto(buffer)
        size += self._rest.readinto(memoryview(buffer)[size:])
        self._on_read(size)
        return int(size)


def _zstandard_blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Unpack zstd frames. The library's own file reader would take a cut-off frame for a whole one."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTANDARD_WINDOW_BYTES)
    frame = None
    while packed := stream.read(_ZSTANDARD_FEED_BYTES):
        while packed:
            if frame is None:
                frame = decompressor.decompressobj()
            if block := frame.decompress(packed):
                yield block
            if not frame.eof:
                break
            packed = frame.unused_data
            frame = None
    if frame is not None:
        raise EOFError


def decompress(file: Any, on_read: Callable[[int], None]) -> Iterator[bytes]:
    """Yield the unpacked bytes of a binary file, or its own bytes if it is not compressed.

    `on_read` is told the size of each read from the file. A stream that ends early raises EOFError, and a damaged one
    raises one of DECOMPRESSION_ERRORS.
    """
    head = file.read(_MAGIC_BYTES)
    stream: Any = io.BufferedReader(_RewoundStream(head, file, on_read), BLOCK_BYTES)
    if _ZSTANDARD_MAGIC.match(head):
        yield from _zstandard_blocks(stream)
        return
    for magic, opener in _OPENERS_BY_MAGIC.items():
        if head.startswith(magic):
            stream = opener(stream)
    while block := stream.read1(BLOCK_BYTES):
        yield block
