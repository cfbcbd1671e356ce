"""Finding the inputs, and reading each as a stream of bytes whatever it is packed in."""

import bz2
import codecs
import contextlib
import gzip
import io
import itertools
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zstandard

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.characters import END_OF_MEMBER
from DeepCrazyhouse.data.pgn.json_games import BadJsonError, is_json, json_as_pgn
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME, MAX_PACKING_RATIO
from DeepCrazyhouse.data.pgn.tar_files import BlockReader, TarStream, is_tar
from DeepCrazyhouse.progress import log

STANDARD_INPUT = "-"
_BLOCK = 1 << 20
_HEAD_BYTES = 1024  # enough to tell what a stream holds
_PGN_NAME = re.compile(r"[^.].*\.pgn(\.(zst|bz2|gz|xz))?|[^.]+\.(zst|bz2|gz|xz)", re.IGNORECASE)
_JSON_NAME = re.compile(r"[^.].*\.(json|ndjson|jsonl)(\.(zst|bz2|gz|xz))?", re.IGNORECASE)
_TAR_NAME = re.compile(r"[^.].*\.(tar(\.(zst|bz2|gz|xz))?|tgz|tbz2?|txz|tzst)", re.IGNORECASE)
_SIGN_OF_GAMES = re.compile(rb'"pgn"\s*:\s*"|"players"\s*:\s*\{\s*"(white|black)"|"winner"\s*:\s*"(white|black)"')
_DAMAGE = (
    zstandard.ZstdError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    BadJsonError,
    OSError,
)


@dataclass
class Source:
    """One stream of PGN: a file, a member of a zip, a whole tar archive, a pipe or standard input."""

    path: Path | None
    member: str | None = None
    bytes_read: int = 0  # before decompression, for progress
    cut_off: bool = False  # its compressed stream, archive or JSON ended early
    content: bytes | None = None  # of a member that has been taken out of its archive

    def __post_init__(self) -> None:
        self._bytes_without_text = 0
        self.size, self.stamp = 0, None
        if self.path and self.path.is_file():
            stat = self.path.stat()
            self.size, self.stamp = stat.st_size, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"

    @property
    def name(self) -> str:
        return "standard input" if self.path is None else str(self.path / (self.member or ""))

    def blocks(self, expected: str = "text") -> Iterator[bytes]:
        """The text, in an encoding that extends ASCII. A binary file is refused as not being what is `expected`."""
        with self._naming_damage(), contextlib.ExitStack() as stack:
            head, blocks = _peek(self._metered(self._decompress(self._open(stack))))
            for text in self._tar_text(blocks, expected) if is_tar(head) else self._text(blocks, expected):
                self._bytes_without_text = 0
                yield text

    def raw_blocks(self) -> Iterator[bytes]:
        """The bytes after decompression, for a file that need not be text."""
        with self._naming_damage(), contextlib.ExitStack() as stack:
            yield from self._decompress(self._open(stack))

    @contextlib.contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise InputError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error

    def _metered(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Stop a decompression bomb in what is passed over, which no later limit would see."""
        for block in blocks:
            if self._bytes_without_text > max(MAX_BYTES_WITHOUT_A_GAME, MAX_PACKING_RATIO * self.bytes_read):
                raise InputError(f"{self.name} unpacks to over {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB without a game.")
            self._bytes_without_text += len(block)
            yield block

    def _tar_text(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        """The text of the archive's files of games, one after another."""
        archive = TarStream(blocks)
        for path, content in archive.files():
            member = Source(self.path, str(Path(self.member or "", path.lstrip("/"))))
            name = Path(path).name
            if any(part.startswith(".") and part != ".." for part in Path(path).parts):
                continue
            if _TAR_NAME.fullmatch(name) or name.lower().endswith(".zip"):
                log.warning("%s is an archive within an archive, and is not read. Unpack the outer one.", path)
            elif _PGN_NAME.fullmatch(name) or _JSON_NAME.fullmatch(name):
                text = b"\n"
                with member._naming_damage():
                    unpacked = self._metered(member._decompress(BlockReader(content)))
                    for text in member._text(unpacked, expected):
                        yield text
                self.cut_off |= member.cut_off
                if member.cut_off or archive.cut_off or not text.endswith((b"\n", b"\r")):
                    yield bytes([END_OF_MEMBER]) + b"\n"
        self.cut_off |= archive.cut_off

    def _text(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        head, blocks = _peek(self._as_ascii(blocks, expected))
        if is_json(head):
            try:
                yield from json_as_pgn(blocks)
            except EOFError:
                self.cut_off = True
                yield b'[Event "'  # so that the game which was cut counts as truncated
        elif not (self.member and _JSON_NAME.fullmatch(Path(self.member).name)):
            yield from filter(None, blocks)

    def holds_games(self) -> bool:
        """Whether a JSON file is one of games, since most are not."""
        probe = Source(self.path, self.member)
        with contextlib.suppress(InputError), probe._naming_damage(), contextlib.ExitStack() as stack:
            head, _ = _peek(probe._as_ascii(probe._decompress(probe._open(stack)), "text"), _BLOCK)
            return is_json(head) and bool(_SIGN_OF_GAMES.search(head))
        return False

    def _open(self, stack: contextlib.ExitStack) -> Any:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.path is None:
            return sys.stdin.buffer
        if self.member is None:
            return stack.enter_context(self.path.open("rb"))
        try:
            return stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"Cannot read {self.name}: {error}.") from error

    def _decompress(self, file: Any) -> Iterator[bytes]:
        try:
            yield from self._unpacked(file)
        except EOFError:
            self.cut_off = True

    def _unpacked(self, file: Any) -> Iterator[bytes]:
        head = file.read(8)
        stream = io.BufferedReader(_Rewound(self, head, file), _BLOCK)
        if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", head):
            return _zstandard_blocks(stream)
        openers: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
        reader = next((opener(stream) for magic, opener in openers.items() if head.startswith(magic)), stream)
        return iter(lambda: reader.read1(_BLOCK), b"")

    def _as_ascii(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        head, blocks = _peek(blocks)
        blocks = itertools.chain([next(blocks).removeprefix(codecs.BOM_UTF8)], blocks)
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return (text.encode() for text in codecs.iterdecode(blocks, "utf-16", errors="replace"))
        if b"\0" in head[:_HEAD_BYTES].rstrip(b"\0") or head.startswith(b"\0"):
            raise InputError(f"{self.name} is not {expected}: it is binary, or UTF-16 without a byte order mark.")
        return blocks


def _peek(blocks: Iterator[bytes], size: int = _HEAD_BYTES) -> tuple[bytes, Iterator[bytes]]:
    """At least the first `size` bytes if there are so many, and all the blocks with those bytes as the first."""
    head = b""
    while len(head) < size and (block := next(blocks, None)) is not None:
        head += block
    return head, itertools.chain([head], blocks)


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
