"""The games that `annotate` has finished, kept beside its output until that is whole.

The file has one line of JSON for each game. A game is found again by a key made of its text and the settings, so a
changed input or a changed setting can never get the result of another.
"""

from collections import Counter
from pathlib import Path

import pydantic

from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.storage import name_in_errors, write_file

_HEADER = b'{"format_version": 1, "content": "games that deepcrazyhouse annotate has finished"}\n'


class AnnotationFlags(pydantic.BaseModel, ser_json_bytes="hex", val_json_bytes="hex"):
    """What the user has named, which holds for a continued run that names nothing else."""

    nodes: int | None = None
    model: bytes = b""  # A path or a command, which need not be valid Unicode.
    layout: str | None = None
    syzygy: bytes = b""  # As the engine's SyzygyPath.


class JournalEntry(pydantic.BaseModel):
    key: str
    settings: str  # In words, for the user.
    flags: AnnotationFlags = AnnotationFlags()
    text: str
    counts: dict[str, Counter[str]]  # Those of "White" and "Black".
    puzzles: list[dict[str, str]] | None = None  # None if nobody has asked for them.


def _is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER


class AnnotationJournal:
    """The journal of `output`, for its sole writer. Raises InputError if another file has the journal's name."""

    def __init__(self, output: Path) -> None:
        self.path = output.with_name(f".{output.name}.journal")
        self.settings: set[str] = set()  # Those of the entries that were found.
        self.last_flags = AnnotationFlags()
        self._offsets: dict[str, int] = {}
        claim([self.path], _is_journal)
        if self.path.exists():
            self._read()

    def _read(self) -> None:
        """Note where each entry is, and cut off what a kill or a full disk has left of the last one."""
        with self.path.open("r+b") as file:
            offset = file.seek(len(_HEADER))
            for line in file:
                try:
                    entry = JournalEntry.model_validate_json(line[:-1])  # A line without its end loses its last brace.
                except pydantic.ValidationError:
                    break
                self._offsets[entry.key] = offset
                self.settings.add(entry.settings)
                self.last_flags = entry.flags
                offset += len(line)
            file.truncate(offset)

    def get(self, key: str) -> JournalEntry | None:
        """Return an entry that an earlier run has added."""
        if key not in self._offsets:
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            return JournalEntry.model_validate_json(file.readline())

    def add(self, entry: JournalEntry) -> None:
        if not self.path.exists():
            write_file(self.path, _HEADER)
        with name_in_errors(self.path), self.path.open("ab") as file:
            file.write(f"{entry.model_dump_json()}\n".encode())
