"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names the cause and needs no traceback."""


class WorkFailedError(InputError):
    """The input was fine, but the work failed: training diverged, a process died, or a cluster was lost.

    It is an InputError only so that callers can catch one class for every message that is meant for users.
    """


class MissingLibraryError(InputError):
    """An optional library that the task needs does not load."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that suggests the nearest known name, or lists them all if none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {advice}")


def missing_extra(library: str, extra: str, cause: Exception) -> MissingLibraryError:
    return MissingLibraryError(
        f"This needs {library}, which does not load ({cause}). "
        f"Install it with: pip install '.[{extra}]' in the project's folder."
    )


def check_format(file: object, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(f"{file} has format version {version}, but this release reads up to {newest}. Please upgrade.")
