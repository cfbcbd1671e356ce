"""Appending games to a PGN file, plain or compressed, without harming what the file already holds."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.compression import CODEC_BY_SUFFIX, DECOMPRESSION_ERRORS, codec_of, decompress, read_blocks
from DeepCrazyhouse.storage import name_in_errors
from DeepCrazyhouse.text import is_utf16, without_utf8_bom

_END_BYTES = 64 << 10  # A file is judged by this much text at each of its ends.
_ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".7z", ".rar"}
_PROBE = b"\0appended\0"

_BINARY_BYTE = re.compile(rb"[\0-\x08\x0e-\x19]")
_TAG_LINE = re.compile(rb'(?:\A|[\r\n])[ \t]*\[[A-Z]\w*\s+"[^\r\n]*')
# A game without tags is recognised by its first move.
_FIRST_MOVE = re.compile(rb"(?:\A|[\r\n])[ \t]*(?:1\.\s*)?N?[a-h][34]\s+(?:N?[a-h][56]\b|[{*])")


class PgnFile:
    """A file that is open for appending games. A new file is compressed as its suffix says.

    The constructor raises InputError for a file that appended games would ruin, or in which they could not be read.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.is_file() and path.stat().st_size:
            head, tail = _raw_ends(path)
            self._codec = codec_of(head)
            if self._codec:
                head, tail = _decompressed_ends(path, self._codec)
            _check_is_pgn(path, head, tail)
        elif any(suffix.lower() in _ARCHIVE_SUFFIXES for suffix in path.suffixes[-2:]):
            raise _cannot_append(path, "that is the name of an archive")
        else:
            tail = b""
            self._codec = CODEC_BY_SUFFIX.get(path.suffix.lower())
        self._separator = _separator_after(tail)
        self._line_end = "\r\n" if b"\r\n" in tail else "\n"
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


def _raw_ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        return head, file.read()


def _decompressed_ends(path: Path, codec: Any) -> tuple[bytes, bytes]:
    """Return the first and the last bytes of a compressed file's text, if a stream that followed it could be read.

    That is tried with a probe, since the readers of bz2 and lzma stop in silence at damage between two streams.
    """
    head = b""
    tail = b""
    with path.open("rb") as file:
        try:
            for text in decompress(itertools.chain(read_blocks(file), [codec.compress(_PROBE)])):
                if len(head) < _END_BYTES:
                    head += text
                tail = (tail + text)[-_END_BYTES:]
        except (EOFError, *DECOMPRESSION_ERRORS):
            tail = b""
    if not tail.endswith(_PROBE):
        raise _cannot_append(path, "its compressed data is damaged or cut off")
    return head.removesuffix(_PROBE)[:_END_BYTES], tail.removesuffix(_PROBE)


def _check_is_pgn(path: Path, head: bytes, tail: bytes) -> None:
    if is_utf16(head):
        raise _cannot_append(path, "it is UTF-16, and games are written in UTF-8")
    if _BINARY_BYTE.search(head + tail):
        raise _cannot_append(path, "it is binary, not PGN text")
    head = without_utf8_bom(head)
    if head.strip() and not (_TAG_LINE.search(head) or _FIRST_MOVE.search(head)):
        raise _cannot_append(path, "it is not PGN text")
    last_movetext = _TAG_LINE.split(tail)[-1]
    if last_movetext.rfind(b"{") > last_movetext.rfind(b"}"):
        raise _cannot_append(path, "it ends inside a comment, which would swallow them")


def _separator_after(tail: bytes) -> str:
    """Return the text that must follow the end of a file, so that the next game is read as a game of its own."""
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
