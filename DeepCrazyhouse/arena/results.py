"""The results of matches and round robins. They are plain dicts, which `arena --json` prints as they are."""

from typing import NotRequired, TypedDict

from DeepCrazyhouse.arena.elo import Rating, SprtVerdict


class Forfeit(TypedDict):
    """A game that a player lost by a crash, an illegal move or the clock."""

    game: int  # Games are counted from 1.
    player: str
    cause: str


class SprtResult(TypedDict):
    llr: float  # The log-likelihood ratio.
    verdict: SprtVerdict | None


class MatchSummary(TypedDict):
    """A match, from the point of view of its first player. The Elo is None until a game pair has finished."""

    players: list[str]
    games: int
    wins: int
    draws: int
    losses: int
    elo: float | None
    elo_low: float | None
    elo_high: float | None
    pairs: list[int]  # The pentanomial.
    distinct_games: int
    forfeits: list[Forfeit]
    sprt: NotRequired[SprtResult]


class MatchResult(MatchSummary):
    """The result of an arena with two players."""

    variant: str
    interrupted: NotRequired[bool]


class PlayerRating(Rating):
    player: str


class RoundRobinResult(TypedDict):
    """The result of an arena with more than two players."""

    variant: str
    ratings: list[PlayerRating]  # The best player comes first. The list is empty until everyone has played.
    matches: list[MatchSummary]
    interrupted: NotRequired[bool]
