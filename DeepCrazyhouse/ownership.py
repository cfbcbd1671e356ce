"""The rule for every command that writes: it deletes or replaces only what it wrote itself.

Other files may share its folder. So before any work, a command claims the names that it will write or delete, and
says how it recognises a file of its own.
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
    """Raises NameTakenError for the first path that exists and is not ours, or that has a file in place of a folder."""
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
