"""Positions as books and test suites write them: a FEN, with or without its counters, and then EPD operations."""

import re
from typing import NamedTuple

import chess

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import Variant
from DeepCrazyhouse.progress import log

_BOARD = re.compile(r"\s*(?:[\w~]+/){7}[\w~]")
# The board and a pocket, three fields, and the counters, of which three-check has a third.
_FEN = re.compile(r"\s*[^\s;]*(?:\s+\[[^\s;]*\])?(?:\s+[^\s;]+){0,3}(?:\s+[+\d]+(?![^\s;])){0,3}")
_OPERATION = re.compile(r'(\w+)((?:"[^"]*"|[^;])*)')


class Epd(NamedTuple):
    fen: str
    operations: dict[str, str]  # operands by opcode, as written, so that one we do not need cannot spoil the line

    @classmethod
    def split(cls, line: str) -> "Epd":
        fen = _FEN.match(line)
        assert fen  # the pattern matches the empty text too
        operations = {opcode: operands.strip() for opcode, operands in _OPERATION.findall(line[fen.end() :])}
        return cls(fen[0].strip(), operations)

    def board(self, variant: Variant, chess960: bool = False) -> chess.Board:
        board = parse_fen(self.fen, variant, chess960)
        board.halfmove_clock = self._counter("hmvc", board.halfmove_clock)
        board.fullmove_number = max(self._counter("fmvn", board.fullmove_number), 1)
        return board

    def _counter(self, opcode: str, default: int) -> int:
        text = self.operations.get(opcode, str(default))
        if not re.fullmatch(r"\d{1,100}", text):
            raise InputError(f"{opcode} needs a whole number, not {text!r}.")
        return int(text)

    def moves(self, opcode: str, board: chess.Board) -> list[chess.Move]:
        """Suites write them in SAN or in coordinates, and some add commas or marks such as "!"."""
        moves = []
        for text in re.findall(r'[^\s,"!?]+', self.operations.get(opcode, "")):
            try:
                move = board.parse_san(text)
            except ValueError:
                move = chess.Move.null()
            if not move:
                raise InputError(f"Illegal or ambiguous move {text!r} after {opcode}.")
            moves.append(move)
        return moves


def starts_with_fen(line: str) -> bool:
    return bool(_BOARD.match(line))


def is_remark(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#", ";")


def apparent_variant(fen: str, expected: str) -> str:
    """The variant that a FEN seems to be written for. Most do not say, and then it is the expected one."""
    pieces, *fields = fen.replace(" [", "[").split() or [""]
    if "[" in pieces or pieces.count("/") == 8:
        return "crazyhouse"
    if any("+" in field for field in fields):
        return "3check"
    is_foreign = {
        "crazyhouse": True,  # it has no pockets
        "3check": True,  # it counts no checks
        "antichess": fields[1:2] not in ([], ["-"]),
        "horde": "K" in pieces and "k" in pieces,
        "racingkings": "p" in pieces.lower(),
    }
    return "chess" if is_foreign.get(expected) else expected


def warn_of_variant(name: object, apparent: list[str], expected: str) -> None:
    """Warn if none of a file's entries looks like the variant that is played."""
    if apparent and expected not in apparent:
        log.warning(
            "%s looks like %s, but is read as %s.", name, max(sorted(set(apparent)), key=apparent.count), expected
        )
