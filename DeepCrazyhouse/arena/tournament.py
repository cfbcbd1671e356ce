"""What `arena` does: set up the players and openings, play every match, and sum up."""

import collections
import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import chess

from crazyengine.errors import InputError
from crazyengine.rules.variants import ALL_VARIANTS, covers, playable_variants, variant_name
from DeepCrazyhouse.arena.elo import Elo, Sprt, estimate_elo, rate_players
from DeepCrazyhouse.arena.match import Pair, play_match
from DeepCrazyhouse.arena.openings import BOOK_PLIES, SAMPLED_PLIES, book_openings, sampled_openings
from DeepCrazyhouse.arena.pgn_file import PgnFile
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.time_control import TimeControl
from DeepCrazyhouse.progress import log, progress_bar


class ArenaInterrupt(KeyboardInterrupt):
    """Ctrl-C, with the result so far. A caller that does not ask for it is interrupted as by any other."""

    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__()
        self.result = result


@dataclass(frozen=True)
class MatchSettings:
    games: int = 100  # of each match
    control: TimeControl | None = None
    variant: str | None = None
    chess960: bool = False
    book: Path | None = None
    opening_plies: int | None = None
    sprt: Sprt | None = None
    pgn: Path | None = None
    seed: int = 0
    workers: int | None = None


@dataclass
class MatchScore:
    """A match so far, for its first player."""

    names: tuple[str, str]
    pentanomial: list[int] = field(default_factory=lambda: [0] * 5)
    scores: collections.Counter[float] = field(default_factory=collections.Counter)
    distinct: set[int] = field(default_factory=set)
    forfeits: list[dict[str, Any]] = field(default_factory=list)

    def add(self, pair: Pair, record: PgnFile | None = None) -> None:
        if record:
            first, second = self.names
            played = self.scores.total()
            record.append([pair[0].pgn(first, second, played + 1), pair[1].pgn(second, first, played + 2)])
        self.pentanomial[round(2 * (pair[0].score(chess.WHITE) + pair[1].score(chess.BLACK)))] += 1
        for game, color in zip(pair, (chess.WHITE, chess.BLACK), strict=True):
            self.scores[game.score(color)] += 1
            self.distinct.add(hash((game.start.tobytes(), *game.moves)))
            number = self.scores.total()
            if game.forfeited_by is not None:
                loser = self.names[game.forfeited_by != color]
                self.forfeits.append({"game": number, "player": loser, "cause": game.ending})
                log.warning("%s forfeits game %d: %s.", loser, number, game.ending)

    def summary(self, sprt: Sprt | None) -> dict[str, Any]:
        elo = estimate_elo(self.pentanomial)._asdict() if any(self.pentanomial) else dict.fromkeys(Elo._fields)
        result = {
            "players": list(self.names),
            "games": self.scores.total(),
            **{name: self.scores[score] for name, score in (("wins", 1), ("draws", 0.5), ("losses", 0))},
            **elo,
            "pairs": self.pentanomial,
            "distinct_games": len(self.distinct),
            "forfeits": self.forfeits,
        }
        if sprt:
            result["sprt"] = {"llr": sprt.likelihood_ratio(self.pentanomial), "verdict": sprt.verdict(self.pentanomial)}
        return result


def _variant(entrants: Sequence[PlayerSpec], wanted: str | None) -> str:
    """By default the one that the models share, which may be all."""
    plays = {entrant.name: entrant.network.layout.variant for entrant in entrants if not entrant.is_engine}
    variant = variant_name(wanted or min(plays.values(), key=lambda own: own == ALL_VARIANTS, default="chess"))
    for name, own in plays.items():
        if playable_variants(own) and not covers(own, variant):
            raise InputError(f"{name} plays {own}, but the games are {variant}.")
    return variant


def _openings(entrants: Sequence[PlayerSpec], variant: str, c: MatchSettings) -> list[chess.Board]:
    models = [entrant for entrant in entrants if not entrant.is_engine]
    count = -(-c.games // 2)
    plies = (BOOK_PLIES if c.book else SAMPLED_PLIES) if c.opening_plies is None else c.opening_plies
    if c.book:
        return book_openings(count, variant, c.book, plies, c.seed, c.chess960)
    return sampled_openings(count, variant, models[0].network if models else None, plies, c.seed, c.chess960)


def _match(
    a: PlayerSpec,
    b: PlayerSpec,
    openings: list[chess.Board],
    c: MatchSettings,
    tally: MatchScore,
    record: PgnFile | None,
) -> None:
    with (
        progress_bar("playing", total=2 * len(openings), unit="game", leave=False) as bar,
        contextlib.closing(play_match(a, b, openings, c.control, c.workers)) as pairs,
    ):
        for pair in pairs:
            tally.add(pair, record)
            bar.set_postfix_str(f"+{tally.scores[1]} ={tally.scores[0.5]} -{tally.scores[0]}", False)
            bar.update(2)
            if c.sprt and c.sprt.verdict(tally.pentanomial):
                break


def _ratings(entrants: Sequence[PlayerSpec], tallies: Mapping[tuple[int, int], MatchScore]) -> list[dict[str, Any]]:
    """Best first. There are none until everyone has played."""
    begun = {players: tally for players, tally in tallies.items() if any(tally.pentanomial)}
    games: collections.Counter[int] = collections.Counter()
    for players, tally in begun.items():
        games.update(dict.fromkeys(players, tally.scores.total()))
    if len(games) < len(entrants):
        return []
    ratings = rate_players(len(entrants), {players: tally.pentanomial for players, tally in begun.items()})
    rows = [{"player": entrants[i].name, "games": games[i], **rating._asdict()} for i, rating in enumerate(ratings)]
    return [rows[i] for i in sorted(range(len(rows)), key=lambda i: -ratings[i].elo)]


def run_arena(entrants: Sequence[PlayerSpec], conditions: MatchSettings) -> dict[str, Any]:
    """The result of a match for its first player, or with more than two a round robin's matches and ratings.

    Ctrl-C raises ArenaInterrupt, so a part of a match is never returned.
    """
    c = conditions
    if len(entrants) < 2 or (c.sprt and len(entrants) > 2):
        raise InputError("An arena needs at least two players, and an SPRT exactly two.")
    variant = _variant(entrants, c.variant)
    pairings = itertools.combinations(range(len(entrants)), 2)
    tallies = {(i, j): MatchScore((entrants[i].name, entrants[j].name)) for i, j in pairings}

    def result() -> dict[str, Any]:
        if len(entrants) == 2:
            return {"variant": variant, **tallies[0, 1].summary(c.sprt)}
        matches = [tally.summary(None) for tally in tallies.values()]
        return {"variant": variant, "ratings": _ratings(entrants, tallies), "matches": matches}

    try:
        openings = _openings(entrants, variant, c)
        chess960 = any(board.chess960 for board in openings)
        for entrant in entrants[2:]:  # a player that cannot start must not show only hours later
            entrant.create_player(None, variant, chess960).close()
        with contextlib.closing(PgnFile(c.pgn)) if c.pgn else contextlib.nullcontext() as record:
            for (i, j), tally in tallies.items():
                _match(entrants[i], entrants[j], openings, c, tally, record)
    except KeyboardInterrupt:
        raise ArenaInterrupt({**result(), "interrupted": True}) from None
    return result()
