"""The games in chess.com's and Lichess's JSON as PGN: one object, a list of them, or one on each line."""

import codecs
import datetime
import json
import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError
from pydantic.alias_generators import to_camel

from DeepCrazyhouse.data.games import tag_section
from DeepCrazyhouse.data.pgn.limits import MAX_JSON_OBJECT_BYTES

_START = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_LIST_OF_GAMES = re.compile(r'\{[^{}\[\]]{0,1000}?"games"\s*:\s*\[')
_CUT_TOKEN = re.compile(r'[^\s,:"{}\[\]]*\s*')
_EVENT = b'[Event "?"]\n'
_USUAL_RULES = ("standard", "chess", "fromPosition", "oddschess")
_DRAWN = ("draw", "stalemate", "outoftime", "timeout", "insufficientMaterialClaim", "variantEnd")  # without a winner
_TERMINATIONS = {
    "created": "Unterminated",
    "started": "Unterminated",
    "aborted": "Abandoned",
    "noStart": "Abandoned",
    "outoftime": "Time forfeit",
    "timeout": "Time forfeit",
    "cheat": "Rules infraction",
}


class BadJsonError(ValueError):
    """Its text says where and why."""


class _Record(BaseModel, alias_generator=to_camel):
    pass


class _User(_Record):
    name: str = "?"


class _Player(_Record):
    user: _User = _User()
    rating: int | None = None


class _Players(_Record):
    white: _Player = _Player()
    black: _Player = _Player()


class _Clock(_Record):
    initial: int
    increment: int = 0


class _Analysis(_Record):
    """Of the position after a move, for White."""

    eval: Annotated[int, Field(gt=-(10**9), lt=10**9)] | None = None
    mate: int | None = None

    def comment(self) -> str:
        if self.mate is not None:
            return f"{{[%eval #{self.mate}]}}"
        return "" if self.eval is None else f"{{[%eval {self.eval / 100:.2f}]}}"


class _LichessGame(_Record):
    """As Lichess exports a game when it is not asked for the PGN."""

    id: str | None = None
    moves: str = ""
    players: _Players = _Players()
    variant: str = "standard"
    initial_fen: str | None = None
    status: str | None = None
    winner: str | None = None
    created_at: datetime.datetime | None = None
    clock: _Clock | None = None
    speed: str | None = None
    analysis: list[_Analysis] = []

    def result(self) -> str:
        if self.winner in ("white", "black"):
            return "1-0" if self.winner == "white" else "0-1"
        return "1/2-1/2" if self.status in _DRAWN else "*"

    def time_control(self) -> str | None:
        if self.clock:
            return f"{self.clock.initial}+{self.clock.increment}"
        return "-" if self.speed == "correspondence" else None

    def pgn(self) -> bytes:
        tags = {
            "Event": "Lichess game",
            "GameId": self.id,
            "Date": self.created_at and f"{self.created_at:%Y.%m.%d}",
            "White": self.players.white.user.name,
            "Black": self.players.black.user.name,
            "Result": self.result(),
            "WhiteElo": self.players.white.rating,
            "BlackElo": self.players.black.rating,
            "Variant": "Standard" if self.variant in _USUAL_RULES else self.variant,
            "FEN": self.initial_fen,
            "TimeControl": self.time_control(),
            "Termination": self.status and _TERMINATIONS.get(self.status, "Normal"),
        }
        words = self.moves.split()
        for ply, analysis in enumerate(self.analysis[: len(words)]):
            words[ply] += analysis.comment()
        section = tag_section({name: str(value) for name, value in tags.items() if value})
        return section + f"\n{' '.join(words)} {self.result()}\n\n".encode(errors="replace")


def is_json(head: bytes) -> bool:
    return bool(_START.match(head))


def _as_pgn(entry: dict[str, object]) -> Iterator[bytes]:
    """The games in an object, which is usually one game."""
    pgn = entry.get("pgn")
    rules = entry.get("rules") or entry.get("variant")
    variant = tag_section({"Variant": rules}) if isinstance(rules, str) and rules not in _USUAL_RULES else b""
    if isinstance(pgn, str) and pgn.strip():
        tags = b"" if "[Variant " in pgn else variant
        if not pgn.lstrip().startswith("["):
            tags = _EVENT + tags  # without a tag, text that is no game would not even be counted
        yield tags + pgn.strip().encode(errors="replace") + b"\n\n"
    elif entry.keys() & {"players", "winner", "status"} and ("perf" in entry or isinstance(entry.get("moves"), str)):
        yield _LichessGame.model_validate(entry).pgn()
    elif entry.keys() & {"pgn", "tcn", "rules"} or {"id", "variant"} <= entry.keys():
        # chess.com has no PGN for bughouse. The result makes such a game a listed one without moves, not unfinished.
        yield _EVENT + variant + b"\n1/2-1/2\n\n"
    elif isinstance(games := entry.get("games"), list):
        for game in games:
            if isinstance(game, dict):
                yield from _as_pgn(game)


class _Window:
    """Text that moves along a stream, with enough ahead of `place` for any one game."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._texts = codecs.iterdecode(blocks, "utf-8", errors="replace")
        self._lines_before = 0
        self.text = ""
        self.place = 0
        self.is_last = False

    def fill(self) -> None:
        if self.is_last or len(self.text) - self.place >= MAX_JSON_OBJECT_BYTES:
            return
        self._lines_before += self.text.count("\n", 0, self.place)
        pieces = [self.text[self.place :]]
        size = len(pieces[0])
        while size < 2 * MAX_JSON_OBJECT_BYTES and not self.is_last:
            pieces.append(next(self._texts, ""))
            size += len(pieces[-1])
            self.is_last = not pieces[-1]
        self.text = "".join(pieces)
        self.place = 0

    def go_to_object(self) -> bool:
        while (start := self.text.find("{", self.place)) < 0 and not self.is_last:
            self.place = len(self.text)
            self.fill()
        if start >= 0:
            self.place = start
            self.fill()
        return start >= 0

    def error(self, place: int, cause: str) -> BadJsonError:
        line = 1 + self._lines_before + self.text.count("\n", 0, place)
        return BadJsonError(f"the JSON in line {line} {cause}")


def json_as_pgn(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Each game's PGN. Raises EOFError if the text ends within an object, and BadJsonError if it is malformed."""
    window = _Window(blocks)
    decoder = json.JSONDecoder(strict=False)
    while window.go_to_object():
        # A month's list is entered rather than decoded whole, since it may be of any length.
        if opening := _LIST_OF_GAMES.match(window.text, window.place):
            window.place = opening.end()
            continue
        try:
            entry, end = decoder.raw_decode(window.text, window.place)
            yield from _as_pgn(entry)
        except json.JSONDecodeError as error:
            if not (error.msg.startswith("Unterminated") or _CUT_TOKEN.fullmatch(window.text, error.pos)):
                raise window.error(error.pos, f"is malformed ({error.msg})") from None
            if window.is_last:
                raise EOFError from None
            raise window.error(window.place, f"has an object of over {MAX_JSON_OBJECT_BYTES >> 20} MiB") from None
        except ValidationError as error:
            raise window.error(window.place, f"has a bad value for {error.errors()[0]['loc'][0]}") from None
        except (RecursionError, ValueError):
            raise window.error(window.place, "is nested too deep, or has too long a number") from None
        window.place = end
