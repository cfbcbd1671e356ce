"""Reading settings from a preset or a TOML file, and from KEY=VALUE arguments on top of those."""

import tomllib
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError, unknown_name
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.text import decode_unicode
from DeepCrazyhouse.training.config import TrainConfig


def load_config(source: str | None = "default", overrides: Iterable[str] = ()) -> TrainConfig:
    """Return the training settings of a preset or TOML file, with KEY=VALUE overrides applied."""
    return TrainConfig(**read_settings(source, overrides))


def read_settings(
    source: str | None, overrides: Iterable[str] = (), kind: type[Settings] = TrainConfig
) -> dict[str, Any]:
    """Return the flat keys and unchecked values of a preset or TOML file, with KEY=VALUE overrides applied.

    `kind` is the class that the settings are meant for. Its groups name the tables that the file may use.
    """
    settings = _flatten_tables(_read_toml(source), kind, source) if source else {}
    for override in overrides:
        if "=" not in override:
            raise InputError(f"A setting is written KEY=VALUE, not {override!r}.")
        key, value = (part.strip() for part in override.split("=", 1))
        if key in ("total_it", "nb_training_epochs"):
            # A length on the command line replaces the file's, even one that would otherwise take precedence.
            settings.update(minutes=None, total_it=None)
        settings[key] = None if value.lower() == "none" else value.strip("\"'")
    return settings


def preset_texts() -> dict[str, str]:
    """Map the name of each preset that comes with the package to its TOML text."""
    files = resources.files("DeepCrazyhouse.configs").iterdir()
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in files if file.name.endswith(".toml")}


def _read_toml(source: str) -> dict[str, Any]:
    presets = preset_texts()
    path = Path(source).expanduser()
    if source in presets:
        text = presets[source]
    elif path.is_file():
        # TOML does not allow a lone carriage return as the end of a line, so the lines are joined anew.
        text = "\n".join(decode_unicode(path.read_bytes()).splitlines())
    elif path.suffix:
        raise InputError(f"{path} does not exist.")
    else:
        raise unknown_name("preset", source, presets)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}.") from None


def _flatten_tables(document: dict[str, Any], kind: type[Settings], source: str) -> dict[str, Any]:
    """Lift the keys out of a file's [group] tables. Raises InputError for a key that is misplaced or set twice."""
    keys_by_table = kind.keys_by_table()
    settings = {}
    tables = {}
    for name, value in document.items():
        if isinstance(value, dict) and name in keys_by_table:
            tables[name] = value
        elif isinstance(value, dict) and name not in kind.model_fields:
            raise unknown_name("table of settings", name, keys_by_table)
        else:
            settings[name] = value

    for name, table in tables.items():
        for key, value in table.items():
            if key not in kind.model_fields:
                raise kind.unknown_key(key)
            if key not in keys_by_table[name]:
                right_tables = [other for other, keys in keys_by_table.items() if key in keys]
                place = f"under [{right_tables[0]}]" if right_tables else "above the first table"
                raise InputError(f"{source} has {key} under [{name}], but it belongs {place}.")
            if key in settings:
                raise InputError(f"{source} sets {key} twice.")
            settings[key] = value
    return settings
