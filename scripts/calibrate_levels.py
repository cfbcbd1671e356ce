"""Measures what UCI_Elo means for the bundled networks: python scripts/calibrate_levels.py [VARIANT...]

Each rung of a ladder of ever stronger styles plays the next. One rung then plays Fairy-Stockfish at a UCI_Elo of its
own, which fixes the scale. The result goes into the package, and must be made anew whenever a bundled network changes.
"""

import argparse
import hashlib
import itertools
import json
import sys
from collections.abc import Callable
from pathlib import Path

from crazyengine.model_paths import BUNDLED_PREFIX, VARIANT_NAMES, bundled_network
from crazyengine.player.options import LOWEST_LEVEL
from crazyengine.player.styles import LEVELS_FILE, Style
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
ANCHOR_ELO = 1500
ANCHOR = PlayerSpec("uci:fairy-stockfish", 5000, options={"UCI_LimitStrength": "true", "UCI_Elo": str(ANCHOR_ELO)})
# Version 11.1 does not play these. Their middle rung is given the anchor's rating.
VARIANTS_WITHOUT_ANCHOR = ("atomic",)
# A game depends only on its opening, even with a temperature. Shorter openings are too few, so games would repeat.
OPENING_PLIES = 6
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


def ladder(variant: str, games: int, workers: int | None) -> list[dict[str, float]]:
    def player(style: Style) -> PlayerSpec:
        return PlayerSpec(BUNDLED_PREFIX + variant, style.nodes, style=style)

    def lead(style: Style, rival: PlayerSpec, games: int) -> float:
        settings = MatchSettings(games=games, variant=variant, opening_plies=OPENING_PLIES, workers=workers)
        result = run_match(player(style), rival, settings)
        interval = f"{result['elo_low']:+.0f} to {result['elo_high']:+.0f}, {games} games"
        print(f"{variant}: {style} against {rival.style or rival.name}: {result['elo']:+.0f} ({interval})", flush=True)
        if result["distinct_games"] < 0.9 * games:
            sys.exit(f"Only {result['distinct_games']} of the games differ, so the match measures too little.")
        return result["elo"] or 0.0

    def step(stronger: Style, weaker: Style) -> float:
        return max(lead(stronger, player(weaker), games), LEAST_STEP)

    ratings = {RUNGS[0]: 0.0}
    for weaker, stronger in itertools.pairwise(RUNGS):
        ratings[stronger] = ratings[weaker] + step(stronger, weaker)

    if variant in VARIANTS_WITHOUT_ANCHOR:
        shift = ANCHOR_ELO - ratings[RUNGS[len(RUNGS) // 2]]
    else:
        # Short matches find the rung that is nearest to the anchor, since a lopsided one measures little.
        nearest = most_even_rung(lambda style: lead(style, ANCHOR, games // 10))
        shift = ANCHOR_ELO + lead(nearest, ANCHOR, games // 2) - ratings[nearest]

    weakest = RUNGS[0]
    for style in EXTRA_RUNGS:
        if ratings[weakest] + shift > LOWEST_LEVEL:
            ratings[style] = ratings[weakest] - step(weakest, style)
            weakest = style
    # Where the anchor is hardly better than random moves, the scale starts at the weakest rung, so that levels differ.
    excess = max(ratings[weakest] + shift - LOWEST_LEVEL, 0)
    print(f"{variant}: the scale lies {excess:.0f} below the anchor's.", flush=True)
    shift -= excess
    return [
        {"elo": round(ratings[style] + shift), "nodes": style.nodes, "temperature": style.temperature}
        for style in sorted(ratings, key=ratings.__getitem__)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("variants", nargs="*", default=VARIANT_NAMES)
    parser.add_argument("--games", type=int, default=160, help="for each step of the ladder")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=LEVELS_FILE)
    args = parser.parse_args()
    for variant in args.variants:
        network = hashlib.sha256(bundled_network(variant).read_bytes()).hexdigest()[:16]
        measured = {"network": network, "rungs": ladder(variant, args.games, args.workers)}
        levels = json.loads(args.output.read_bytes()) if args.output.exists() else {}
        levels[variant] = measured
        args.output.write_text(json.dumps(levels, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
