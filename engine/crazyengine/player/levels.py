"""The levels: which style plays at a `UCI_Elo`. scripts/calibrate_levels.py measures the ladders that say so."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crazyengine.evaluation.loading import open_bundled
from crazyengine.model_paths import BUNDLED, HUMAN
from crazyengine.player.persons import JUDGE_NODES, Person
from crazyengine.player.styles import Style
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import is_designed, nearest_of_lichess

LEVELS_FILE = BUNDLED / "levels.json"
HIGHEST_HUMAN_LEVEL = 2000  # Up to here, a variant that has a human network plays natural moves.

Rungs = Sequence[Mapping[str, float]]


@functools.cache
def _ladders(variant: str) -> dict[str, Any]:
    """Return a variant's ladders. A designed one borrows the plain ladder of the nearest variant."""
    ladders: dict[str, Any] = json.loads(LEVELS_FILE.read_bytes())[nearest_of_lichess(find_variant(variant)).name]
    return {"rungs": ladders["rungs"]} if is_designed(variant) else ladders


def _between(rungs: Rungs, elo: float, key: str) -> float:
    return float(np.interp(elo, [rung["elo"] for rung in rungs], [rung[key] for rung in rungs]))


def highest_measured_level(variant: str) -> int:
    return round(float(_ladders(variant)["rungs"][-1]["elo"]))


def style_of_level(variant: str, elo: int) -> Style:
    """Return the style in which the bundled networks play at a level."""
    if HUMAN in _ladders(variant) and elo <= HIGHEST_HUMAN_LEVEL:
        return style_of_skill(Person(open_bundled(HUMAN), open_bundled(variant), caution=0), elo)
    return plain_style_of_level(variant, elo)


def plain_style_of_level(variant: str, elo: int) -> Style:
    """Return a level as nodes and a temperature alone, which any network can play with."""
    return style_on_ladder(_ladders(variant)["rungs"], elo)


def style_on_ladder(rungs: Rungs, elo: float) -> Style:
    """Return the plain style between the two rungs whose ratings lie around `elo`."""
    ratings = [rung["elo"] for rung in rungs]
    log_nodes = [math.log2(rung["nodes"]) for rung in rungs]
    # Above the ladder, a doubling of the nodes is taken to gain what it did in the last steps.
    doublings_per_elo = (log_nodes[-1] - log_nodes[-4]) / (ratings[-1] - ratings[-4])
    doublings = float(np.interp(elo, ratings, log_nodes)) + doublings_per_elo * max(elo - ratings[-1], 0)
    return Style(nodes=round(2 ** min(doublings, 40)), temperature=_between(rungs, elo, "temperature"))


def human_rungs() -> Rungs:
    """Return the ladder of the human network, weakest first."""
    rungs: Rungs = _ladders(open_bundled(HUMAN).layout.variant)[HUMAN]["rungs"]
    return rungs


def style_of_skill(person: Person, skill: float) -> Style:
    """Return a person's style with the caution and temperature that give the human network the level `skill`."""
    rungs = human_rungs()
    person = person._replace(caution=_between(rungs, skill, "caution"))
    return Style(nodes=JUDGE_NODES, temperature=_between(rungs, skill, "temperature"), person=person)
