"""How strong a model is: a short match against the variant's bundled network, at odds where the gap is wide.

The odds are the levels of `play`, whose ratings have been measured against each other. The model gets as much time for
a move as the highest measured level takes, so a slow network searches fewer nodes.
"""

import dataclasses
import functools
import math
import time
from collections.abc import Sequence
from pathlib import Path

import chess
import numpy as np
import onnx
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from crazyengine.evaluation.loading import open_bundled
from crazyengine.model_paths import START_VARIANT
from crazyengine.player.levels import highest_measured_level, plain_style_of_level
from crazyengine.player.options import LOWEST_LEVEL
from crazyengine.player.styles import Style, style_of_model
from crazyengine.rules.variants import ALL_VARIANTS, is_designed
from DeepCrazyhouse.arena.elo import PAIR_OUTCOMES, Elo, estimate_elo
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.openings import sampled_openings
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.kinds.table import nearest_bundled, read_float32_model, start_for_variant
from DeepCrazyhouse.runtimes import Runtime

_PROBE_GAMES = 10
_MAX_PROBES = 5
_WIDE_GAP = 250  # Elo. A match that is more lopsided measures little.
_ROUND_GAMES = 20  # A match with a deadline is played in rounds of this many games.
_TIMED_POSITIONS = 16
_TIMED_PLIES = 16
_TIMINGS = 3
_LEVEL_STEP = 50
_UNDER_OTHER_RULES = " under these rules"
# A step of the ladder of levels is about 200 Elo, and its 160 games leave 60 in doubt. The steps are independent.
_SQUARED_MARGIN_PER_ELO_OF_ODDS = 60**2 / 200


class Strength(TypedDict):
    """A model's lead over a bundled network at equal time, with its 95% interval."""

    opponent: str
    elo: float
    elo_low: float
    elo_high: float
    games: int
    odds: int  # The Elo by which the opponent was held back. The three figures above allow for it.
    level: int  # The UCI_Elo at which the bundled network is as strong.


def describe_strength(strength: Strength) -> str:
    """Return the verdict as one sentence."""
    odds = f" at odds of {strength['odds']}" if strength["odds"] else ""
    match = f"{strength['elo_low']:+.0f} to {strength['elo_high']:+.0f}, {strength['games']} games{odds}"
    if strength["level"] < LOWEST_LEVEL:
        level = f"below the lowest level of `play`, {LOWEST_LEVEL}"
    else:
        level = f"about level {strength['level']} of `play`"
    verdict = f"At equal time it scores {strength['elo']:+.0f} Elo ({match}) against {strength['opponent']}"
    return f"{verdict}." if strength["opponent"].endswith(_UNDER_OTHER_RULES) else f"{verdict}: {level}."


def _seconds_per_move(player: PlayerSpec, openings: Sequence[chess.Board], variant: str) -> float:
    """Return the least CPU time of a few tries, since the first also loads kernels and other programs disturb some."""
    searcher = player.create_player(len(openings), variant)
    timings = []
    for _ in range(_TIMINGS):
        games = dict(enumerate(map(Game, openings)))
        began = time.thread_time()
        searcher.move(games)
        timings.append(time.thread_time() - began)
    return min(timings) / len(openings)


@functools.cache
def _bundled_player(variant: str) -> PlayerSpec:
    """Return the variant's bundled network, or for a designed variant the nearest, which has never seen its rules."""
    name = nearest_bundled(variant)
    runtime = Runtime(CPU)
    if not is_designed(variant):
        return PlayerSpec(str(name), nodes=1, runtime=runtime, loaded_network=open_bundled(variant))
    network = runtime.load(start_for_variant(read_float32_model(name), variant))
    return PlayerSpec(f"{name}{_UNDER_OTHER_RULES}", nodes=1, runtime=runtime, loaded_network=network)


def play_level(player: PlayerSpec, variant: str, level: int, games: int, seed: int) -> list[int]:
    """Play a match against a level in its plain style, which is the quickest. Return the player's pentanomial."""
    style = plain_style_of_level(variant, level)
    rival = dataclasses.replace(_bundled_player(variant), nodes=style.nodes, style=style)
    # The first player's policy gives the openings, and the bundled network's are sound.
    return run_match(rival, player, MatchSettings(games=games, variant=variant, seed=seed))["pairs"][::-1]


class Challenger:
    """A model that plays the levels of its variant's bundled network. One for all variants plays chess."""

    def __init__(self, model: Path | onnx.ModelProto) -> None:
        runtime = Runtime(CPU)
        network = runtime.load(model)
        self._variant = START_VARIANT if network.layout.variant == ALL_VARIANTS else network.layout.variant
        self._top_level = highest_measured_level(self._variant)
        top_style = plain_style_of_level(self._variant, self._top_level)
        self._bundled = dataclasses.replace(_bundled_player(self._variant), nodes=top_style.nodes)

        player = PlayerSpec("the model", top_style.nodes, runtime=runtime, loaded_network=network)
        style = style_of_model(network)
        if style == Style():  # A model that imitates a person has a style of its own.
            style = top_style._replace(nodes=self._nodes_at_equal_time(player))
        self._player = dataclasses.replace(player, nodes=style.nodes or top_style.nodes, style=style)

    def even_level(self) -> int:
        """Return a level against which a match is not lopsided. That is the highest, unless the gap is wide."""
        level = self._top_level
        for probe in range(_MAX_PROBES):
            lead = self.lead_over(level, _PROBE_GAMES, seed=probe + 1).elo
            estimate = min(max(rounded_level(level + lead), LOWEST_LEVEL), self._top_level)
            if abs(lead) < _WIDE_GAP or estimate == level:
                break
            level = estimate
        return level

    def lead_over(self, level: int, games: int, seed: int = 0) -> Elo:
        """Play a match against a level, and return the model's lead."""
        return estimate_elo(play_level(self._player, self._variant, level, games, seed))

    def strength(self, level: int, max_games: int, deadline: float = math.inf) -> Strength:
        """Play a level for at least one round, and return the verdict. `deadline` is a time of `time.monotonic`."""
        pentanomial = np.zeros(PAIR_OUTCOMES, int)
        rounds = math.ceil(max_games / _ROUND_GAMES)
        # These seeds are not those of the probes, whose luck has chosen the level.
        for seed in range(_MAX_PROBES + 1, _MAX_PROBES + 1 + rounds):
            began = time.monotonic()
            pentanomial += play_level(self._player, self._variant, level, _ROUND_GAMES, seed)
            now = time.monotonic()
            if now + (now - began) / 2 > deadline:
                break

        lead = estimate_elo(pentanomial.tolist())
        odds = self._top_level - level
        elo = lead.elo - odds
        margin = math.sqrt((lead.elo_high - lead.elo) ** 2 + _SQUARED_MARGIN_PER_ELO_OF_ODDS * odds)
        return Strength(
            opponent=self._bundled.name,
            elo=elo,
            elo_low=elo - margin,
            elo_high=elo + margin,
            games=2 * int(pentanomial.sum()),
            odds=odds,
            level=rounded_level(level + lead.elo),
        )

    def _nodes_at_equal_time(self, player: PlayerSpec) -> int:
        """Return the nodes that a player searches while the bundled network searches those that both now have."""
        assert player.nodes
        network = self._bundled.network
        openings = sampled_openings(_TIMED_POSITIONS, self._variant, network, plies=_TIMED_PLIES, seed=0)
        budget = _seconds_per_move(self._bundled, openings, self._variant)
        return max(round(player.nodes * budget / _seconds_per_move(player, openings, self._variant)), 1)


def rounded_level(rating: float) -> int:
    return _LEVEL_STEP * round(rating / _LEVEL_STEP)
