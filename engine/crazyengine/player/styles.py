"""Playing other moves than the best: for variety, to be weaker, or to be like a person.

A weak level searches little, and draws its move from those that the search and the policy like. So it plays moves that
look right and overlooks what they allow. It never picks a move that the network would not think of.
"""

import functools
import json
import math
from typing import NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.interfaces import Evaluator
from crazyengine.model_paths import BUNDLED
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import nearest_of_lichess
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line

STYLE_METADATA = "play"  # Under this key a model may carry its Style, as a JSON object.
LEVELS_FILE = BUNDLED / "levels.json"  # scripts/calibrate_levels.py measures it.

_MIN_SHARE_OF_THE_FAVOURITE = 0.02  # A move that is less likely than this is never drawn.
_PRIOR_VISITS = 4  # The priors count as so many visits, so without a search the move is drawn from them.


class Style(NamedTuple):
    nodes: int = 0  # The most simulations for a move, whatever the clock allows. 0 is no limit.
    temperature: float = 0.0  # A move is drawn by its visits to the power of 1 / temperature. 0 plays the best.
    cutoff_move: int = 0  # From this move number on, the temperature is 0. With 0 it stays.

    def temperature_at(self, move_number: int) -> float:
        return 0.0 if 0 < self.cutoff_move <= move_number else self.temperature


def style_of_model(evaluator: Evaluator) -> Style:
    """Return the style in a model's metadata. Raises InputError if that holds something else."""
    text = evaluator.metadata.get(STYLE_METADATA, "{}")
    try:
        stated = Style(**json.loads(text))
        style = Style(int(stated.nodes), float(stated.temperature), int(stated.cutoff_move))
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"The model's way of playing cannot be used: {error}") from error
    if not all(0 <= number < math.inf for number in style):
        raise InputError(f"The model's way of playing cannot be used: {text}")
    return style


@functools.cache
def _ladder(variant: str) -> list[dict[str, float]]:
    measured = nearest_of_lichess(find_variant(variant)).name
    rungs: list[dict[str, float]] = json.loads(LEVELS_FILE.read_bytes())[measured]["rungs"]
    return rungs


def highest_measured_level(variant: str) -> int:
    return round(_ladder(variant)[-1]["elo"])


def style_of_level(variant: str, elo: int) -> Style:
    """The style between the two measured ones whose ratings lie around `elo`."""
    rungs = _ladder(variant)
    ratings = [rung["elo"] for rung in rungs]
    log_nodes = [math.log2(rung["nodes"]) for rung in rungs]
    # Above the ladder, a doubling of the nodes is taken to gain what it did in the last steps.
    doublings_per_elo = (log_nodes[-1] - log_nodes[-4]) / (ratings[-1] - ratings[-4])
    doublings = float(np.interp(elo, ratings, log_nodes)) + doublings_per_elo * max(elo - ratings[-1], 0)
    temperature = np.interp(elo, ratings, [rung["temperature"] for rung in rungs])
    return Style(nodes=round(2 ** min(doublings, 40)), temperature=float(temperature))


def draw_line(forest: Forest, t: int, temperature: float, rng: np.random.Generator) -> Line:
    """Draw one of a tree's root moves. A mate that the search has seen is played, or avoided."""
    (best,) = forest.lines(t)
    if best.mate is not None:
        return best
    moves = forest.root_moves(t)
    weights = np.where(moves.is_mate, 0, moves.visits + _PRIOR_VISITS * moves.priors)
    chances = (weights / weights.max()) ** (1 / temperature)
    chances[chances < _MIN_SHARE_OF_THE_FAVOURITE] = 0
    return forest.line_of(t, int(rng.choice(len(chances), p=chances / chances.sum())))
