"""MXNet's RecordIO files, holding positions as CrazyAra writes them."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

_MAGIC = struct.pack("<I", 0xCED7230A)
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<IfQQff")  # the number of labels, unused, the key, unused, the two labels


class PositionRecord(NamedTuple):
    value: float
    move: int  # in the flat policy
    planes: bytes  # int16


def frame(payload: bytes) -> bytes:
    """A payload is split wherever it holds the magic number at a multiple of four."""
    pieces, start, at = [], 0, payload.find(_MAGIC)
    while at >= 0:
        if at % 4 == 0:
            pieces.append(payload[start:at])
            start = at + 4
        at = payload.find(_MAGIC, at + 1)
    pieces.append(payload[start:])
    kinds = [_FIRST, *[_MIDDLE] * (len(pieces) - 2), _LAST] if len(pieces) > 1 else [_WHOLE]
    framed = (
        _MAGIC + struct.pack("<I", kind << 29 | len(piece)) + piece for kind, piece in zip(kinds, pieces, strict=True)
    )
    return b"".join(framed) + bytes(-len(payload) % 4)


def payloads(content: bytes) -> Iterator[bytes]:
    """Raises ValueError for anything but whole records."""
    at, pieces = 0, []
    while at < len(content):
        kind, length = divmod(int.from_bytes(content[at + 4 : at + 8], "little"), 1 << 29)
        if not content.startswith(_MAGIC, at) or at + 8 + length > len(content):
            raise ValueError("a record is cut off or out of place")
        pieces.append(content[at + 8 : at + 8 + length])
        at += 8 + length + -length % 4
        if kind in (_WHOLE, _LAST):
            yield _MAGIC.join(pieces)
            pieces.clear()


def pack(key: int, record: PositionRecord) -> bytes:
    return frame(_HEADER.pack(2, 0, key, 0, record.value, record.move) + zlib.compress(record.planes, 1))


def is_ours(content: bytes) -> bool:
    """Whether a file starts as `pack` makes it start. CrazyAra compresses at another level, which zlib notes."""
    payload = content[8:]
    return (
        content.startswith(_MAGIC)
        and payload.startswith(_HEADER.pack(2, 0, 0, 0, 0, 0)[:-8])
        and payload[_HEADER.size :].startswith(zlib.compress(b"", 1)[:2])
    )


def unpack(content: bytes) -> Iterator[PositionRecord]:
    """Raises ValueError if it is damaged."""
    try:
        for payload in payloads(content):
            *_, value, move = _HEADER.unpack_from(payload)
            yield PositionRecord(value, int(move), zlib.decompressobj().decompress(payload[_HEADER.size :], 1 << 16))
    except (struct.error, zlib.error, OverflowError) as error:
        raise ValueError(str(error)) from error
