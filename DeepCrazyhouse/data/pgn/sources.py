"""Reading one input as a stream of PGN text, whatever it is packed in.

The bytes pass through up to four stages, each an iterator of blocks: decompression, the members of a tar archive,
an encoding that extends ASCII, and JSON turned into PGN. Every stage is chosen by the content, not by the file's name.
Within an archive, the names decide which members are read.
"""

import contextlib
import io
import itertools
import re
import sys
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.characters import END_OF_MEMBER
from DeepCrazyhouse.data.pgn.compression import BLOCK_BYTES, DECOMPRESSION_ERRORS, decompress, read_blocks
from DeepCrazyhouse.data.pgn.json_games import BadJsonError, is_json, is_json_of_games, json_as_pgn
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME, MAX_PACKING_RATIO
from DeepCrazyhouse.data.pgn.tar_files import TarStream, is_tar
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.text import ascii_compatible, is_utf16


def name_pattern(suffixes: Sequence[str]) -> re.Pattern[str]:
    """Return a pattern for visible names with one of the suffixes, compressed or not, and for names such as a.gz."""
    any_suffix = "|".join(map(re.escape, suffixes))
    return re.compile(rf"[^.].*({any_suffix})(\.(zst|bz2|gz|xz))?|[^.]+\.(zst|bz2|gz|xz)", re.IGNORECASE)


PGN_NAME = name_pattern([".pgn"])
JSON_NAME = re.compile(r"[^.].*\.(json|ndjson|jsonl)(\.(zst|bz2|gz|xz))?", re.IGNORECASE)
TAR_NAME = re.compile(r"[^.].*\.(tar(\.(zst|bz2|gz|xz))?|tgz|tbz2?|txz|tzst)", re.IGNORECASE)

_HEAD_BYTES = 1024  # This much is enough to tell what a stream holds.
_READ_ERRORS = (*DECOMPRESSION_ERRORS, zipfile.BadZipFile, tarfile.TarError, BadJsonError)
_UNFINISHED_TAG = b'[Event "'


def read_head(blocks: Iterator[bytes], size: int = _HEAD_BYTES) -> bytes:
    """Take whole blocks until they hold `size` bytes or the stream ends."""
    head = bytearray()
    while len(head) < size and (block := next(blocks, None)) is not None:
        head += block
    return bytes(head)


def _is_binary(head: bytes) -> bool:
    """Return whether the first bytes hold a zero. Zeros that only pad their end do not count."""
    return head.startswith(b"\0") or b"\0" in head[:_HEAD_BYTES].rstrip(b"\0")


def is_hidden(path: Path) -> bool:
    return any(part.startswith(".") and part != ".." for part in path.parts)


@dataclass
class Source:
    """One stream of PGN: a file, a member of a zip, a whole tar archive, a pipe or standard input."""

    path: Path | None  # None for standard input
    member: str | None = None  # its name within the archive at `path`
    bytes_read: int = 0  # counted before decompression, to show progress
    cut_off: bool = False  # whether its compressed stream, archive or JSON has turned out to end early
    content: bytes | None = None  # the bytes of a member that has already been taken out of its archive
    unpacking_threads: int = 0  # These may work ahead of the thread that reads.

    def __post_init__(self) -> None:
        self._bytes_since_text = 0
        self.size = 0
        # The stamp changes whenever the file does. A pipe has none.
        self.stamp: str | None = None
        if self.path and self.path.is_file():
            stat = self.path.stat()
            self.size = stat.st_size
            self.stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"

    @property
    def name(self) -> str:
        if self.path is None:
            return "standard input"
        return str(self.path / (self.member or ""))

    def raw_blocks(self) -> Iterator[bytes]:
        """Yield the bytes after decompression, for a file that need not be text."""
        with self._report_errors(), self._open() as file:
            yield from self._decompress(self._read(file))

    def blocks(self, expected: str = "text") -> Iterator[bytes]:
        """Yield the text, in an encoding that extends ASCII. A binary file is refused as not being `expected`."""
        with self._report_errors():
            blocks = self._limit_bytes_without_text(self.raw_blocks())
            head = read_head(blocks)
            read_text = self._text_of_tar if is_tar(head) else self._text_of_file
            for text in read_text(itertools.chain([head], blocks), expected):
                self._bytes_since_text = 0
                yield text

    def is_json_of_games(self) -> bool:
        """Return whether the start of a JSON file shows games. Most such files hold none."""
        probe = Source(self.path, self.member)  # A copy is read, so that the progress of this source stays at 0.
        try:
            text = probe._ascii_compatible(probe.raw_blocks(), "text")
            return is_json_of_games(read_head(text, BLOCK_BYTES))
        except InputError:
            return False

    @contextlib.contextmanager
    def _report_errors(self) -> Iterator[None]:
        """Turn an error in reading into an InputError that names this source."""
        try:
            yield
        except _READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.name}: {cause}.") from error

    def _open(self) -> contextlib.AbstractContextManager[Any]:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.path is None:
            return contextlib.nullcontext(sys.stdin.buffer)
        if self.member is None:
            return self.path.open("rb")
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.open(self.member)  # The file stays open until the member is closed.
        except RuntimeError as error:  # The zip needs a password, or a method that Python lacks.
            raise InputError(f"Cannot read {self.name}: {error}.") from error

    def _read(self, file: Any) -> Iterator[bytes]:
        for block in read_blocks(file):
            self.bytes_read += len(block)
            yield block

    def _decompress(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from decompress(blocks, self.unpacking_threads)
        except EOFError:
            self.cut_off = True

    def _limit_bytes_without_text(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Pass the blocks on, but raise InputError for a decompression bomb whose content never becomes PGN text."""
        for block in blocks:
            if self._bytes_since_text > max(MAX_BYTES_WITHOUT_A_GAME, MAX_PACKING_RATIO * self.bytes_read):
                raise InputError(f"{self.name} unpacks to over {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB without a game.")
            self._bytes_since_text += len(block)
            yield block

    def _ascii_compatible(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        head = read_head(blocks)
        if _is_binary(head) and not is_utf16(head):
            raise InputError(f"{self.name} is not {expected}: it is binary, or UTF-16 without a byte order mark.")
        return ascii_compatible(head, blocks)

    def _text_of_file(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        blocks = self._ascii_compatible(blocks, expected)
        head = read_head(blocks)
        blocks = itertools.chain([head], blocks)
        if is_json(head):
            try:
                yield from json_as_pgn(blocks)
            except EOFError:
                self.cut_off = True
                yield _UNFINISHED_TAG  # This makes the game that was cut off count as truncated.
        elif self.member and JSON_NAME.fullmatch(Path(self.member).name):
            return  # The member is JSON of another kind, and must not be read as PGN.
        else:
            yield from (block for block in blocks if block)

    def _text_of_tar(self, blocks: Iterator[bytes], expected: str) -> Iterator[bytes]:
        """Yield the text of the archive's files of games, one file after another."""
        archive = TarStream(blocks)
        for path, content in archive.files():
            name = Path(path).name
            if is_hidden(Path(path)):
                continue
            if TAR_NAME.fullmatch(name) or name.lower().endswith(".zip"):
                log.warning("%s is an archive within an archive, and is not read. Unpack the outer one.", path)
            elif PGN_NAME.fullmatch(name) or JSON_NAME.fullmatch(name):
                member = Source(self.path, str(Path(self.member or "", path.lstrip("/"))))
                ends_with_line = True
                with member._report_errors():
                    unpacked = self._limit_bytes_without_text(member._decompress(content))
                    for text in member._text_of_file(unpacked, expected):
                        ends_with_line = text.endswith((b"\n", b"\r"))
                        yield text
                self.cut_off |= member.cut_off
                if member.cut_off or archive.cut_off or not ends_with_line:
                    yield bytes([END_OF_MEMBER]) + b"\n"
        self.cut_off |= archive.cut_off
