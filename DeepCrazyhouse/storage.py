"""Writing files so that a crash at any moment leaves the old version or the new one, and reading them back.

A record is a pydantic model with a field `format_version`, which is stored as a JSON file.
"""

import contextlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import filelock
import pydantic

from crazyengine.errors import InputError, check_format

StrPath = str | os.PathLike[str]
RecordT = TypeVar("RecordT", bound=pydantic.BaseModel)

TEMPORARY_SUFFIX = r"\.tmp(\.lock)?"
"""A regular expression for what follows .NAME in the names of `temporary_files`."""

_WINDOWS_ERRORS_OF_AN_OPEN_FILE = (5, 32)  # Access is denied, and a sharing violation.
_SECONDS_TO_WAIT_FOR_READERS = 10
_SECONDS_TO_WAIT_FOR_A_WRITER = 10
_SECONDS_BETWEEN_TRIES = 0.02
# The time between two saves is this many times the duration of a save, so saving takes at most 5% of the time.
_SAVE_INTERVAL_FACTOR = 20


@contextlib.contextmanager
def name_in_errors(path: StrPath) -> Iterator[None]:
    """Add a file's name to any OSError of the block. The error of a full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def replace_file(source: Path, target: Path) -> None:
    """Rename a file over another. This waits for readers, since Windows cannot rename a file that is open."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_READERS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            is_open_elsewhere = getattr(error, "winerror", None) in _WINDOWS_ERRORS_OF_AN_OPEN_FILE
            if not is_open_elsewhere or time.monotonic() > deadline:
                raise
        time.sleep(_SECONDS_BETWEEN_TRIES)


def temporary_files(path: Path) -> tuple[Path, Path]:
    """Return the file that `atomic_write` renames to `path`, and its lock.

    A kill may leave both. The next write of `path` takes them over and removes them.
    """
    return path.with_name(f".{path.name}.tmp"), path.with_name(f".{path.name}.tmp.lock")


@contextlib.contextmanager
def atomic_write(path: Path, rename: Callable[[Path, Path], None] = replace_file) -> Iterator[BinaryIO]:
    """Open a temporary file, which is flushed to disk and renamed to `path` if the block ends without an error.

    Writers of one path take turns. Raises InputError if another one takes too long.
    """
    _make_room_for_file(path)
    temporary_path, lock_file = temporary_files(path)
    with name_in_errors(path), _temporary_lock(lock_file, path, _SECONDS_TO_WAIT_FOR_A_WRITER):
        try:
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            rename(temporary_path, path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    """Create or replace a file atomically."""
    with atomic_write(path) as file:
        file.write(content)


def write_record(path: Path, record: pydantic.BaseModel) -> None:
    """Create or replace a record's JSON file atomically."""
    # A record may hold file names that are not valid Unicode. The standard encoder escapes them, and pydantic's fails.
    write_file(path, json.dumps(record.model_dump(), indent=1).encode())


class RecordFile:
    """The file of a record that grows, and that would slow the work down if it were saved at every change."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._next_save_time = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def save(self, record: pydantic.BaseModel) -> None:
        start_time = time.monotonic()
        write_record(self.path, record)
        seconds = time.monotonic() - start_time
        self._next_save_time = start_time + _SAVE_INTERVAL_FACTOR * seconds


def read_record(path: Path, kind: type[RecordT]) -> RecordT:
    """Read a record. Raises InputError if the file is damaged, or if its format is too new.

    The newest format that can be read is `kind.newest_version`, or else the default of its field `format_version`.
    """
    try:
        fields = json.loads(path.read_bytes())
        newest_version = getattr(kind, "newest_version", kind.model_fields["format_version"].default)
        check_format(path, fields["format_version"], newest_version)
        return kind.model_validate(fields)
    except InputError:
        raise  # An InputError is a ValueError too, but it already has a better message than the one below.
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by DeepCrazyhouse.") from error


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create a folder and lock it against other writers. Raises InputError if another process holds the lock.

    The operating system releases the lock when its process dies, so a crash never leaves a folder locked.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file, but the output must be a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with _acquire(folder / ".lock", folder, seconds_to_wait=0):
        yield


@contextlib.contextmanager
def sole_writer_of_file(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Lock one file against other writers, without creating it. With `wait`, the writers take turns."""
    _make_room_for_file(path)
    seconds_to_wait = _SECONDS_TO_WAIT_FOR_A_WRITER if wait else 0
    with _temporary_lock(path.with_name(f".{path.name}.lock"), path, seconds_to_wait):
        yield


def _make_room_for_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the output must be a file.")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def _temporary_lock(lock_file: Path, output: Path, seconds_to_wait: float) -> Iterator[None]:
    """Hold a lock whose file is deleted afterwards."""
    with _acquire(lock_file, output, seconds_to_wait):
        try:
            yield
        finally:
            # After the release, the file might be the next writer's. Windows refuses this, but there filelock does it.
            with contextlib.suppress(PermissionError):
                lock_file.unlink(missing_ok=True)


def _acquire(lock_file: Path, output: Path, seconds_to_wait: float) -> contextlib.AbstractContextManager[object]:
    # Our lock file is always empty. Taking the lock may truncate the file, which must not happen to anyone else's.
    with contextlib.suppress(FileNotFoundError):
        status = lock_file.lstat()
        if status.st_size or not stat.S_ISREG(status.st_mode):
            raise InputError(
                f"{lock_file} is another program's, but this command needs that name. Choose another output."
            )
    with name_in_errors(output):
        try:
            return filelock.FileLock(lock_file).acquire(seconds_to_wait, _SECONDS_BETWEEN_TRIES)
        except filelock.Timeout:
            raise InputError(f"Another process is writing to {output}.") from None
