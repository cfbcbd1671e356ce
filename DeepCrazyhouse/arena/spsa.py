"""SPSA, the way in which engines are tuned by games.

A trial moves every constant up or down by its step, at random, and plays that against the opposite changes. All
constants then move towards the side that scored more. They move less and less, so that the luck of the games evens out.
"""

from collections.abc import Mapping

import numpy as np

from crazyengine.tunables import TUNABLES, SearchSettings

# After n game pairs, one net win moves a constant by _GAIN / (n + _DAMPING_PAIRS) steps. That is about the best gain
# if being a step away from the best value costs 5 to 10 Elo.
_GAIN = 6.0
_DAMPING_PAIRS = 150

Constants = Mapping[str, float]


def tuned_constants(settings: SearchSettings, defaults: SearchSettings) -> dict[str, float]:
    """Return those of the settings that are tuned. What the `defaults` of the network's kind switch off stays off."""
    return {name: getattr(settings, name) for name in TUNABLES if TUNABLES[name].step and getattr(defaults, name)}


def draw_direction(constants: Constants, rng: np.random.Generator) -> Constants:
    return {name: TUNABLES[name].step * float(rng.choice([-1, 1])) for name in constants}


def moved(constants: Constants, direction: Constants, steps: float) -> dict[str, float]:
    """The constants after so many steps in a direction, within their ranges."""
    return {
        name: min(max(value + steps * direction[name], TUNABLES[name].lowest), TUNABLES[name].highest)
        for name, value in constants.items()
    }


def updated(constants: Constants, direction: Constants, net_wins: int, pairs_so_far: int) -> dict[str, float]:
    """The constants after a trial, in which a step in `direction` won `net_wins` more games than a step against it."""
    return moved(constants, direction, steps=_GAIN * net_wins / (pairs_so_far + _DAMPING_PAIRS))
