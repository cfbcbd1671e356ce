"""A sparse run's defaults for more playing cores than its learner can keep up with.

The learner trains on a fixed number of samples a second, so more cores cannot give it more samples. They can give it
fresher ones, which are used fewer times, and better ones, from deeper searches.
"""

import math
from collections.abc import Mapping
from typing import Any

_CORES_FOR_THE_PRESET = 4  # With the preset's own settings, one learner keeps up with so many, and has time to spare.
_INGEST_COST = 0.3  # Receiving, replaying and storing a position costs as much as using it so many times.
_MAX_TASK_GROWTH = 3
_MAX_GENERATION_GROWTH = 8
_MIN_PARALLEL_GAMES = 8


def settings_for_cores(preset: Mapping[str, Any], playing_cores: int, width: int) -> dict[str, Any]:
    """Return the settings that take the place of the preset's, which are none for a few cores."""
    if playing_cores <= _CORES_FOR_THE_PRESET:
        return {}
    # Twice the width slows the learner down about 1.4 times as much as the players.
    cost_of_width = math.sqrt(max(width / preset["width"], 1))
    excess = cost_of_width * playing_cores / _CORES_FOR_THE_PRESET
    # Extra cores go half into using each position less often, but at least once, and the rest into deeper searches.
    uses = max(preset["uses_per_position"] / math.sqrt(excess), 1)
    depth = excess * (uses + _INGEST_COST) / (preset["uses_per_position"] + _INGEST_COST)
    parallel_games = preset["parallel_games"] * min(_MAX_TASK_GROWTH / depth, 1)
    return {
        "uses_per_position": round(uses, 2),
        "simulations": round(preset["simulations"] * depth),
        # Fewer games at once keep a task short, and so its weights fresh.
        "parallel_games": max(round(parallel_games), _MIN_PARALLEL_GAMES),
        # The cores wait at the end of each generation.
        "games_per_generation": round(preset["games_per_generation"] * min(excess, _MAX_GENERATION_GROWTH)),
    }
