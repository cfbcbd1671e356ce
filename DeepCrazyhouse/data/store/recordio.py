"""The bytes of MXNet's RecordIO files, holding positions as CrazyAra writes them.

A file is a series of frames. A frame has a magic number, then 32 bits that give its kind and length, then its data,
padded to a multiple of four bytes. A record's payload usually fills one frame. Where the payload itself holds the
magic number at a multiple of four, it is cut there into several frames, and the reader puts the number back.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

_MAGIC = struct.pack("<I", 0xCED7230A)
_WORD_BYTES = 4
_FRAME_HEADER_BYTES = 8
_LENGTH_BITS = 29  # the bits above these hold the frame's kind

# The kinds of frame say which piece of a payload a frame holds.
_WHOLE = 0
_FIRST = 1
_MIDDLE = 2
_LAST = 3

# A payload starts with MXNet's header: the number of labels, an unused float, the key and an unused second key.
_RECORD_HEADER = struct.Struct("<IfQQ")
# The two labels follow, which are the value and the move. The rest is the planes, compressed by zlib.
_LABELS = struct.Struct("<ff")
_LABEL_COUNT = 2
_PLANES_OFFSET = _RECORD_HEADER.size + _LABELS.size
_ZLIB_LEVEL = 1
_ZLIB_HEADER = zlib.compress(b"", _ZLIB_LEVEL)[:2]
_MAX_PLANES_BYTES = 1 << 16


class PositionRecord(NamedTuple):
    """One position with its targets."""

    value: float
    move: int  # the index in the flat policy
    planes: bytes  # int16 values


def _padding(length: int) -> int:
    return -length % _WORD_BYTES


def _cut_at_magic(payload: bytes) -> list[bytes]:
    pieces = []
    start = 0
    found = payload.find(_MAGIC)
    while found >= 0:
        if found % _WORD_BYTES == 0:
            pieces.append(payload[start:found])
            start = found + len(_MAGIC)
        found = payload.find(_MAGIC, found + 1)
    pieces.append(payload[start:])
    return pieces


def _one_frame(kind: int, piece: bytes) -> bytes:
    kind_and_length = struct.pack("<I", kind << _LENGTH_BITS | len(piece))
    return _MAGIC + kind_and_length + piece + bytes(_padding(len(piece)))


def frame(payload: bytes) -> bytes:
    """Return the frames that hold one payload."""
    pieces = _cut_at_magic(payload)
    if len(pieces) == 1:
        return _one_frame(_WHOLE, payload)
    first, *middle, last = pieces
    middle_frames = b"".join(_one_frame(_MIDDLE, piece) for piece in middle)
    return _one_frame(_FIRST, first) + middle_frames + _one_frame(_LAST, last)


def payloads(content: bytes) -> Iterator[bytes]:
    """Yield the payload of each record. Raises ValueError if the content is anything but whole frames."""
    offset = 0
    pieces = []
    while offset < len(content):
        start = offset + _FRAME_HEADER_BYTES
        kind_and_length = int.from_bytes(content[offset + len(_MAGIC) : start], "little")
        kind, length = divmod(kind_and_length, 1 << _LENGTH_BITS)
        end = start + length
        if not content.startswith(_MAGIC, offset) or end > len(content):
            raise ValueError("a record is cut off or out of place")
        pieces.append(content[start:end])
        offset = end + _padding(length)
        if kind in (_WHOLE, _LAST):
            yield _MAGIC.join(pieces)
            pieces.clear()


def _record_header(key: int) -> bytes:
    return _RECORD_HEADER.pack(_LABEL_COUNT, 0, key, 0)


def pack(key: int, record: PositionRecord) -> bytes:
    """Return a record as it stands in the file. The key is the record's number."""
    labels = _LABELS.pack(record.value, record.move)
    return frame(_record_header(key) + labels + zlib.compress(record.planes, _ZLIB_LEVEL))


def unpack(content: bytes) -> Iterator[PositionRecord]:
    """Yield the records in a stretch of a file. Raises ValueError if the stretch is damaged."""
    try:
        for payload in payloads(content):
            value, move = _LABELS.unpack_from(payload, _RECORD_HEADER.size)
            planes = zlib.decompressobj().decompress(payload[_PLANES_OFFSET:], _MAX_PLANES_BYTES)
            yield PositionRecord(value=value, move=int(move), planes=planes)
    except (struct.error, zlib.error, OverflowError) as error:
        raise ValueError(str(error)) from error


def is_ours(content: bytes) -> bool:
    """Return whether a file starts like one that `pack` wrote.

    CrazyAra compresses at another level, and zlib's header shows the level.
    """
    payload = content[_FRAME_HEADER_BYTES:]
    return (
        content.startswith(_MAGIC)
        and payload.startswith(_record_header(key=0))
        and payload.startswith(_ZLIB_HEADER, _PLANES_OFFSET)
    )
