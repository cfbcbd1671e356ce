"""The search constants that a model carries."""

import json
from collections.abc import Mapping

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator
from crazyengine.tunables import TUNABLES, SearchSettings

SEARCH_METADATA = "search"  # Under this key a model may carry constants of its own, as a JSON object.


def with_constants(settings: SearchSettings, constants: Mapping[str, object]) -> SearchSettings:
    """Return the settings with these constants. Raises InputError unless each is tunable, and within its range."""
    for name, value in constants.items():
        if name not in TUNABLES:
            raise InputError(f"This release has no search constant {name!r}.")
        lowest, highest, *_ = TUNABLES[name]
        if not isinstance(value, int | float) or not lowest <= value <= highest:
            raise InputError(f"{name} is a number from {lowest:g} to {highest:g}, not {value!r}.")
        settings = settings._replace(**{name: float(value)})
    return settings


def completed(stored: Mapping[str, float]) -> dict[str, float]:
    """Return a model's or a tuning's constants. A `cpuct` that was found without the volatility stays without it."""
    return {"volatility_weight": 0.0, **stored} if "cpuct" in stored else dict(stored)


def settings_of_model(evaluator: Evaluator) -> SearchSettings:
    """The defaults, overruled by the constants that the model carries. Raises InputError if those are unfit."""
    text = evaluator.metadata.get(SEARCH_METADATA, "{}")
    try:
        return with_constants(evaluator.layout.kind.search_settings, completed(dict(json.loads(text))))
    except (ValueError, TypeError) as error:
        raise InputError(f"The model's search constants cannot be used: {error}") from error
