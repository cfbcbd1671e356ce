"""Settings from a preset or TOML file, and from KEY=VALUE arguments."""

import tomllib
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError, unknown_name
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.text import decode_unicode
from DeepCrazyhouse.training.config import TrainConfig


def preset_texts() -> dict[str, str]:
    files = resources.files("DeepCrazyhouse.configs").iterdir()
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in files if file.name.endswith(".toml")}


def _read(source: str) -> dict[str, Any]:
    presets, path = preset_texts(), Path(source).expanduser()
    if source not in presets and not path.is_file():
        raise InputError(f"{path} does not exist.") if path.suffix else unknown_name("preset", source, presets)
    try:
        return tomllib.loads(presets.get(source) or _text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {error}.") from None


def _text(path: Path) -> str:
    return "\n".join(decode_unicode(path.read_bytes()).splitlines())


def _flatten_tables(document: dict[str, Any], kind: type[Settings], source: str) -> dict[str, Any]:
    """Lift the keys out of a file's [group] tables. Other tables stay, and are refused later like any bad setting."""
    keys_by_table = kind.keys_by_table()
    tables = {name: value for name, value in document.items() if name in keys_by_table and isinstance(value, dict)}
    settings = {key: value for key, value in document.items() if key not in tables}
    for name, table in tables.items():
        for key, value in table.items():
            if key not in kind.model_fields:
                raise kind.unknown_key(key)
            if key not in keys_by_table[name]:
                homes = [f"[{home}]" for home, keys in keys_by_table.items() if key in keys]
                place = f"under {homes[0]}" if homes else "above the first table"
                raise InputError(f"{source} has {key} under [{name}], but it belongs {place}.")
            if key in settings:
                raise InputError(f"{source} sets {key} twice.")
            settings[key] = value
    return settings


def read_settings(
    source: str | None, overrides: Iterable[str] = (), kind: type[Settings] = TrainConfig
) -> dict[str, Any]:
    """A preset's or file's settings, and the overrides on top of those."""
    values = _flatten_tables(_read(source), kind, source) if source else {}
    for override in overrides:
        key, equals, value = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"A setting is written KEY=VALUE, not {override!r}.")
        if key in ("total_it", "nb_training_epochs"):  # a length on the command line replaces the file's
            values.update(minutes=None, total_it=None)
        values[key] = None if value.lower() == "none" else value.strip("\"'")
    return values


def load_config(source: str = "default", overrides: Iterable[str] = ()) -> TrainConfig:
    return TrainConfig(**read_settings(source, overrides))
