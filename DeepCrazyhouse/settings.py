"""Settings that are checked as they are given, with errors in plain words."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pydantic

from crazyengine.errors import InputError, unknown_name


class Settings(pydantic.BaseModel, extra="forbid", validate_assignment=True, allow_inf_nan=False):
    """Raises InputError for an unknown key or a bad value, whether passed or assigned."""

    def __init__(self, /, **values: Any) -> None:
        with self._plain_errors():
            super().__init__(**values)

    def __setattr__(self, key: str, value: Any) -> None:
        with self._plain_errors():
            super().__setattr__(key, value)

    @classmethod
    def unknown_key(cls, key: str) -> InputError:
        return unknown_name("setting", key, cls.model_fields)

    @classmethod
    @contextlib.contextmanager
    def _plain_errors(cls) -> Iterator[None]:
        try:
            yield
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
            cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
            if error["type"] in ("extra_forbidden", "no_such_attribute"):
                raise cls.unknown_key(str(error["loc"][0])) from None
            subject = f"value {error['input']!r} for {error['loc'][0]}" if error["loc"] else "settings"
            raise InputError(f"Bad {subject}: {cause}{'' if cause.endswith('?') else '.'}") from None
