"""Measures what UCI_Elo means for the bundled networks: python scripts/calibrate_levels.py [VARIANT...]

Each rung of a ladder of ever stronger styles plays the next. One rung then plays Fairy-Stockfish at a UCI_Elo of its
own, which fixes the scale. The variant of bundled:human has a second ladder, whose rungs play each other and the first.
The result goes into the package, and must be made anew whenever a bundled network changes.
"""

import argparse
import hashlib
import itertools
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crazyengine.evaluation.loading import open_bundled
from crazyengine.model_paths import HUMAN, VARIANT_NAMES, bundled_network
from crazyengine.player.levels import LEVELS_FILE, Rungs, style_on_ladder
from crazyengine.player.options import LOWEST_LEVEL
from crazyengine.player.persons import JUDGE_NODES, Person
from crazyengine.player.styles import Style
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match

# A sparse network's priors are flattened for the search, so a temperature of 0.54 draws from its plain policy.
RUNGS = [
    Style(nodes=1, temperature=1.1),
    Style(nodes=1, temperature=0.85),
    Style(nodes=1, temperature=0.7),
    Style(nodes=1, temperature=0.56),
    Style(nodes=1, temperature=0.43),
    Style(nodes=4, temperature=0.4),
    Style(nodes=12, temperature=0.4),
    Style(nodes=32, temperature=0.38),
    Style(nodes=80, temperature=0.35),
    Style(nodes=200, temperature=0.3),
]
# These go below the first rung, in variants where that is still too strong.
EXTRA_RUNGS = [Style(nodes=1, temperature=temperature) for temperature in (1.5, 2.2, 3.5)]
# Pairs of a caution and a temperature. At a given strength, a low temperature predicts people best. The weakest rungs
# need a higher one, or they would throw a piece away whenever a natural move can.
HUMAN_RUNGS = [
    *[(-6.0, 1.1), (-4.5, 0.7), (-3.0, 0.5), (-2.0, 0.3), (-1.0, 0.25), (0.0, 0.25), (1.2, 0.35)],
    *[(2.5, 0.45), (4.5, 0.5), (8.0, 0.5), (16.0, 0.5)],
]
ANCHOR_ELO = 1500
ANCHOR = PlayerSpec("uci:fairy-stockfish", 5000, options={"UCI_LimitStrength": "true", "UCI_Elo": str(ANCHOR_ELO)})
# Version 11.1 does not play these. Their middle rung is given the anchor's rating.
VARIANTS_WITHOUT_ANCHOR = ("atomic",)
# A game depends only on its opening, even with a temperature. Shorter openings are too few, so games would repeat.
OPENING_PLIES = 6
LOWEST_BEFORE_RESCALING = 250  # The human ladder narrows the scale, and the lowest level must still have a rung.
LEAST_STEP = 20  # The ratings must rise, even where a match was unlucky.


def most_even_rung(lead_of: Callable[[Style], float]) -> Style:
    """Bisect the ladder. Its own steps are no guide, since another engine may find them twice as wide."""
    leads: dict[Style, float] = {}
    rungs = RUNGS
    while rungs:
        middle = len(rungs) // 2
        lead = lead_of(rungs[middle])
        leads[rungs[middle]] = lead
        rungs = rungs[:middle] if lead > 0 else rungs[middle + 1 :]
    return min(leads, key=lambda style: abs(leads[style]))


@dataclass(frozen=True)
class Matches:
    variant: str
    games: int  # For each step of a ladder.
    workers: int | None

    def player(self, style: Style) -> PlayerSpec:
        name = f"{style.nodes} nodes at a temperature of {style.temperature:.2f}"
        if style.person:
            name += f" and a caution of {style.person.caution}"
        return PlayerSpec(name, style.nodes, style=style, loaded_network=open_bundled(self.variant))

    def lead(self, style: Style, rival: PlayerSpec, games: int) -> float:
        settings = MatchSettings(games=games, variant=self.variant, opening_plies=OPENING_PLIES, workers=self.workers)
        player = self.player(style)
        result = run_match(player, rival, settings)
        interval = f"{result['elo_low']:+.0f} to {result['elo_high']:+.0f}, {games} games"
        print(f"{self.variant}: {player.name} against {rival.name}: {result['elo']:+.0f} ({interval})", flush=True)
        if result["distinct_games"] < 0.9 * games:
            sys.exit(f"Only {result['distinct_games']} of the games differ, so the match measures too little.")
        return result["elo"] or 0.0

    def step(self, stronger: Style, weaker: Style) -> float:
        return max(self.lead(stronger, self.player(weaker), self.games), LEAST_STEP)


def ladder(matches: Matches, lowest: int) -> Rungs:
    """Return the plain ladder, with as many extra rungs as it takes to reach down to `lowest`."""
    variant = matches.variant
    ratings = {RUNGS[0]: 0.0}
    for weaker, stronger in itertools.pairwise(RUNGS):
        ratings[stronger] = ratings[weaker] + matches.step(stronger, weaker)

    if variant in VARIANTS_WITHOUT_ANCHOR:
        shift = ANCHOR_ELO - ratings[RUNGS[len(RUNGS) // 2]]
    else:
        # Short matches find the rung that is nearest to the anchor, since a lopsided one measures little.
        nearest = most_even_rung(lambda style: matches.lead(style, ANCHOR, matches.games // 10))
        shift = ANCHOR_ELO + matches.lead(nearest, ANCHOR, matches.games // 2) - ratings[nearest]

    weakest = RUNGS[0]
    for style in EXTRA_RUNGS:
        if ratings[weakest] + shift > lowest:
            ratings[style] = ratings[weakest] - matches.step(weakest, style)
            weakest = style
    # Where the anchor is hardly better than random moves, the scale starts at the weakest rung, so that levels differ.
    excess = max(ratings[weakest] + shift - LOWEST_LEVEL, 0)
    print(f"{variant}: the scale lies {excess:.0f} below the anchor's.", flush=True)
    shift -= excess
    return [
        {"elo": round(ratings[style] + shift), "nodes": style.nodes, "temperature": style.temperature}
        for style in sorted(ratings, key=ratings.__getitem__)
    ]


def both_ladders(matches: Matches, plain_rungs: Rungs) -> tuple[Rungs, Rungs]:
    """Return the plain and the human ladder on one scale, which keeps the anchor and has the human ladder's steps.

    Against plain levels the human rungs seem further apart than against each other, and people play the human ones.
    """
    networks = (open_bundled(HUMAN), open_bundled(matches.variant))
    styles = [Style(JUDGE_NODES, heat, person=Person(*networks, caution)) for caution, heat in HUMAN_RUNGS]
    steps = [0, *(matches.step(stronger, weaker) for weaker, stronger in itertools.pairwise(styles))]
    on_plain_scale = []
    rating = plain_rungs[0]["elo"]
    for style, step in zip(styles, steps, strict=True):
        level = max(rating + step, plain_rungs[0]["elo"])
        rating = level + matches.lead(style, matches.player(style_on_ladder(plain_rungs, level)), matches.games // 2)
        on_plain_scale.append(rating)

    heights = np.cumsum(steps)
    stretch, bottom = np.polyfit(heights, on_plain_scale, deg=1)

    def rescaled(elo: float) -> int:
        return round(float(ANCHOR_ELO + (elo - ANCHOR_ELO) / stretch))

    human_rungs = [
        {"elo": rescaled(bottom + stretch * height), "caution": caution, "temperature": temperature}
        for height, (caution, temperature) in zip(heights, HUMAN_RUNGS, strict=True)
    ]
    return [{**rung, "elo": rescaled(rung["elo"])} for rung in plain_rungs], human_rungs


def digest(network: str) -> str:
    return hashlib.sha256(bundled_network(network).read_bytes()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("variants", nargs="*", default=VARIANT_NAMES)
    parser.add_argument("--games", type=int, default=160, help="for each step of the ladder")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=LEVELS_FILE)
    args = parser.parse_args()
    for variant in args.variants:
        matches = Matches(variant, args.games, args.workers)
        if variant == open_bundled(HUMAN).layout.variant:
            rungs, human_rungs = both_ladders(matches, ladder(matches, LOWEST_BEFORE_RESCALING))
            human = {HUMAN: {"network": digest(HUMAN), "rungs": human_rungs}}
        else:
            rungs = ladder(matches, LOWEST_LEVEL)
            human = {}
        levels = json.loads(args.output.read_bytes()) if args.output.exists() else {}
        levels[variant] = {"network": digest(variant), "rungs": rungs, **human}
        args.output.write_text(json.dumps(levels, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
