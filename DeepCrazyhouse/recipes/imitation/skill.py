"""Giving a model its player's strength, and saying which level that is.

A skill is a place on the human network's ladder of levels. Another network is stronger or weaker there, and matches
against the levels tell by how much.
"""

import statistics
from typing import NamedTuple

import numpy as np

from crazyengine.player.levels import highest_measured_level, human_rungs, style_of_skill
from crazyengine.player.options import LOWEST_LEVEL
from crazyengine.player.persons import Person
from crazyengine.player.styles import Style
from DeepCrazyhouse.arena.elo import PAIR_OUTCOMES, estimate_elo
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.strength import play_level, rounded_level
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.recipes.imitation.own_moves import choices_in, named_turn, turns_of
from DeepCrazyhouse.text import fold

_RATINGS_COUNTED = 50
_GAMES_JUDGED = 60
_ROUNDS = 5
_MIN_ROUND_GAMES = 4
_MAX_ROUND_GAMES = 30


class MeasuredStyle(NamedTuple):
    style: Style
    level: int
    margin: int  # The 95% interval reaches so far to each side.
    games: int


def rating_of(games: Games, player: str) -> int | None:
    """Return the median of the player's newest ratings, or None if the games state none. The oldest comes first."""
    stated = [
        tags.get(f"{side}Elo", "").rstrip("?")  # Lichess marks a provisional rating so.
        for tags in map(parse_tags, games.tag_sections())
        for side in ("White", "Black")
        if fold(tags.get(side, "")) == fold(player.strip())
    ]
    ratings = [int(text) for text in stated if text.isdecimal() and len(text) <= 4 and int(text)]
    return round(statistics.median(ratings[-_RATINGS_COUNTED:])) if ratings else None


def skill_shown(games: Games, person: Person) -> float:
    """Return the skill at which the person's moves lose as much as the player's did in the newest games."""
    games = games.select(np.arange(len(games))[-_GAMES_JUDGED:])
    # As openings, the player's moves are judged even where they would not come to the person's mind.
    played: dict[str, dict[str, float]] = {}
    for row in range(len(games)):
        for game, move in turns_of(games, row):
            epd, uci = named_turn(game.board, move)
            played.setdefault(epd, {})[uci] = 1

    rungs = human_rungs()[::-1]
    players_loss = 0.0
    rungs_losses = np.zeros(len(rungs))
    for judged, move in choices_in(games, style_of_skill(person._replace(openings=played), 0)):
        choice = judged._replace(habits=np.zeros(len(judged.lines)))
        values = np.array([line.value for line in choice.lines])
        losses = np.maximum(values[0] - values, 0)
        players_loss += losses[[line.moves[0] for line in choice.lines].index(move)]
        rungs_losses += [losses @ choice.chances(rung["caution"], rung["temperature"]) for rung in rungs]
    return float(np.interp(players_loss, np.maximum.accumulate(rungs_losses), [rung["elo"] for rung in rungs]))


def style_for_player(games: Games, person: Person, rating: int | None) -> MeasuredStyle:
    """Return the person's style at the level of the rating, or without one at the skill that the games show.

    Each round of a match corrects the guess. Few games say little of a player, so they get short rounds.
    """
    variant = person.judge.layout.variant
    top_level = highest_measured_level(variant)
    skills = [rung["elo"] for rung in human_rungs()]
    round_games = min(max(len(games) // _ROUNDS, _MIN_ROUND_GAMES), _MAX_ROUND_GAMES)

    def playable(level: float) -> int:
        return round(min(max(level, LOWEST_LEVEL), top_level))

    skill = playable(rating) if rating else skill_shown(games, person)
    level: float = skill
    leads_over_skill = []
    pentanomial = np.zeros(PAIR_OUTCOMES, int)
    for seed in range(_ROUNDS):
        style = style_of_skill(person, skill)
        bot = PlayerSpec("the model", style.nodes, style=style, loaded_network=person.proposer)
        pairs = play_level(bot, variant, playable(level), round_games, seed)
        pentanomial += pairs
        leads_over_skill.append(playable(level) + estimate_elo(pairs).elo - skill)
        lead = statistics.fmean(leads_over_skill)
        if rating:
            skill = min(max(playable(rating) - lead, skills[0]), skills[-1])
        level = skill + lead

    match = estimate_elo(pentanomial.tolist())
    margin = round(match.elo_high - match.elo)
    return MeasuredStyle(style_of_skill(person, skill), rounded_level(level), margin, games=2 * int(pentanomial.sum()))
