"""Writing files so that a crash at any moment leaves the old version or the new one, and reading them back."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import filelock
import pydantic

from crazyengine.errors import InputError, check_format

StrPath = str | os.PathLike[str]
Record = TypeVar("Record", bound=pydantic.BaseModel)


@contextlib.contextmanager
def name_in_errors(path: StrPath) -> Iterator[None]:
    """Put a file's name on the errors of writing to it. By itself, a full disk's error names no file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """The file takes its name only when the block ends without an error."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the output must be a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with name_in_errors(path):
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def write_record(path: Path, record: pydantic.BaseModel) -> None:
    # The standard encoder escapes file names that are not valid Unicode, where pydantic's fails.
    write_file(path, json.dumps(record.model_dump(), indent=1).encode())


def read_record(path: Path, kind: type[Record]) -> Record:
    """Read a JSON file whose `format_version` must be no newer than the default of that field in `kind`."""
    try:
        fields = json.loads(path.read_bytes())
        check_format(path, fields["format_version"], kind.model_fields["format_version"].default)
        return kind.model_validate(fields)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by DeepCrazyhouse.") from error


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Create a folder and keep other writers out. The lock dies with its process."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, but the output must be a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = folder / ".lock"
    # Ours is always empty, and taking the lock may empty the file.
    if lock.is_symlink() or lock.is_dir() or (lock.exists() and lock.stat().st_size):
        raise InputError(f"{lock} is another program's, but this command needs that name. Choose another output.")
    try:
        held = filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {folder}.") from None
    with held:
        yield
