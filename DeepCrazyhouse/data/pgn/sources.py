"""Reading one input as a stream of PGN text, whatever it is packed in.

The bytes pass through up to four stages, each an iterator of blocks: decompression, the members of a tar archive,
an encoding that extends ASCII, and JSON turned into PGN. Every stage is chosen by the content, not by the file's name.
Within an archive, the names decide which members are read. A caller may ask for other forms than games as well.
"""

import contextlib
import io
import itertools
import re
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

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
_FORM_BYTES = 8192  # A form that is not games must show within this much.
_READ_ERRORS = (*DECOMPRESSION_ERRORS, zipfile.BadZipFile, tarfile.TarError, BadJsonError)
_UNFINISHED_TAG = b'[Event "'


class OtherForms(NamedTuple):
    """Files that are wanted besides those of games, and whose content is handed on as it is."""

    names: re.Pattern[str]  # In a folder or an archive, such a file is read if it shows a form.
    form_of: Callable[[bytes], str | None]  # Given a file's first bytes, it names the form. None stands for games.
    hint: str  # This ends the message about a file that has no known form.


ONLY_GAMES = OtherForms(names=re.compile("(?!)"), form_of=lambda head: None, hint="")
FormAndBlock = tuple[str | None, bytes]


def read_head(blocks: Iterator[bytes], size: int = _HEAD_BYTES) -> bytes:
    """Take whole blocks until they hold `size` bytes or the stream ends."""
    head = bytearray()
    while len(head) < size and (block := next(blocks, None)) is not None:
        head += block
    return bytes(head)


def _is_binary(head: bytes) -> bool:
    """Return whether the first bytes hold a zero. Zeros that only pad their end do not count."""
    return head.startswith(b"\0") or b"\0" in head[:_HEAD_BYTES].rstrip(b"\0")


def has_name_of_games(name: str) -> bool:
    return bool(PGN_NAME.fullmatch(name) or JSON_NAME.fullmatch(name) or TAR_NAME.fullmatch(name))


def _with_end_of_member(text: Iterator[FormAndBlock], is_cut_off: Callable[[], bool]) -> Iterator[FormAndBlock]:
    """Yield a file's blocks, and then whatever keeps its last line apart from the file that follows."""
    form = None
    last_block = b"\n"
    is_text = None
    for form, last_block in text:
        is_text = not _is_binary(last_block) if is_text is None else is_text
        yield form, last_block
    ends_with_line = last_block.endswith((b"\n", b"\r"))
    if form is None and (is_cut_off() or not ends_with_line):
        yield None, bytes([END_OF_MEMBER]) + b"\n"
    elif is_text and not ends_with_line and not is_cut_off():
        yield form, b"\n"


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
    title: str | None = None  # a name to show in place of the path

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
        if self.title or self.path is None:
            return self.title or "standard input"
        return str(self.path / self.member if self.member else self.path)

    @cached_property
    def real_path(self) -> Path | None:
        return self.path.resolve() if self.path else None

    def raw_blocks(self) -> Iterator[bytes]:
        """Yield the bytes after decompression, for a file that need not be text."""
        with self._report_errors(), self._open() as file:
            yield from self._decompress(self._read(file))

    def blocks(self, expected: str = "text") -> Iterator[bytes]:
        """Yield the text, in an encoding that extends ASCII. A binary file is refused as not being `expected`."""
        return (text for _, text in self.blocks_by_form(expected, ONLY_GAMES))

    def blocks_by_form(self, expected: str, other_forms: OtherForms) -> Iterator[FormAndBlock]:
        """Do what `blocks` does, but also yield what has another form. Each block comes after its form's name."""
        with self._report_errors():
            blocks = self._limit_bytes_without_text(self.raw_blocks())
            head = read_head(blocks)
            read_text = self._text_of_tar if is_tar(head) else self._text_of_file
            for form_and_block in read_text(itertools.chain([head], blocks), expected, other_forms):
                self._bytes_since_text = 0
                yield form_and_block

    def shows_content(self, other_forms: OtherForms) -> bool:
        """Return whether a file starts as JSON of games or as one of the other forms. Most .json and .txt do not."""
        probe = Source(self.path, self.member)  # A copy is read, so that the progress of this source stays at 0.
        try:
            form, blocks = probe._form_and_blocks(probe.raw_blocks(), "text", other_forms)
            return form is not None or is_json_of_games(read_head(blocks, BLOCK_BYTES))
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

    def _is_only_a_candidate(self, other_forms: OtherForms) -> bool:
        """Return whether this is a member of an archive that is wanted only if it turns out to have another form."""
        name = Path(self.member or "").name
        return bool(other_forms.names.fullmatch(name)) and not has_name_of_games(name)

    def _form_and_blocks(
        self, blocks: Iterator[bytes], expected: str, other_forms: OtherForms
    ) -> tuple[str | None, Iterator[bytes]]:
        """Return a file's form and its content. Text comes in an encoding that extends ASCII."""
        head = read_head(blocks)
        if _is_binary(head) and not is_utf16(head):
            form = other_forms.form_of(head[:_FORM_BYTES])
            if form is None and not self._is_only_a_candidate(other_forms):
                cause = "it is binary, or UTF-16 without a byte order mark"
                raise InputError(f"{self.name} is not {expected}: {cause}. {other_forms.hint}".strip())
        else:
            blocks = ascii_compatible(head, blocks)
            head = read_head(blocks, _FORM_BYTES)
            form = other_forms.form_of(head[:_FORM_BYTES])
        return form, filter(None, itertools.chain([head], blocks))

    def _text_of_file(self, blocks: Iterator[bytes], expected: str, other_forms: OtherForms) -> Iterator[FormAndBlock]:
        form, blocks = self._form_and_blocks(blocks, expected, other_forms)
        head = read_head(blocks)
        blocks = filter(None, itertools.chain([head], blocks))
        if form:
            yield from zip(itertools.repeat(form), blocks)
        elif self._is_only_a_candidate(other_forms):
            return
        elif is_json(head):
            try:
                yield from zip(itertools.repeat(None), json_as_pgn(blocks))
            except EOFError:
                self.cut_off = True
                yield None, _UNFINISHED_TAG  # This makes the game that was cut off count as truncated.
        elif self.member and JSON_NAME.fullmatch(Path(self.member).name):
            return  # The member is JSON of another kind, and must not be read as PGN.
        else:
            yield from zip(itertools.repeat(None), blocks)

    def _text_of_tar(self, blocks: Iterator[bytes], expected: str, other_forms: OtherForms) -> Iterator[FormAndBlock]:
        """Yield the text of the archive's wanted files, one file after another."""
        archive = TarStream(blocks)
        for path, content in archive.files():
            name = Path(path).name
            if is_hidden(Path(path)):
                continue
            if TAR_NAME.fullmatch(name) or name.lower().endswith(".zip"):
                log.warning("%s is an archive within an archive, and is not read. Unpack the outer one.", path)
            elif has_name_of_games(name) or other_forms.names.fullmatch(name):
                member = Source(self.path, str(Path(self.member or "", path.lstrip("/"))))
                with member._report_errors():
                    unpacked = self._limit_bytes_without_text(member._decompress(content))
                    text = member._text_of_file(unpacked, expected, other_forms)
                    yield from _with_end_of_member(text, lambda: member.cut_off or archive.cut_off)  # noqa: B023
                self.cut_off |= member.cut_off
        self.cut_off |= archive.cut_off
