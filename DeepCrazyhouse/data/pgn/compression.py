"""Streams of zstd, gzip, bzip2 or xz. The format is told from the first bytes, since a pipe has no name."""

import bz2
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import zstandard

from DeepCrazyhouse.data.pgn.zstd_frames import unpack_zstd

BLOCK_BYTES = 1 << 20
DECOMPRESSION_ERRORS = (zstandard.ZstdError, zlib.error, lzma.LZMAError, OSError)
CODEC_BY_SUFFIX = {".zst": zstandard, ".gz": gzip, ".bz2": bz2, ".xz": lzma}

_CODEC_BY_MAGIC = {
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstandard,  # The second starts a skippable frame.
    rb"\x1f\x8b": gzip,
    rb"BZh": bz2,
    rb"\xfd7zXZ": lzma,
}


class BlockReader(io.RawIOBase):
    """An iterator of blocks, presented as a binary file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._block.readinto(buffer)
        while size == 0 and len(buffer) > 0:
            block = next(self._blocks, None)
            if block is None:
                break
            self._block = io.BytesIO(block)
            size = self._block.readinto(buffer)
        return size


def read_blocks(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(BLOCK_BYTES):
        yield block


def codec_of(head: bytes) -> Any:
    """Return the module that compresses as these first bytes show, or None."""
    return next((codec for magic, codec in _CODEC_BY_MAGIC.items() if re.match(magic, head)), None)


def decompress(blocks: Iterator[bytes], threads: int = 0) -> Iterator[bytes]:
    """Yield the unpacked bytes of all streams in a file, or its own bytes if it is not compressed.

    A stream that ends early raises EOFError, and a damaged one raises one of DECOMPRESSION_ERRORS. So many other
    `threads` may help, if the format allows it.
    """
    head = next(blocks, b"")
    blocks = itertools.chain([head], blocks)
    codec = codec_of(head)
    if codec is None:
        yield from blocks
    elif codec is zstandard:
        yield from unpack_zstd(io.BufferedReader(BlockReader(blocks), BLOCK_BYTES), threads)
    else:
        stream = codec.open(io.BufferedReader(BlockReader(blocks), BLOCK_BYTES))
        while block := stream.read1(BLOCK_BYTES):
            yield block
