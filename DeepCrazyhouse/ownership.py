"""The rule for every command that writes: it deletes or replaces only what it wrote itself.

The user may keep other files in an output folder. Before it does any work, a command therefore claims the paths that
it will write or delete, and passes a function that recognises the files of an earlier run of the same command.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import pydantic

from crazyengine.errors import InputError
from DeepCrazyhouse.storage import read_record


class NameTakenError(InputError):
    """A name that a command needs belongs to a file or folder that it did not write."""


def claim(paths: Iterable[Path], is_ours: Callable[[Path], bool] = lambda _: False) -> None:
    """Check that a command may write or delete each of the paths. Nothing on disk is changed.

    Raises NameTakenError if a path exists and `is_ours` rejects it, or if a file stands where one of its parent folders
    must be. By default no existing file counts as ours.
    """
    for path in paths:
        for folder in path.parents:
            if os.path.lexists(folder) and not folder.is_dir():
                raise NameTakenError(f"{folder} is a file, but this command needs a folder of that name.")
        if os.path.lexists(path) and not is_ours(path):
            raise NameTakenError(
                f"{path} is in the way: this command needs that name, and replaces only what it wrote itself. "
                "Move it, or choose another output."
            )


def is_record(path: Path, kind: type[pydantic.BaseModel]) -> bool:
    """Whether a JSON file is one of our records of that kind, and not another tool's file of the same name."""
    try:
        read_record(path, kind)
    except (InputError, IsADirectoryError, NotADirectoryError, FileNotFoundError):
        return False
    return True
