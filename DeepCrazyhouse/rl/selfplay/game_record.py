"""The record of a self-play game, and the arrays that a dataset stores of it."""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.position import WHITE
from DeepCrazyhouse.data.games import Games, Setup, UnpackedGame, evals_of_values, tag_section
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.rl.selfplay.score_sheets import ScoreSheet

# These are the values of a game's Termination tag.
ENDED_BY_RULES = "normal"
ENDED_BY_RESIGNATION = "resignation"
ENDED_BY_LENGTH = "length limit"

# A game that was played on past the threshold says in this tag whether resigning would have been "right" or "false".
_RESIGNATION_CHECK = "ResignationCheck"


@dataclass(frozen=True, kw_only=True)
class PlayedGame:
    """A game that has ended. A side is 0 for White and 1 for Black."""

    setup: Setup  # the starting position
    sheet: ScoreSheet
    result: int  # 1, 0 or -1, for White
    termination: str
    checked_threshold: float | None = None  # the threshold of resigning, if the game was to be played on past it

    def side_at(self, ply: int) -> int:
        """The side that makes the move of this ply, counted from 0."""
        return (first_side(self.setup) + ply) % 2

    def has_lost(self, side: int) -> bool:
        return self.result == (-1 if side == WHITE else 1)

    def lowest_value(self, side: int) -> float:
        """The worst value that a side's searches found, or 1 if it made none."""
        first_ply = 0 if self.side_at(0) == side else 1
        return float(np.fmin.reduce(self.sheet.values[first_ply::2], initial=1.0))

    def tags(self, player: str) -> bytes:
        """The game's PGN tags."""
        verdict = None
        if self.checked_threshold is not None:
            hopeless_plies = np.flatnonzero(self.sheet.values <= self.checked_threshold)
            if len(hopeless_plies):
                verdict = "right" if self.has_lost(self.side_at(hopeless_plies[0])) else "false"
        return _tag_section(player, self.termination, verdict)

    def values_for_white(self) -> Array:
        values = self.sheet.values.copy()
        first_black_ply = 1 if self.side_at(0) == WHITE else 0
        values[first_black_ply::2] *= -1
        return values


def first_side(setup: Setup) -> int:
    return int(setup.position["side"][0])


@functools.lru_cache(maxsize=16)
def _tag_section(player: str, termination: str, resignation_check: str | None) -> bytes:
    tags = {"Event": "Self-play", "White": player, "Black": player, "Termination": termination}
    if resignation_check:
        tags[_RESIGNATION_CHECK] = resignation_check
    return tag_section(tags)


def pack_games(played: Sequence[PlayedGame], player: str) -> Games:
    """Turn finished games into a dataset's arrays. Moves without a policy target are masked."""
    unpacked = [
        UnpackedGame(setup=game.setup, moves=game.sheet.moves.tolist(), result=game.result, tags=game.tags(player))
        for game in played
    ]
    values = np.concatenate([game.values_for_white() for game in played])
    policy_lengths = np.concatenate([game.sheet.target_lengths for game in played])
    return dataclasses.replace(
        Games.of(unpacked).with_evals(evals_of_values(values)),
        policy_lengths=policy_lengths,
        policy_moves=np.concatenate([game.sheet.target_moves for game in played]),
        policy_weights=np.concatenate([game.sheet.target_weights for game in played]).astype(np.float16),
        masked=policy_lengths == 0,
    )


def count_endings(games: Games) -> collections.Counter[str]:
    """Count games by their Termination tag.

    Games that were played on past the threshold also count as a "right moment to resign" or a "false moment to resign".
    """
    counts: collections.Counter[str] = collections.Counter()
    for section, count in collections.Counter(games.tag_sections()).items():
        tags = parse_tags(section)
        counts[tags.get("Termination", ENDED_BY_RULES)] += count
        if _RESIGNATION_CHECK in tags:
            counts[f"{tags[_RESIGNATION_CHECK]} moment to resign"] += count
    return counts


class SelfPlaySummary(TypedDict):
    games: int
    positions: int
    draws: int
    capped: int  # games that reached max_plies
    resigned: int
    resignations_checked: int  # games that were played on past the threshold
    false_resignations: int  # checked games that the player who would have resigned did not lose


def summarize(store: GameStore, source_name: str) -> SelfPlaySummary:
    """Count the games that a dataset holds under one source's name."""
    source = store.source(source_name)
    endings: collections.Counter[str] = collections.Counter()
    for part in source.parts:
        endings += count_endings(store.read(part))
    return SelfPlaySummary(
        games=source.games,
        positions=sum(part.positions for part in source.parts),
        draws=sum(part.results["1/2-1/2"] for part in source.parts),
        capped=endings[ENDED_BY_LENGTH],
        resigned=endings[ENDED_BY_RESIGNATION],
        resignations_checked=endings["right moment to resign"] + endings["false moment to resign"],
        false_resignations=endings["false moment to resign"],
    )
