"""Unpacking zstd. One frame can only be unpacked in order, but pzstd's frames are independent and say their size."""

import collections
import io
import itertools
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import zstandard

_FEED_BYTES = 4096  # A small feed bounds how much a decompression bomb can put out at once.
_WINDOW_BYTES = 1 << 31
# This is a skippable frame that holds the size of the next frame.
_PZSTD_HEADER = re.compile(rb"\x50\x2a\x4d\x18\x04\0\0\0(....)", re.DOTALL)
_PZSTD_HEADER_BYTES = 12
_MAX_BYTES_AHEAD = 48 << 20  # This is for each frame. At its highest usual level, pzstd puts 32 MiB into one.


def _unpack_in_order(stream: io.BufferedIOBase, head: bytes = b"") -> Iterator[bytes]:
    """Unpack `head` and then the stream. The library's own file reader would take a cut-off frame for a whole one."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=_WINDOW_BYTES)
    frame = None
    packed = head
    while packed := packed or stream.read(_FEED_BYTES):
        if frame is None:
            frame = decompressor.decompressobj()
        if block := frame.decompress(packed):
            yield block
        packed = b""
        if frame.eof:
            packed = frame.unused_data
            frame = None
    if frame is not None:
        raise EOFError


def _unpack_ahead(packed: bytes) -> Iterator[bytes]:
    """Unpack a frame now. If it turns out to be huge, the rest is left to whoever reads the result."""
    blocks = _unpack_in_order(io.BytesIO(packed))
    unpacked = []
    size = 0
    try:
        for block in blocks:
            unpacked.append(block)
            size += len(block)
            if size > _MAX_BYTES_AHEAD:
                break
    except EOFError:
        raise zstandard.ZstdError("a frame is longer than its header says") from None
    return itertools.chain(unpacked, blocks)


def unpack_zstd(stream: io.BufferedIOBase, threads: int) -> Iterator[bytes]:
    """Yield the unpacked bytes, with up to so many other `threads` working ahead. An early end raises EOFError."""
    if not threads:
        yield from _unpack_in_order(stream)
        return
    frames: collections.deque[Future[Iterator[bytes]]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            head = stream.read(_PZSTD_HEADER_BYTES)
            header = _PZSTD_HEADER.fullmatch(head)
            size = int.from_bytes(header[1], "little") if header else 0
            if not 0 < size <= _MAX_BYTES_AHEAD:
                rest = _unpack_in_order(stream, head)
                break
            packed = stream.read(size)
            if len(packed) < size:
                rest = _unpack_in_order(io.BytesIO(packed))
                break
            frames.append(pool.submit(_unpack_ahead, packed))
            if len(frames) > threads:
                yield from frames.popleft().result()
        while frames:
            yield from frames.popleft().result()
    yield from rest
