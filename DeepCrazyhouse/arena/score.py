"""Keeping the score of a match. A game pair that repeats an earlier one is no new evidence, and is not counted."""

from dataclasses import dataclass, field

import chess

from DeepCrazyhouse.arena.elo import PAIR_OUTCOMES, Sprt, estimate_elo
from DeepCrazyhouse.arena.game import Game
from DeepCrazyhouse.arena.match import GamePair
from DeepCrazyhouse.arena.results import Forfeit, MatchSummary, SprtResult
from DeepCrazyhouse.progress import log

_MIN_REPEATS_IN_A_ROW = 8  # Players that vary only a little may repeat a few pairs by chance.


def _hashes_of(pair: GamePair) -> tuple[int, ...]:
    """Return a number for each game, which it shares with any game of the same start and moves."""
    return tuple(hash((game.start.tobytes(), *game.moves)) for game in pair)


@dataclass
class MatchScore:
    """The running score of a match, from the point of view of its first player."""

    names: tuple[str, str]
    pentanomial: list[int] = field(default_factory=lambda: [0] * PAIR_OUTCOMES)
    wins: int = 0
    draws: int = 0
    losses: int = 0
    forfeits: list[Forfeit] = field(default_factory=list)
    pair_hashes: set[tuple[int, ...]] = field(default_factory=set)
    repeats_in_a_row: int = 0

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def only_repeats(self) -> bool:
        """Whether the match has gone through all its openings once more, without a new pair."""
        return self.repeats_in_a_row >= max(len(self.pair_hashes), _MIN_REPEATS_IN_A_ROW)

    def is_repeat(self, pair: GamePair) -> bool:
        return _hashes_of(pair) in self.pair_hashes

    def add(self, pair: GamePair) -> None:
        """Count a pair, unless it repeats an earlier one."""
        if self.is_repeat(pair):
            self.repeats_in_a_row += 1
            return
        self.repeats_in_a_row = 0
        self.pair_hashes.add(_hashes_of(pair))
        points = pair.as_white.score(chess.WHITE) + pair.as_black.score(chess.BLACK)
        self.pentanomial[round(2 * points)] += 1
        self._add_game(pair.as_white, chess.WHITE)
        self._add_game(pair.as_black, chess.BLACK)

    def _add_game(self, game: Game, first_players_color: chess.Color) -> None:
        score = game.score(first_players_color)
        if score == 1:
            self.wins += 1
        elif score == 0:
            self.losses += 1
        else:
            self.draws += 1
        if game.forfeited_by is not None:
            first_name, second_name = self.names
            loser = first_name if game.forfeited_by == first_players_color else second_name
            self.forfeits.append(Forfeit(game=self.games, player=loser, cause=game.termination))
            log.warning("%s forfeits game %d: %s.", loser, self.games, game.termination)

    def summary(self, sprt: Sprt | None = None) -> MatchSummary:
        estimate = estimate_elo(self.pentanomial) if any(self.pentanomial) else None
        summary = MatchSummary(
            players=list(self.names),
            games=self.games,
            wins=self.wins,
            draws=self.draws,
            losses=self.losses,
            elo=estimate.elo if estimate else None,
            elo_low=estimate.elo_low if estimate else None,
            elo_high=estimate.elo_high if estimate else None,
            pairs=self.pentanomial,
            distinct_games=len(set().union(*self.pair_hashes)),
            forfeits=self.forfeits,
        )
        if sprt:
            summary["sprt"] = SprtResult(llr=sprt.llr(self.pentanomial), verdict=sprt.verdict(self.pentanomial))
        return summary
