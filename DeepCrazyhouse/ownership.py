"""The rule for every command that writes: it deletes or replaces only what it wrote itself.

A file is ours if it is noted in its folder's list, and has not changed since. Before it does any work, a command
claims the paths that it will write or delete.

Two sorts of file need no note. A record or a journal is read before it is continued, and its reader refuses another
tool's file. A dataset's part is named after its hash, and the manifest is its list.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel

from crazyengine.errors import InputError
from DeepCrazyhouse.storage import (
    RecordT,
    atomic_write,
    read_record,
    replace_file,
    sole_writer_of_file,
    write_record,
)

# The name has no suffix, because CrazyAra's engine takes any .json file beside a model for that model's graph.
FILE_LIST = ".deepcrazyhouse-files"

Content = Literal["weights", "dataset", "picture", "report", "table", "annotated games", "puzzles", "my games"]


class NameTakenError(InputError):
    """A name that a command needs belongs to a file or folder that it did not write."""


def claim(paths: Iterable[Path], may_replace: Callable[[Path], bool] = lambda _: False) -> None:
    """Check that each path is free, or accepted by `may_replace`. Nothing on disk is changed.

    Raises NameTakenError otherwise, and also if a file stands where one of a path's parent folders must be.
    """
    for path in paths:
        for folder in path.parents:
            if os.path.lexists(folder) and not folder.is_dir():
                raise NameTakenError(f"{folder} is a file, but this command needs a folder of that name.")
        if os.path.lexists(path) and not may_replace(path):
            raise NameTakenError(
                f"{path} is in the way: this command needs that name, and replaces only what it wrote itself. "
                "Move it, or choose another output."
            )


def claim_record(path: Path, kind: type[RecordT]) -> RecordT | None:
    """Return the record that a command will continue, or None. Raises InputError if something else has its name."""
    claim([path], Path.is_file)
    return read_record(path, kind) if path.exists() else None


def is_record(path: Path, kind: type[BaseModel]) -> bool:
    """Return whether a file reads as a record of that kind, and so is not another tool's file of the same name."""
    try:
        read_record(path, kind)
    except (InputError, IsADirectoryError, NotADirectoryError, FileNotFoundError):
        return False
    return True


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Note(BaseModel):
    """One version of a file that we wrote."""

    content: Content
    size: int
    mtime_ns: int
    sha256: str

    def matches(self, path: Path) -> bool:
        """Return whether a file is this version. It is read only if its time has changed, as that of a copy has."""
        if not path.is_file():
            return False
        status = path.stat()
        return status.st_size == self.size and (status.st_mtime_ns == self.mtime_ns or _sha256(path) == self.sha256)


class _FileList(BaseModel):
    format_version: int = 1
    files: dict[str, list[_Note]] = {}  # by the path within the folder


class OwnFiles:
    """The files that we wrote in and below a folder, as its list had them when this object was made.

    Only files with the given `content` count, so that `annotate` cannot replace a model. A damaged list is empty.
    """

    def __init__(self, folder: Path, content: Content) -> None:
        self._folder = folder
        self._content = content
        self._notes = self._read_list()
        self._adopted: dict[str, list[_Note]] = {}

    def __contains__(self, path: Path) -> bool:
        return bool(self._notes_matching(path))

    def claim(self, paths: Iterable[Path]) -> None:
        """Raise NameTakenError unless each path is free or ours."""
        claim(paths, lambda path: path in self)

    def open(self, path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
        """Open a claimed path for an `atomic_write` that notes the file."""
        return atomic_write(path, rename=self.rename)

    def write(self, path: Path, data: bytes) -> None:
        """Create or replace a claimed file atomically, and note it."""
        with self.open(path) as file:
            file.write(data)

    def rename(self, source: Path, target: Path) -> None:
        """Note a file under the name `target`, and then give it that name.

        The version that it replaces stays noted, so that a kill between the two steps leaves no file of ours unlisted.
        """
        notes = self._notes_matching(source)[:1] or [self._new_note(source)]
        with self._lock_and_reload():
            self._notes[self._name(target)] = notes + self._notes_matching(target)[:1]
            self._write_list()
            replace_file(source, target)

    def adopt(self, paths: Iterable[Path], fits_record: Callable[[Path], bool]) -> None:
        """Count as ours those files of a folder from release 0.1.0, or with a lost list, that fit its own record.

        This happens once: it does nothing if the list has any of the paths. Only `save` or a write changes the list.
        """
        by_name = {self._name(path): path for path in paths}
        if by_name.keys().isdisjoint(self._notes):
            for name, path in by_name.items():
                if path.is_file() and fits_record(path):
                    self._adopted[name] = [self._new_note(path)]
            self._notes |= self._adopted

    def save(self) -> None:
        """Add the adopted files to the list."""
        if self._adopted:
            with self._lock_and_reload():
                self._write_list()

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def _notes_matching(self, path: Path) -> list[_Note]:
        notes = self._notes.get(self._name(path), [])
        return [note for note in notes if note.content == self._content and note.matches(path)]

    def _new_note(self, path: Path) -> _Note:
        status = path.stat()
        return _Note(content=self._content, size=status.st_size, mtime_ns=status.st_mtime_ns, sha256=_sha256(path))

    def _read_list(self) -> dict[str, list[_Note]]:
        try:
            return read_record(self._folder / FILE_LIST, _FileList).files
        except (InputError, OSError):
            return {}

    @contextlib.contextmanager
    def _lock_and_reload(self) -> Iterator[None]:
        """Lock the list, take in what other writers have noted, and forget the files that are gone."""
        with sole_writer_of_file(self._folder / FILE_LIST, wait=True):
            notes = self._adopted | self._read_list()
            self._notes = {name: notes[name] for name in notes if os.path.lexists(self._folder / name)}
            yield

    def _write_list(self) -> None:
        # In a folder that all users share, the list may be another user's. Our file then stays without a note.
        with contextlib.suppress(PermissionError):
            write_record(self._folder / FILE_LIST, _FileList(files=self._notes))
