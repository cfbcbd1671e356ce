"""Running a match or a round robin: choose the variant and the openings, play, and keep the score."""

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import chess

from crazyengine.errors import InputError
from crazyengine.rules.lookup import playable_variants, variant_name
from crazyengine.rules.variants import ALL_VARIANTS, covers
from DeepCrazyhouse.arena.elo import Sprt, rate_players
from DeepCrazyhouse.arena.match import play_match
from DeepCrazyhouse.arena.openings import BOOK_PLIES, SAMPLED_PLIES, book_openings, sampled_openings, without_repeats
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.results import MatchResult, PlayerRating, RoundRobinResult
from DeepCrazyhouse.arena.score import MatchScore
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.data.pgn.appending import PgnFile
from DeepCrazyhouse.progress import log, progress_bar


@dataclass(frozen=True)
class MatchSettings:
    """The settings that all matches of an arena share."""

    games: int = 100  # The length of each match, which is rounded up to whole game pairs.
    time_control: TimeControl | None = None
    variant: str | None = None  # By default the models decide.
    chess960: bool = False
    book: Path | None = None  # Without a book, the openings are sampled from the first model's policy.
    opening_plies: int | None = None
    sprt: Sprt | None = None  # The match ends as soon as this test has a verdict.
    pgn: Path | None = None  # The games are appended to this file.
    seed: int = 0
    workers: int | None = None


class ArenaInterrupt(KeyboardInterrupt):
    """Ctrl-C during an arena, with the result so far. A caller that does not catch it sees an ordinary Ctrl-C."""

    def __init__(self, result: MatchResult | RoundRobinResult) -> None:
        super().__init__()
        self.result = result
        self.result["interrupted"] = True


# The score of each match, keyed by the indices of its first and its second player.
_Scores = Mapping[tuple[int, int], MatchScore]


def run_arena(players: Sequence[PlayerSpec], settings: MatchSettings) -> MatchResult | RoundRobinResult:
    """Play a match between two players, or a round robin among more.

    Ctrl-C raises ArenaInterrupt, so a result that is returned is always complete.
    """
    if len(players) < 2 or (settings.sprt and len(players) > 2):
        raise InputError("An arena needs at least two players, and an SPRT exactly two.")
    variant = choose_variant(players, settings.variant)
    pairings = itertools.combinations(range(len(players)), 2)
    scores = {(i, j): MatchScore(names=(players[i].name, players[j].name)) for i, j in pairings}

    def result() -> MatchResult | RoundRobinResult:
        matches = [score.summary(settings.sprt) for score in scores.values()]
        if len(players) == 2:
            return cast(MatchResult, {"variant": variant, **matches[0]})
        return RoundRobinResult(variant=variant, ratings=_ratings(players, scores), matches=matches)

    try:
        _play_all_matches(players, scores, variant, settings)
    except KeyboardInterrupt:
        raise ArenaInterrupt(result()) from None
    return result()


def run_match(first: PlayerSpec, second: PlayerSpec, settings: MatchSettings) -> MatchResult:
    """Play a match, and return its result for the first player. Ctrl-C raises ArenaInterrupt."""
    return cast(MatchResult, run_arena([first, second], settings))


def choose_variant(players: Sequence[PlayerSpec], requested: str | None) -> str:
    """The requested variant, or else the one that the models share. Raises InputError if a model cannot play it."""
    model_variants = {player.name: player.network.layout.variant for player in players if not player.is_engine}
    single_variants = [variant for variant in model_variants.values() if variant != ALL_VARIANTS]
    if requested:
        variant = variant_name(requested)
    elif single_variants:
        variant = variant_name(single_variants[0])
    elif model_variants:
        variant = ALL_VARIANTS
    else:
        variant = "chess"
    for name, model_variant in model_variants.items():
        playable_variants(model_variant)  # This refuses a xiangqi model.
        if not covers(model_variant, variant):
            raise InputError(f"{name} plays {model_variant}, but the games are {variant}.")
    return variant


def choose_openings(players: Sequence[PlayerSpec], variant: str, settings: MatchSettings) -> list[chess.Board]:
    """One opening for each game pair. All matches of a round robin use the same openings."""
    count = math.ceil(settings.games / 2)
    plies = settings.opening_plies
    if plies is None:
        plies = BOOK_PLIES if settings.book else SAMPLED_PLIES
    if settings.book:
        return book_openings(count, variant, settings.book, plies=plies, seed=settings.seed, chess960=settings.chess960)
    first_network = next((player.network for player in players if not player.is_engine), None)
    return sampled_openings(count, variant, first_network, plies=plies, seed=settings.seed, chess960=settings.chess960)


def _play_all_matches(players: Sequence[PlayerSpec], scores: _Scores, variant: str, settings: MatchSettings) -> None:
    """Play a match for each entry of `scores`. The entries are updated in place, so Ctrl-C loses no finished pair."""
    openings = choose_openings(players, variant, settings)
    chess960 = any(board.chess960 for board in openings)
    # The first match starts only two players. If another cannot start, the user should not learn that hours later.
    for player in players[2:]:
        player.create_player(None, variant, chess960=chess960).close()
    with contextlib.closing(PgnFile(settings.pgn)) if settings.pgn else contextlib.nullcontext() as pgn_file:
        for (i, j), score in scores.items():
            _play_and_score(players[i], players[j], openings, settings, score, pgn_file)


def _play_and_score(
    first: PlayerSpec,
    second: PlayerSpec,
    openings: list[chess.Board],
    settings: MatchSettings,
    score: MatchScore,
    pgn_file: PgnFile | None,
) -> None:
    games_wanted = 2 * len(openings)
    if first.repeats_itself and second.repeats_itself:
        openings = without_repeats(openings)
    with (
        progress_bar("playing", total=2 * len(openings), unit="game", leave=False) as bar,
        contextlib.closing(play_match(first, second, openings, settings.time_control, settings.workers)) as pairs,
    ):
        for pair in pairs:
            if pgn_file and not score.is_repeat(pair):
                as_white = pair.as_white.pgn(white=first.name, black=second.name, round_number=score.games + 1)
                as_black = pair.as_black.pgn(white=second.name, black=first.name, round_number=score.games + 2)
                pgn_file.append([as_white, as_black])
            score.add(pair)
            bar.set_postfix_str(f"+{score.wins} ={score.draws} -{score.losses}", refresh=False)
            bar.update(2)
            if settings.sprt and settings.sprt.verdict(score.pentanomial):
                return
            if score.only_repeats:
                break
    if score.games < games_wanted:
        log.warning(
            "The match has %d of %d games, since the others repeat them. It needs more openings.",
            score.games,
            games_wanted,
        )


def _ratings(players: Sequence[PlayerSpec], scores: _Scores) -> list[PlayerRating]:
    """The ratings of all players, best first. There are none until every player has finished a game pair."""
    started = {pairing: score.pentanomial for pairing, score in scores.items() if any(score.pentanomial)}
    if len(set().union(*started)) < len(players):
        return []
    estimates = rate_players(len(players), started)
    ratings: list[PlayerRating] = [{"player": players[i].name, **rating} for i, rating in enumerate(estimates)]
    return sorted(ratings, key=lambda rating: rating["elo"], reverse=True)
