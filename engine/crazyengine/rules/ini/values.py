"""The values of keys, as text and as the fields of `Rules`. A reader raises ValueError with what it expected."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from crazyengine.rules.record import (
    ANY_LETTER,
    NO_LETTER,
    PIECE_LETTERS,
    GameValue,
    Letter,
    Letters,
    Region,
    ranks,
)

_FILES = "abcdefgh"
_RANKS = "12345678"
_MAX_NUMBER = 10_000  # Twice this fits the half-move clock.


def _read_switch(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError("true or false")
    return text == "true"


def _read_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > _MAX_NUMBER:
        raise ValueError(f"a whole number from 0 to {_MAX_NUMBER}")
    return int(text)


def _read_game_value(text: str) -> GameValue:
    if text not in ("win", "loss", "draw", "none"):
        raise ValueError("win, loss or draw")
    return GameValue[text.upper()]


def _read_letter(text: str) -> Letter:
    if text.lower() not in (*PIECE_LETTERS, ANY_LETTER, NO_LETTER):
        raise ValueError(f"one of the letters {PIECE_LETTERS}, or * for any piece")
    return Letter(text.lower())


def _read_letters(text: str) -> Letters:
    letters = frozenset("".join(text.lower().split())) - {NO_LETTER}
    if not letters <= {*PIECE_LETTERS, ANY_LETTER}:
        raise ValueError(f"letters out of {PIECE_LETTERS}, or * for all pieces")
    return letters


def _write_letters(letters: Letters) -> str:
    return "".join(letter for letter in PIECE_LETTERS + ANY_LETTER if letter in letters) or NO_LETTER


def _read_region(text: str) -> Region:
    squares = 0
    for word in text.split():
        if word == "-":
            continue
        if not re.fullmatch(r"[a-h*][1-8*]|\*", word):
            raise ValueError("squares from a1 to h8, such as d4, with *4 for a rank and d* for a file")
        file_name = word[0]
        rank_name = word[-1]
        for file in _FILES if file_name == "*" else file_name:
            for rank in _RANKS if rank_name == "*" else rank_name:
                squares |= 1 << 8 * _RANKS.index(rank) + _FILES.index(file)
    return Region(squares)


def _write_region(region: Region) -> str:
    words = []
    for rank in range(8):
        if region & ranks(rank + 1) == ranks(rank + 1):
            words.append(f"*{_RANKS[rank]}")
        else:
            words += [_FILES[file] + _RANKS[rank] for file in range(8) if region >> 8 * rank + file & 1]
    return " ".join(words) or "-"


def _read_fen(text: str) -> str:
    if not re.fullmatch(r"[\w/~\[\]+ \t-]+", text, re.ASCII):
        raise ValueError("a FEN")
    return " ".join(text.split())


class Notation(NamedTuple):
    read: Callable[[str], Any]
    write: Callable[[Any], str]


NOTATIONS: dict[object, Notation] = {
    bool: Notation(_read_switch, lambda switch: str(switch).lower()),
    int: Notation(_read_number, str),
    str: Notation(_read_fen, str),
    GameValue: Notation(_read_game_value, lambda value: str(value.name).lower()),
    Letter: Notation(_read_letter, str),
    Letters: Notation(_read_letters, _write_letters),
    Region: Notation(_read_region, _write_region),
}
