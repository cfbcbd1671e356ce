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

from DeepCrazyhouse.data.pgn.zstd_frames import unpack_zstd

BLOCK_BYTES = 1 << 20
DECOMPRESSION_ERRORS = (zstandard.ZstdError, zlib.error, lzma.LZMAError, OSError)

_MAGIC_BYTES = 8
_ZSTANDARD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # The second starts a skippable frame.
_OPENERS_BY_MAGIC: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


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


def decompress(file: Any, on_read: Callable[[int], None], threads: int = 0) -> Iterator[bytes]:
    """Yield the unpacked bytes of a binary file, or its own bytes if it is not compressed.

    `on_read` is told the size of each read from the file. A stream that ends early raises EOFError, and a damaged one
    raises one of DECOMPRESSION_ERRORS. So many other `threads` may help, if the format allows it.
    """
    head = file.read(_MAGIC_BYTES)
    stream: Any = io.BufferedReader(_RewoundStream(head, file, on_read), BLOCK_BYTES)
    if _ZSTANDARD_MAGIC.match(head):
        yield from unpack_zstd(stream, threads)
        return
    for magic, opener in _OPENERS_BY_MAGIC.items():
        if head.startswith(magic):
            stream = opener(stream)
    while block := stream.read1(BLOCK_BYTES):
        yield block
