"""Appending a match's games to a PGN file, plain or compressed, without harming what it holds."""

import bz2
import contextlib
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from crazyengine.errors import InputError
from DeepCrazyhouse.text import is_utf16, without_utf8_bom

_GLANCE = 64 << 10  # bytes at each end of the text, by which a file is judged
_FEED = 4096  # small feeds bound the output of a bomb
_ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".7z", ".rar"}
_BINARY = re.compile(rb"[\0-\x08\x0e-\x19]")
_TAG_LINE = re.compile(rb'(?:\A|[\r\n])[ \t]*\[[A-Z]\w*\s+"[^\r\n]*')
_FIRST_MOVE = re.compile(
    rb"(?:\A|[\r\n])[ \t]*(?:1\.\s*)?N?[a-h][34]\s+(?:N?[a-h][56]\b|[{*])"
)  # of a game without tags


class _Compression(NamedTuple):
    """Each of these formats allows one stream to follow another in a file."""

    suffix: str
    magic: bytes
    compress: Callable[[bytes], bytes]
    decompressor: Callable[[], Any]


_COMPRESSIONS = [
    _Compression(
        ".zst",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        zstandard.compress,
        lambda: zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj(),
    ),
    _Compression(".gz", rb"\x1f\x8b", gzip.compress, lambda: zlib.decompressobj(wbits=31)),
    _Compression(".bz2", rb"BZh", bz2.compress, bz2.BZ2Decompressor),
    _Compression(".xz", rb"\xfd7zXZ", lzma.compress, lzma.LZMADecompressor),
]


class _Ends(NamedTuple):
    head: bytes
    tail: bytes


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(f"Cannot append games to {path}: {cause}. Choose another file.")


def _plain_ends(path: Path) -> _Ends:
    with path.open("rb") as file:
        head = file.read(_GLANCE)
        file.seek(max(path.stat().st_size - _GLANCE, 0))
        return _Ends(head, file.read())


def _compressed_ends(path: Path, compression: _Compression) -> _Ends:
    """It reads the whole file, since games behind a damaged stream could never be read.

    The file readers of bz2 and lzma will not do, as they pass over whatever follows the last good stream.
    """
    head = tail = b""
    stream = None
    with path.open("rb") as file:
        while packed := file.read(_FEED):
            while packed:
                stream = stream or compression.decompressor()
                try:
                    text = stream.decompress(packed)
                except (zstandard.ZstdError, zlib.error, lzma.LZMAError, OSError) as error:
                    raise _refusal(path, "its compressed data is damaged") from error
                head += text[: _GLANCE - len(head)]
                tail = (tail + text)[-_GLANCE:]
                packed = b""
                if stream.eof:
                    packed = stream.unused_data
                    stream = None
    if stream is not None:
        raise _refusal(path, "its compressed data is cut off")
    return _Ends(head, tail)


def _check_text(path: Path, ends: _Ends) -> None:
    if is_utf16(ends.head):
        raise _refusal(path, "it is UTF-16, and games are written in UTF-8")
    if _BINARY.search(ends.head + ends.tail):
        raise _refusal(path, "it is binary, not PGN text")
    head = without_utf8_bom(ends.head)
    if head.strip() and not (_TAG_LINE.search(head) or _FIRST_MOVE.search(head)):
        raise _refusal(path, "it is not PGN text")
    last_moves = _TAG_LINE.split(ends.tail)[-1]
    if last_moves.rfind(b"{") > last_moves.rfind(b"}"):
        raise _refusal(path, "it ends inside a comment, which would swallow them")


def _separator(tail: bytes) -> str:
    """What must follow a text, so that the next game stands alone."""
    text = without_utf8_bom(tail).rstrip()
    if not text:
        return ""
    line_ends = tail[len(tail.rstrip()) :].count(b"\n") if tail.endswith(b"\n") else 0
    blank_line = "\n" * max(2 - line_ends, 0)
    if _TAG_LINE.fullmatch(text.splitlines()[-1]) and text.endswith(b"]"):
        return blank_line + "*\n\n"  # or tags without moves would become the next game's
    return blank_line


class PgnFile:
    """Raises InputError at once for a file that games would ruin. A new file is compressed as its name says."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.is_file() and path.stat().st_size:
            ends = _plain_ends(path)
            self._compression = next((known for known in _COMPRESSIONS if re.match(known.magic, ends.head)), None)
            if self._compression:
                ends = _compressed_ends(path, self._compression)
            _check_text(path, ends)
        elif _ARCHIVE_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]}:
            raise _refusal(path, "that is the name of an archive")
        else:
            ends = _Ends(b"", b"")
            self._compression = next((known for known in _COMPRESSIONS if known.suffix == path.suffix.lower()), None)
        self._separator = _separator(ends.tail)
        self._line_end = "\r\n" if b"\r\n" in ends.tail else "\n"
        self._file = path.open("ab", buffering=0)

    def append(self, games: Sequence[str]) -> None:
        """All of them or none: a failed write is taken back, and its OSError names the file."""
        text = self._separator + "".join(f"{game}\n\n" for game in games)
        content = text.replace("\n", self._line_end).encode(errors="replace")
        if self._compression:
            content = self._compression.compress(content)
        written = 0
        try:
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError as error:
            if written:
                with contextlib.suppress(OSError):  # a pipe cannot take anything back
                    self._file.truncate(self._file.tell() - written)
            raise OSError(error.errno, error.strerror, str(self._path)) from None
        self._separator = ""

    def close(self) -> None:
        self._file.close()
