"""A sparse run's defaults for more playing cores than its one training thread can keep up with.

The learner trains on a fixed number of samples a second, so more cores cannot give it more samples. They can give it
fresher ones, which are used fewer times, and better ones, from deeper searches.
"""

import math
from collections.abc import Mapping
from typing import Any

_CORES_FOR_THE_PRESET = 4  # With the preset's own settings, one learner keeps up with so many, and has time to spare.
_USES_FOR_TAKING_IN = 0.3  # Receiving, replaying and storing a position costs as much as using it so many times.
_MOST_GROWTH_OF_A_TASK = 3
_MOST_GROWTH_OF_A_GENERATION = 8
_FEWEST_PARALLEL_GAMES = 8


def settings_for_cores(preset: Mapping[str, Any], playing_cores: int, width: int) -> dict[str, Any]:
    """Return the settings that take the place of the preset's, which are none for a few cores."""
    if playing_cores <= _CORES_FOR_THE_PRESET:
        return {}
    # Twice the width slows the learner down about 1.4 times as much as the players.
    cost_of_width = math.sqrt(max(width / preset["width"], 1))
    excess = cost_of_width * playing_cores / _CORES_FOR_THE_PRESET
    # Freshness and depth gain about equally, until each position is used only once. The rest goes into depth.
    uses = max(preset["uses_per_position"] / math.sqrt(excess), 1)
    depth = excess * (uses + _USES_FOR_TAKING_IN) / (preset["uses_per_position"] + _USES_FOR_TAKING_IN)
    parallel_games = preset["parallel_games"] * min(_MOST_GROWTH_OF_A_TASK / depth, 1)
    return {
        "uses_per_position": round(uses, 2),
        "simulations": round(preset["simulations"] * depth),
        # Fewer games at once keep a task short, and so its weights fresh.
        "parallel_games": max(round(parallel_games), _FEWEST_PARALLEL_GAMES),
        # The cores wait at the end of each generation.
        "games_per_generation": round(preset["games_per_generation"] * min(excess, _MOST_GROWTH_OF_A_GENERATION)),
    }
