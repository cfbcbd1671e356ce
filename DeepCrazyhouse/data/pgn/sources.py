"""Finding the inputs, and reading each as a stream of bytes whatever its compression."""

import bz2
import codecs
import contextlib
import gzip
import io
import itertools
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zstandard

from crazyengine.errors import InputError
from DeepCrazyhouse.storage import StrPath

STANDARD_INPUT = "-"
_BLOCK = 1 << 20
_PGN_NAME = re.compile(r"[^.].*\.pgn(\.(zst|bz2|gz|xz))?|[^.]+\.(zst|bz2|gz|xz)", re.IGNORECASE)
_DAMAGE = (zstandard.ZstdError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError)


@dataclass
class Source:
    """One stream of PGN: a file, a member of a zip, a pipe or standard input."""

    path: Path | None
    member: str | None = None
    bytes_read: int = 0  # before decompression, for progress
    cut_off: bool = False  # its compressed stream ended early

    def __post_init__(self) -> None:
        self.size, self.stamp = 0, None
        if self.path and self.path.is_file():
            stat = self.path.stat()
            self.size, self.stamp = stat.st_size, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"

    @property
    def name(self) -> str:
        return "standard input" if self.path is None else str(self.path / (self.member or ""))

    def blocks(self, expected: str = "text") -> Iterator[bytes]:
        """The text, in an encoding that extends ASCII. A binary file is refused as not being what is `expected`."""
        try:
            with contextlib.ExitStack() as stack:
                yield from self._as_ascii(self._decompress(self._open(stack)), expected)
        except EOFError:
            self.cut_off = True
        except _DAMAGE as error:
            raise InputError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error

    def _open(self, stack: contextlib.ExitStack) -> Any:
        if self.path is None:
            return sys.stdin.buffer
        if self.member is None:
            return stack.enter_context(self.path.open("rb"))
        try:
            return stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"Cannot read {self.name}: {error}.") from error

    def _decompress(self, file: Any) -> Iterator[bytes]:
        head = file.read(8)
        stream = io.BufferedReader(_Rewound(self, head, file), _BLOCK)
        if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):
            return _zstandard_blocks(stream)
        openers: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
        reader = next((opener(stream) for magic, opener in openers.items() if head.startswith(magic)), stream)
        return iter(lambda: reader.read1(_BLOCK), b"")

    def _as_ascii(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        head = next(blocks, b"")
        blocks = itertools.chain([head.removeprefix(codecs.BOM_UTF8)], blocks)
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return (text.encode() for text in codecs.iterdecode(blocks, "utf-16", errors="replace"))
        if b"\0" in head[:1024].rstrip(b"\0") or head.startswith(b"\0"):
            raise InputError(f"{self.name} is not {expected}: it is binary, or UTF-16 without a byte order mark.")
        return blocks


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek. It reports progress to its source."""

    def __init__(self, source: Source, head: bytes, rest: Any) -> None:
        self._source, self._head, self._rest = source, io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._head.readinto(buffer)
        count += self._rest.readinto(memoryview(buffer)[count:])
        self._source.bytes_read += count
        return int(count)


def _zstandard_blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    # The library's file reader takes a cut-off frame for a whole one. Small feeds bound the output of a bomb.
    library = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    frame = None
    while packed := stream.read(4096):
        while packed:
            frame = frame or library.decompressobj()
            if text := frame.decompress(packed):
                yield text
            packed, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame is not None:
        raise EOFError


def _zip_members(path: Path) -> list[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _PGN_NAME.fullmatch(Path(member.filename).name)]
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}: it is a damaged or cut-off zip file.") from error
    sources = [Source(path, member.filename) for member in members]
    for source, member in zip(sources, members, strict=True):
        source.size = member.file_size
    return sources


def _sources_in(path: Path) -> list[Source]:
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = sorted(file for file in visible if file.is_file())
        wanted = [file for file in files if _PGN_NAME.fullmatch(file.name) or file.suffix.lower() == ".zip"]
        return [source for file in wanted for source in _sources_in(file)]
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return _zip_members(path) if path.suffix.lower() == ".zip" else [Source(path)]


def find_sources(inputs: Iterable[StrPath]) -> list[Source]:
    """Every source in files, zips and folders, each once. "-" is standard input."""
    sources: dict[tuple[Path | None, str | None], Source] = {}
    for given in inputs:
        found = [Source(None)] if str(given) == STANDARD_INPUT else _sources_in(Path(given).expanduser())
        if not found:
            raise InputError(f"{given} holds no PGN file (.pgn, .pgn.zst, .pgn.bz2, .pgn.gz or .zip).")
        for source in found:
            sources.setdefault((source.path and source.path.resolve(), source.member), source)
    return list(sources.values())
