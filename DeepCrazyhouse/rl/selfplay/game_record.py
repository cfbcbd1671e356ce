"""A self-play game, from its first move to the dataset's arrays."""

import collections
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from crazyengine.encoding.value import centipawns
from crazyengine.jit import Array
from crazyengine.rules.position import WHITE
from DeepCrazyhouse.data.games import NO_EVAL, Games, Setup, tag_section
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.game_store import GameStore

_NO_TARGET = np.zeros(0, np.int16), np.zeros(0, np.float32)


@dataclass
class PlayedGame:
    """A side is 0 for White and 1 for Black."""

    setup: Setup
    opening_plies: int
    resign_at: float | None  # the threshold when it began
    plays_out: bool
    moves: list[int] = field(default_factory=list)
    values: list[float | None] = field(default_factory=list)  # before each move, for its player
    targets: list[tuple[Array, Array]] = field(default_factory=list)
    would_resign: int | None = None  # the first side to reach the threshold
    result: int = 0  # for White
    ending: str = ""

    def side(self, ply: int) -> int:
        return (int(self.setup.position["side"][0]) + ply) % 2

    def add(self, move: int, value: float | None, target: tuple[Array, Array] | None) -> None:
        """A move without a `value` was not searched, and one without a `target` is not learnt from."""
        if self.would_resign is None and self.resign_at is not None and value is not None and value <= self.resign_at:
            self.would_resign = self.side(len(self.moves))
        self.moves.append(move)
        self.values.append(value)
        self.targets.append(target or _NO_TARGET)

    def end(self, side: int, result: int, ending: str) -> None:
        """With `result` for `side`."""
        self.result, self.ending = int(result if side == WHITE else -result), ending

    def has_lost(self, side: int) -> bool:
        return self.result == (-1 if side == WHITE else 1)

    def lowest_value(self, side: int) -> float:
        return min((value for value in self.values[side ^ self.side(0) :: 2] if value is not None), default=1.0)

    def tags(self, player: str) -> bytes:
        tags = {"Event": "Self-play", "White": player, "Black": player, "Termination": self.ending}
        if self.plays_out and self.would_resign is not None:
            tags["ResignationCheck"] = "right" if self.has_lost(self.would_resign) else "false"
        return tag_section(tags)

    def evals(self) -> list[int]:
        """For White, before each move."""
        return [
            NO_EVAL if value is None else centipawns(value if self.side(ply) == WHITE else -value)
            for ply, value in enumerate(self.values)
        ]


def pack_games(played: Sequence[PlayedGame], player: str) -> Games:
    games = Games.of([(game.setup, game.moves, game.result, game.tags(player)) for game in played]).labelled(
        [score for game in played for score in game.evals()], [target for game in played for target in game.targets]
    )
    return dataclasses.replace(games, masked=games.policy_lengths == 0)


def count_endings(games: Games) -> collections.Counter[str]:
    """How the games ended, and how many of those played out had a `right` or `false` moment to resign."""
    counts: collections.Counter[str] = collections.Counter()
    for tags in map(parse_tags, games.tag_sections()):
        counts[tags.get("Termination", "normal")] += 1
        if "ResignationCheck" in tags:
            counts[f"{tags['ResignationCheck']} moment to resign"] += 1
    return counts


def summarize(store: GameStore, name: str) -> dict[str, int]:
    source, keys = store.source(name), ("right moment to resign", "false moment to resign")
    endings = [count_endings(store.read(part)) for part in source.parts]
    right, false, resigned, capped = (sum(c[key] for c in endings) for key in (*keys, "resignation", "length limit"))
    return {
        "games": source.games,
        "positions": sum(part.positions for part in source.parts),
        "draws": sum(part.results["1/2-1/2"] for part in source.parts),
        "capped": capped,
        "resigned": resigned,
        "resignations_checked": right + false,
        "false_resignations": false,
    }
