"""Turning a failure to read a part into a message that says whether the file or the system is at fault."""

import contextlib
import errno
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import zstandard

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.parts import is_content_name

# zipfile, zarr and the decompressors may raise any of these for a damaged file.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    zstandard.ZstdError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SystemError,  # Blosc raises this when a chunk claims a negative size.
    TypeError,
    ValueError,
)
# These numbers do not blame the system. A damaged offset makes a seek fail with EINVAL.
_ERRNOS_OF_DAMAGE = (None, errno.ENOENT, errno.EINVAL)
# zstd, zlib and the interpreter report a lack of memory in these words, without a MemoryError.
_OUT_OF_MEMORY = re.compile(
    r"not enough memory|allocation error|cannot allocate|error -4 |can't start new thread", re.IGNORECASE
)


class UnreadableError(InputError):
    """The system failed to read a file, as for lack of permission or memory. The file itself may be sound."""


def raise_if_system_error(path: Path, error: BaseException) -> None:
    """Raise UnreadableError if the system, rather than the file's content, caused an error in reading the file."""
    if isinstance(error, UnreadableError):
        raise error
    if isinstance(error, OSError) and error.errno not in _ERRNOS_OF_DAMAGE:
        raise UnreadableError(f"Cannot read {path}: {error.strerror or error}.") from error
    if isinstance(error, PermissionError):
        raise UnreadableError(f"Cannot read {path}: Permission denied.") from error
    if isinstance(error, RuntimeError | zlib.error | zstandard.ZstdError) and _OUT_OF_MEMORY.search(str(error)):
        raise UnreadableError(f"Cannot read {path}: there is not enough memory.") from error
    if error.__cause__:
        raise_if_system_error(path, error.__cause__)


@contextlib.contextmanager
def report_damage(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while a part is read into an InputError that names the part and the cause."""
    try:
        yield
    except _DAMAGE_ERRORS as error:
        if isinstance(error, InputError) and str(path) in str(error):
            raise
        raise_if_system_error(path, error)
        if path.exists():
            message = f"The part {path} is damaged ({str(error).rstrip('.')})."
        else:
            message = f"The part {path} is missing."
        if is_content_name(path.stem):
            message += " If convert made it, running that again mends it."
        raise InputError(message) from error
