"""The games in chess.com's and Lichess's JSON, as PGN.

A file may hold one object, a list of objects, or an object on each line, and it may be far larger than memory. The
reader therefore goes from one opening brace to the next, and decodes a single game's object at a time.
"""

import codecs
import json
import re
from collections.abc import Iterator

from pydantic import ValidationError

from DeepCrazyhouse.data.games import tag_section
from DeepCrazyhouse.data.pgn.lichess_json import STANDARD_RULES, LichessGame, lichess_variant_tag
from DeepCrazyhouse.data.pgn.limits import MAX_JSON_OBJECT_BYTES

_FIRST_KEY = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_KEY_OF_A_GAME = re.compile(rb'"pgn"\s*:\s*"|"players"\s*:\s*\{\s*"(white|black)"|"winner"\s*:\s*"(white|black)"')
_LIST_OF_GAMES = re.compile(r'\{[^{}\[\]]{0,1000}?"games"\s*:\s*\[')
_UNFINISHED_VALUE = re.compile(r'[^\s,:"{}\[\]]*\s*')
_EVENT_TAG = b'[Event "?"]\n'


class BadJsonError(ValueError):
    """The JSON is malformed. The message says in which line, and why."""


def is_json(head: bytes) -> bool:
    return bool(_FIRST_KEY.match(head))


def is_json_of_games(head: bytes) -> bool:
    return is_json(head) and bool(_KEY_OF_A_GAME.search(head))


def _variant_tag(entry: dict[str, object]) -> bytes:
    rules = entry.get("rules") or entry.get("variant")
    if isinstance(rules, str) and rules not in STANDARD_RULES:
        return tag_section({"Variant": lichess_variant_tag(rules)})
    return b""


def _is_lichess_game(entry: dict[str, object]) -> bool:
    describes_play = bool(entry.keys() & {"players", "winner", "status"})
    return describes_play and ("perf" in entry or isinstance(entry.get("moves"), str))


def _is_game_without_moves(entry: dict[str, object]) -> bool:
    """Return whether an object describes a game but lacks its moves, as chess.com's bughouse games do."""
    return bool(entry.keys() & {"pgn", "tcn", "rules"}) or {"id", "variant"} <= entry.keys()


def _games_in(entry: dict[str, object]) -> Iterator[bytes]:
    """Yield the PGN of each game in an object, which is usually one game."""
    pgn = entry.get("pgn")
    games = entry.get("games")
    if isinstance(pgn, str) and pgn.strip():
        tags = b"" if "[Variant " in pgn else _variant_tag(entry)
        if not pgn.lstrip().startswith("["):
            tags = _EVENT_TAG + tags  # Without a tag, text that is no game would not even be counted.
        yield tags + pgn.strip().encode(errors="replace") + b"\n\n"
    elif _is_lichess_game(entry):
        yield LichessGame.model_validate(entry).pgn()
    elif _is_game_without_moves(entry):
        # With a result the game is listed as having no moves. Without one it would only be counted as unfinished.
        yield _EVENT_TAG + _variant_tag(entry) + b"\n1/2-1/2\n\n"
    elif isinstance(games, list):
        for game in games:
            if isinstance(game, dict):
                yield from _games_in(game)


class _TextWindow:
    """A stretch of a stream's text, which moves along so that the largest allowed object fits after `offset`."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._pieces = codecs.iterdecode(blocks, "utf-8", errors="replace")
        self._lines_before = 0
        self.text = ""
        self.offset = 0
        self.at_end = False  # whether `text` reaches the end of the stream

    def _refill(self) -> None:
        if self.at_end or len(self.text) - self.offset >= MAX_JSON_OBJECT_BYTES:
            return
        self._lines_before += self.text.count("\n", 0, self.offset)
        pieces = [self.text[self.offset :]]
        size = len(pieces[0])
        while size < 2 * MAX_JSON_OBJECT_BYTES and not self.at_end:
            piece = next(self._pieces, "")
            pieces.append(piece)
            size += len(piece)
            self.at_end = not piece
        self.text = "".join(pieces)
        self.offset = 0

    def go_to_object(self) -> bool:
        """Move `offset` to the next opening brace. Return False if there is none."""
        while True:
            start = self.text.find("{", self.offset)
            if start >= 0:
                self.offset = start
                self._refill()
                return True
            if self.at_end:
                return False
            self.offset = len(self.text)
            self._refill()

    def error(self, offset: int, cause: str) -> BadJsonError:
        line = 1 + self._lines_before + self.text.count("\n", 0, offset)
        return BadJsonError(f"the JSON in line {line} {cause}")


def _error_for(error: json.JSONDecodeError, window: _TextWindow) -> Exception:
    """Return the error to raise, for malformed JSON or for an object that merely reaches beyond the window."""
    reaches_beyond = error.msg.startswith("Unterminated") or _UNFINISHED_VALUE.fullmatch(window.text, error.pos)
    if not reaches_beyond:
        return window.error(error.pos, f"is malformed ({error.msg})")
    if window.at_end:
        return EOFError()
    return window.error(window.offset, f"has an object of over {MAX_JSON_OBJECT_BYTES >> 20} MiB")


def json_as_pgn(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield each game's PGN. Raise EOFError if the text ends within an object, and BadJsonError if it is malformed."""
    window = _TextWindow(blocks)
    decoder = json.JSONDecoder(strict=False)
    while window.go_to_object():
        # A month's list of games is entered rather than decoded whole, since it may be of any length.
        if list_start := _LIST_OF_GAMES.match(window.text, window.offset):
            window.offset = list_start.end()
            continue
        try:
            entry, end = decoder.raw_decode(window.text, window.offset)
            yield from _games_in(entry)
        except json.JSONDecodeError as error:
            raise _error_for(error, window) from None
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            raise window.error(window.offset, f"has a bad value for {key}") from None
        except (RecursionError, ValueError):
            raise window.error(window.offset, "is nested too deep, or has too long a number") from None
        window.offset = end
