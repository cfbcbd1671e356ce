"""Appending a match's games to a PGN file, plain or compressed, without harming what the file already holds."""

import bz2
import contextlib
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from crazyengine.errors import InputError
from DeepCrazyhouse.storage import name_in_errors
from DeepCrazyhouse.text import is_utf16, without_utf8_bom

_END_BYTES = 64 << 10  # A file is judged by this much text at each of its ends.
_COMPRESSED_READ_BYTES = 4096  # Small reads limit the memory that very highly compressed data can take.
_GZIP_WBITS = 16 + zlib.MAX_WBITS  # This tells zlib to expect a gzip header.
_ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".7z", ".rar"}

_BINARY_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")
_TAG_LINE = re.compile(rb'(?:\A|[\r\n])[ \t]*\[[A-Z]\w*\s+"[^\r\n]*')
# A game without tags is recognised by its first move.
_FIRST_MOVE = re.compile(rb"(?:\A|[\r\n])[ \t]*(?:1\.\s*)?N?[a-h][34]\s+(?:N?[a-h][56]\b|[{*])")


class _Codec(NamedTuple):
    """A compression format in which one stream may follow another in a file, so that appending is possible."""

    suffix: str
    magic: bytes  # A regular expression for the first bytes of a file.
    compress: Callable[[bytes], bytes]
    new_decompressor: Callable[[], Any]


_CODECS = [
    _Codec(
        suffix=".zst",
        magic=rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        compress=zstandard.compress,
        new_decompressor=lambda: zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj(),
    ),
    _Codec(
        suffix=".gz",
        magic=rb"\x1f\x8b",
        compress=gzip.compress,
        new_decompressor=lambda: zlib.decompressobj(wbits=_GZIP_WBITS),
    ),
    _Codec(suffix=".bz2", magic=rb"BZh", compress=bz2.compress, new_decompressor=bz2.BZ2Decompressor),
    _Codec(suffix=".xz", magic=rb"\xfd7zXZ", compress=lzma.compress, new_decompressor=lzma.LZMADecompressor),
]


class _FileEnds(NamedTuple):
    """The first and the last bytes of a file's content. They overlap in a short file."""

    head: bytes
    tail: bytes


class PgnFile:
    """A file that is open for appending games. A new file is compressed as its suffix says.

    The constructor raises InputError for a file that appended games would ruin, or in which they could not be read.
    """

    def __init__(self, path: Path) -> None:
        if path.is_file() and path.stat().st_size:
            ends = _raw_ends(path)
            codec = next((codec for codec in _CODECS if re.match(codec.magic, ends.head)), None)
            if codec:
                ends = _decompressed_ends(path, codec)
            _check_is_pgn(path, ends)
        else:
            if any(suffix.lower() in _ARCHIVE_SUFFIXES for suffix in path.suffixes[-2:]):
                raise _cannot_append(path, "that is the name of an archive")
            ends = _FileEnds(head=b"", tail=b"")
            codec = next((codec for codec in _CODECS if codec.suffix == path.suffix.lower()), None)
        self._path = path
        self._codec = codec
        self._separator = _separator_after(ends.tail)
        self._line_end = "\r\n" if b"\r\n" in ends.tail else "\n"
        self._file = path.open("ab", buffering=0)

    def append(self, games: Sequence[str]) -> None:
        """Append all of the games or none. A failed write is undone, and raises an OSError that names the file."""
        text = self._separator + "".join(f"{game}\n\n" for game in games)
        content = text.replace("\n", self._line_end).encode(errors="replace")
        if self._codec:
            content = self._codec.compress(content)
        with name_in_errors(self._path):
            self._write_or_undo(content)
        self._separator = ""

    def close(self) -> None:
        self._file.close()

    def _write_or_undo(self, content: bytes) -> None:
        written = 0
        try:
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError:
            if written:
                with contextlib.suppress(OSError):  # A pipe cannot be truncated.
                    self._file.truncate(self._file.tell() - written)
            raise


def _cannot_append(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot append games to {path}: {cause}. Choose another file.")


def _raw_ends(path: Path) -> _FileEnds:
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        return _FileEnds(head=head, tail=file.read())


def _decompressed_ends(path: Path, codec: _Codec) -> _FileEnds:
    """The ends of a compressed file's text. All of it is checked, since games after damage could never be read."""
    head = b""
    tail = b""
    for text in _decompress_streams(path, codec):
        head += text[: _END_BYTES - len(head)]
        tail = (tail + text)[-_END_BYTES:]
    return _FileEnds(head=head, tail=tail)


def _decompress_streams(path: Path, codec: _Codec) -> Iterator[bytes]:
    """Yield the text of all streams in a file. Raises InputError unless the file ends where a stream does.

    The file readers of bz2 and lzma cannot do this, since they ignore whatever follows the last good stream.
    """
    decompressor = None  # It is None between two streams.
    with path.open("rb") as file:
        while compressed := file.read(_COMPRESSED_READ_BYTES):
            while compressed:
                if decompressor is None:
                    decompressor = codec.new_decompressor()
                try:
                    yield decompressor.decompress(compressed)
                except (zstandard.ZstdError, zlib.error, lzma.LZMAError, OSError) as error:
                    raise _cannot_append(path, "its compressed data is damaged") from error
                if not decompressor.eof:
                    break
                compressed = decompressor.unused_data
                decompressor = None
    if decompressor is not None:
        raise _cannot_append(path, "its compressed data is cut off")


def _check_is_pgn(path: Path, ends: _FileEnds) -> None:
    if is_utf16(ends.head):
        raise _cannot_append(path, "it is UTF-16, and games are written in UTF-8")
    if _BINARY_BYTE.search(ends.head + ends.tail):
        raise _cannot_append(path, "it is binary, not PGN text")
    head = without_utf8_bom(ends.head)
    if head.strip() and not (_TAG_LINE.search(head) or _FIRST_MOVE.search(head)):
        raise _cannot_append(path, "it is not PGN text")
    last_movetext = _TAG_LINE.split(ends.tail)[-1]
    if last_movetext.rfind(b"{") > last_movetext.rfind(b"}"):
        raise _cannot_append(path, "it ends inside a comment, which would swallow them")


def _separator_after(tail: bytes) -> str:
    """The text that must follow the end of a file, so that the next game is read as a game of its own."""
    text = without_utf8_bom(tail).rstrip()
    if not text:
        return ""
    trailing_space = tail[len(tail.rstrip()) :]
    line_ends = trailing_space.count(b"\n") if tail.endswith(b"\n") else 0
    blank_line = "\n" * max(2 - line_ends, 0)
    ends_with_tag = text.endswith(b"]") and _TAG_LINE.fullmatch(text.splitlines()[-1])
    if ends_with_tag:
        # Tags without movetext would be read as the next game's tags, so they get an empty game.
        return blank_line + "*\n\n"
    return blank_line
