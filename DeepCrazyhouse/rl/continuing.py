"""What becomes of a run's stored settings when another command continues it."""

from collections.abc import Iterator, Mapping
from typing import Any

from DeepCrazyhouse.rl.config import RLConfig

_DELETING_LIMITS = ("max_disk_gb",)


def keep_deleting_limits(config: RLConfig, stored: Mapping[str, Any]) -> None:
    """A limit that was merely not repeated must not delete anything."""
    for key in _DELETING_LIMITS:
        if key in stored and key not in config.model_fields_set:
            setattr(config, key, stored[key])


def describe_changes(stored: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[str]:
    """A line for each setting whose value differs. Both name only the settings that their command gave."""
    plain = RLConfig()
    defaults = plain.model_dump(mode="json") | plain.training().model_dump(mode="json", exclude_unset=True)
    for key, default in defaults.items():
        before = stored.get(key, default)
        now = given.get(key, default)
        if before != now:
            cause = "" if key in given else ", its default"
            yield f"The setting {key} was {before!r} and is now {now!r}{cause}."
