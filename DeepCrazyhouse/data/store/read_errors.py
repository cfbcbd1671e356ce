"""A part: one zip file that holds a zarr (version 2) group of games."""

import contextlib
import errno
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import zstandard

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.parts import _is_ours

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, zstandard.ZstdError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
    SystemError,  # Blosc's, when a chunk claims a negative size
)
# How zstd, zlib and the interpreter report a lack of memory without a MemoryError.
_NO_MEMORY = re.compile(r"not enough memory|allocation error|cannot allocate|error -4 |can't start new thread", re.I)


class UnreadableError(InputError):
    """The machine fails to read a file, which may well be sound."""


def check_machine(path: Path, error: BaseException) -> None:
    """Raises UnreadableError if an error in reading a file is the machine's fault, and not the content's."""
    if isinstance(error, UnreadableError):
        raise error
    # A damaged offset makes a seek fail with EINVAL.
    if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EINVAL):
        raise UnreadableError(f"Cannot read {path}: {error.strerror or error}.") from error
    if isinstance(error, PermissionError):
        raise UnreadableError(f"Cannot read {path}: Permission denied.") from error
    if isinstance(error, RuntimeError | zlib.error | zstandard.ZstdError) and _NO_MEMORY.search(str(error)):
        raise UnreadableError(f"Cannot read {path}: there is not enough memory.") from error
    if error.__cause__:
        check_machine(path, error.__cause__)


@contextlib.contextmanager
def report_damage(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a part becomes an InputError that names it and the cause."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, InputError) and str(path) in str(error):
            raise
        check_machine(path, error)
        cause = f"damaged ({str(error).rstrip('.')})" if path.exists() else "missing"
        advice = " If convert made it, running that again mends it." * _is_ours(path)
        raise InputError(f"The part {path} is {cause}.{advice}") from error
