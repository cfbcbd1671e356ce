"""A game as Lichess exports it when it is not asked for the PGN."""

import datetime
from typing import Annotated

from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel

from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import tag_section
from DeepCrazyhouse.data.pgn.variant_tags import read_variant_tag

STANDARD_RULES = ("standard", "chess", "fromPosition", "oddschess")
"""Lichess's and chess.com's names for games with the rules of chess."""
_DRAWN_WITHOUT_WINNER = ("draw", "stalemate", "outoftime", "timeout", "insufficientMaterialClaim", "variantEnd")
_TERMINATIONS = {
    "created": "Unterminated",
    "started": "Unterminated",
    "aborted": "Abandoned",
    "noStart": "Abandoned",
    "outoftime": "Time forfeit",
    "timeout": "Time forfeit",
    "cheat": "Rules infraction",
}


def lichess_variant_tag(name: str) -> str:
    """Return the Variant tag that Lichess knows for a key such as "threeCheck", or the key if there is none."""
    tagged = read_variant_tag(name)
    if tagged.chess960:
        return "Chess960" if tagged.name == "chess" else name
    return VARIANTS[tagged.name].board_class.aliases[0] if tagged.name in VARIANTS else name


class _LichessRecord(BaseModel, alias_generator=to_camel):
    """Lichess writes its keys in camel case."""


class _LichessUser(_LichessRecord):
    name: str = "?"


class _LichessPlayer(_LichessRecord):
    user: _LichessUser = _LichessUser()
    rating: int | None = None


class _LichessPlayers(_LichessRecord):
    white: _LichessPlayer = _LichessPlayer()
    black: _LichessPlayer = _LichessPlayer()


class _LichessClock(_LichessRecord):
    initial: int
    increment: int = 0


class _LichessAnalysis(_LichessRecord):
    """The score of the position after a move, for White."""

    eval: Annotated[int, Field(gt=-(10**9), lt=10**9)] | None = None  # in centipawns
    mate: int | None = None

    def comment(self) -> str:
        if self.mate is not None:
            return f"{{[%eval #{self.mate}]}}"
        if self.eval is not None:
            return f"{{[%eval {self.eval / 100:.2f}]}}"
        return ""


class LichessGame(_LichessRecord):
    id: str | None = None
    moves: str = ""
    players: _LichessPlayers = _LichessPlayers()
    variant: str = "standard"
    initial_fen: str | None = None
    status: str | None = None
    winner: str | None = None
    created_at: datetime.datetime | None = None
    clock: _LichessClock | None = None
    speed: str | None = None
    analysis: list[_LichessAnalysis] = []

    def result(self) -> str:
        if self.winner == "white":
            return "1-0"
        if self.winner == "black":
            return "0-1"
        return "1/2-1/2" if self.status in _DRAWN_WITHOUT_WINNER else "*"

    def time_control(self) -> str | None:
        if self.clock:
            return f"{self.clock.initial}+{self.clock.increment}"
        return "-" if self.speed == "correspondence" else None

    def pgn(self) -> bytes:
        tags = {
            "Event": "Lichess game",
            "GameId": self.id,
            "Date": f"{self.created_at:%Y.%m.%d}" if self.created_at else None,
            "White": self.players.white.user.name,
            "Black": self.players.black.user.name,
            "Result": self.result(),
            "WhiteElo": self.players.white.rating,
            "BlackElo": self.players.black.rating,
            "Variant": "Standard" if self.variant in STANDARD_RULES else lichess_variant_tag(self.variant),
            "FEN": self.initial_fen,
            "TimeControl": self.time_control(),
            "Termination": _TERMINATIONS.get(self.status, "Normal") if self.status else None,
        }
        known_tags = {name: str(value) for name, value in tags.items() if value}
        moves = self.moves.split()
        for ply, analysis in enumerate(self.analysis[: len(moves)]):
            moves[ply] += analysis.comment()
        movetext = f"{' '.join(moves)} {self.result()}"
        return tag_section(known_tags) + f"\n{movetext}\n\n".encode(errors="replace")
