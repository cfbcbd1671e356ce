"""The record of a self-play game, from its first move to the arrays that a dataset stores."""

import collections
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np

from crazyengine.encoding.value import centipawns
from crazyengine.jit import Array
from crazyengine.rules.position import WHITE
from DeepCrazyhouse.data.games import NO_EVAL, Games, Setup, UnpackedGame, tag_section
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.game_store import GameStore

# These are the values of a game's Termination tag.
ENDED_BY_RULES = "normal"
ENDED_BY_RESIGNATION = "resignation"
ENDED_BY_LENGTH = "length limit"

# A game that was played on past the threshold says in this tag whether resigning would have been "right" or "false".
_RESIGNATION_CHECK = "ResignationCheck"


class PolicyTarget(NamedTuple):
    """The distribution over moves that the network is to learn for one position."""

    moves: Array
    weights: Array


_NO_TARGET = PolicyTarget(moves=np.zeros(0, np.int16), weights=np.zeros(0, np.float32))


@dataclass
class PlayedGame:
    """One game, while it is played and after its end. A side is 0 for White and 1 for Black."""

    setup: Setup  # the starting position
    opening_plies: int  # This many first moves are drawn from the policy, without a search.
    resign_at: float | None  # the threshold of resigning when the game began
    plays_out: bool  # whether the game goes on when a player reaches that threshold
    moves: list[int] = field(default_factory=list)
    values: list[float | None] = field(default_factory=list)  # the search's value before each move, for its player
    targets: list[PolicyTarget] = field(default_factory=list)  # one for each move
    would_resign: int | None = None  # the first side that reached the threshold
    result: int = 0  # 1, 0 or -1, for White
    termination: str = ""  # empty until the game ends

    @property
    def side_to_move(self) -> int:
        return self.side_at(len(self.moves))

    @property
    def is_in_opening(self) -> bool:
        return len(self.moves) < self.opening_plies

    @property
    def has_targets(self) -> bool:
        return any(len(target.moves) for target in self.targets)

    def side_at(self, ply: int) -> int:
        """The side that makes the move of this ply, counted from 0."""
        first_side = int(self.setup.position["side"][0])
        return (first_side + ply) % 2

    def add(self, move: int, value: float | None, target: PolicyTarget | None) -> None:
        """Record a move. A move that was not searched has no `value`, and one that is not learnt has no `target`."""
        is_hopeless = value is not None and self.resign_at is not None and value <= self.resign_at
        if is_hopeless and self.would_resign is None:
            self.would_resign = self.side_to_move
        self.moves.append(move)
        self.values.append(value)
        self.targets.append(target or _NO_TARGET)

    def end(self, side: int, result: int, termination: str) -> None:
        """End the game. The `result` is seen from `side`."""
        self.result = int(result if side == WHITE else -result)
        self.termination = termination

    def has_lost(self, side: int) -> bool:
        return self.result == (-1 if side == WHITE else 1)

    def lowest_value(self, side: int) -> float:
        """The worst value that a side's searches found, or 1 if it made none."""
        first_ply = 0 if self.side_at(0) == side else 1
        return min((value for value in self.values[first_ply::2] if value is not None), default=1.0)

    def tags(self, player: str) -> bytes:
        """The game's PGN tags."""
        tags = {"Event": "Self-play", "White": player, "Black": player, "Termination": self.termination}
        if self.plays_out and self.would_resign is not None:
            tags[_RESIGNATION_CHECK] = "right" if self.has_lost(self.would_resign) else "false"
        return tag_section(tags)

    def evals(self) -> list[int]:
        """The value before each move, in centipawns for White."""
        evals = []
        for ply, value in enumerate(self.values):
            if value is None:
                evals.append(NO_EVAL)
            else:
                value_for_white = value if self.side_at(ply) == WHITE else -value
                evals.append(centipawns(value_for_white))
        return evals


def pack_games(played: Sequence[PlayedGame], player: str) -> Games:
    """Turn finished games into a dataset's arrays. Moves without a policy target are masked."""
    evals = [score for game in played for score in game.evals()]
    targets = [target for game in played for target in game.targets]
    unpacked = [
        UnpackedGame(setup=game.setup, moves=game.moves, result=game.result, tags=game.tags(player)) for game in played
    ]
    games = Games.of(unpacked).labelled(evals, targets)
    return dataclasses.replace(games, masked=games.policy_lengths == 0)


def count_endings(games: Games) -> collections.Counter[str]:
    """Count games by their Termination tag.

    Games that were played on past the threshold also count as a "right moment to resign" or a "false moment to resign".
    """
    counts: collections.Counter[str] = collections.Counter()
    for section in games.tag_sections():
        tags = parse_tags(section)
        counts[tags.get("Termination", ENDED_BY_RULES)] += 1
        if _RESIGNATION_CHECK in tags:
            counts[f"{tags[_RESIGNATION_CHECK]} moment to resign"] += 1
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
