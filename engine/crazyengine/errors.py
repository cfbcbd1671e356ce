"""The one error that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names the cause and needs no traceback."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that suggests the nearest known name, or lists them all if none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {advice}")


def missing_extra(library: str, extra: str, cause: Exception) -> InputError:
    return InputError(
        f"This needs {library}, which does not load ({cause}). "
        f"Install it with: pip install '.[{extra}]' in the project's folder."
    )


def check_format(file: object, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(f"{file} has format version {version}, but this release reads up to {newest}. Please upgrade.")
