"""The base class of all settings, which checks each value as it is given and reports errors in plain words."""

import contextlib
import reprlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar, Self

import pydantic

from crazyengine.errors import InputError, unknown_name
from DeepCrazyhouse.progress import log

_SHORT = reprlib.Repr()  # A message shows only the start of a long value.
_SHORT.maxstring = _SHORT.maxother = 100


class Settings(pydantic.BaseModel, extra="forbid", validate_assignment=True, allow_inf_nan=False):
    """A group of settings. An unknown key or a bad value raises InputError, in the constructor or when assigned.

    A large configuration inherits from several small groups of settings. Its keys stay flat, and a function that needs
    only one group can ask for that group's class.
    """

    # A group sets this to the name of the [table] under which a TOML file may list the group's keys.
    toml_table: ClassVar[str | None] = None

    def __init__(self, /, **values: Any) -> None:
        with self._plain_errors():
            super().__init__(**values)

    def __setattr__(self, key: str, value: Any) -> None:
        with self._plain_errors():
            super().__setattr__(key, value)

    @classmethod
    def picked_from(cls, values: Mapping[str, Any]) -> Self:
        """Return the settings among `values` that are this class's, and the defaults of the others."""
        return cls(**{key: value for key, value in values.items() if key in cls.model_fields})

    def given(self) -> dict[str, Any]:
        """Return the values that were set, as opposed to the defaults."""
        return self.model_dump(exclude_unset=True)

    def unused_keys(self) -> dict[str, str]:
        """Map each key that the other settings make useless to words that say when. A group adds its own."""
        return {}

    def warn_of_unused(self, given: Collection[str]) -> None:
        """Tell the user of each key among the `given` ones that has no effect."""
        for key, circumstance in self.unused_keys().items():
            if key in given:
                log.warning("%s has no effect %s.", key, circumstance)

    @classmethod
    def unknown_key(cls, key: str) -> InputError:
        """Return the error for a key that is no setting. A subclass can override this to give better advice."""
        return unknown_name("setting", key, cls.model_fields)

    @classmethod
    def keys_by_table(cls) -> dict[str, set[str]]:
        """Map the TOML table of each group that this class inherits from to the keys of that group."""
        tables: dict[str, set[str]] = {}
        for group in cls.__mro__:
            if issubclass(group, Settings) and vars(group).get("toml_table"):
                tables.setdefault(str(group.toml_table), set()).update(group.model_fields)
        return tables

    @classmethod
    @contextlib.contextmanager
    def _plain_errors(cls) -> Iterator[None]:
        """Turn pydantic's list of errors into an InputError with one sentence about the first of them."""
        try:
            yield
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
            location = error["loc"]
            if error["type"] in ("extra_forbidden", "no_such_attribute"):
                raise cls.unknown_key(str(location[0])) from None
            subject = f"value {_SHORT.repr(error['input'])} for {location[0]}" if location else "settings"
            cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
            if not cause.endswith("?"):
                cause += "."
            raise InputError(f"Bad {subject}: {cause}") from None
