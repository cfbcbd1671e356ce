"""Xiangqi positions, and what pyffish says about their moves."""

import bisect
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from crazyengine.encoding.xiangqi import FILES, PIECE_LETTERS, RANKS, SQUARES, XIANGQI_POSITION
from crazyengine.errors import InputError, missing_extra
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI

STARTING_FEN = "rnbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/RNBAKABNR w - - 0 1"

_LETTERS = f"1{PIECE_LETTERS}{PIECE_LETTERS.lower()[::-1]}"  # by piece, with Black's counted from the end
_PIECES = {letter: piece if piece < 8 else piece - len(_LETTERS) for piece, letter in enumerate(_LETTERS)}
_COORDINATES = re.compile(r"([a-i])(10|\d)-?([a-i])(10|\d)", re.IGNORECASE | re.ASCII)


def import_pyffish() -> Any:
    try:
        import pyffish
    except ImportError as error:
        raise missing_extra("pyffish", "xiangqi", error) from error
    return pyffish


def position_of(fen: str) -> Array:
    """An array of one position. Raises InputError for a malformed FEN, or without one general a side."""
    placement, side, *counters = [*fen.split(), "w", "w"][: max(len(fen.split()), 2)]
    ranks = re.sub(r"[2-9]", lambda run: "1" * int(run[0]), placement.translate(str.maketrans("HEhe", "NBnb"))).split(
        "/"
    )
    if [len(rank) for rank in ranks] != [FILES] * RANKS or not set("".join(ranks)) <= set(_PIECES):
        raise InputError(f"Bad FEN {fen!r}: xiangqi has ten ranks of nine points.")
    if placement.count("K") != 1 or placement.count("k") != 1:
        raise InputError(f"Impossible position {fen!r}: each side needs one general.")
    number = int(counters[3]) if len(counters) > 3 and re.fullmatch(r"[0-9]{1,4}", counters[3]) else 1
    board = [[_PIECES[letter] for letter in rank] for rank in reversed(ranks)]
    return np.array([(board, side.lower() == "b", max(number, 1))], XIANGQI_POSITION)


def fen_of(p: np.void) -> str:
    placement = "/".join("".join(_LETTERS[piece] for piece in rank) for rank in p["board"][::-1].tolist())
    return f"{re.sub('1+', lambda run: str(len(run[0])), placement)} {'wb'[p['side']]} - - 0 {p['fullmove_number']}"


def read_coordinates(text: str, first_rank: int = 0) -> int | None:
    match = _COORDINATES.fullmatch(text)
    if not match or not all(0 <= int(rank) - first_rank < RANKS for rank in match.groups()[1::2]):
        return None
    origin, target = (FILES * (int(match[i + 1]) - first_rank) + ord(match[i].lower()) - ord("a") for i in (1, 3))
    return origin + SQUARES * target


def coordinates(move: int, first_rank: int = 0) -> str:
    """pyffish counts ranks from 1."""
    return "".join(
        f"{'abcdefghi'[square % FILES]}{square // FILES + first_rank}" for square in divmod(move, SQUARES)[::-1]
    )


def play(p: np.void, move: int) -> None:
    target, origin = divmod(move, SQUARES)
    points = p["board"].reshape(-1)
    points[target], points[origin] = points[origin], 0
    p["fullmove_number"] += p["side"]
    p["side"] ^= 1


@functools.lru_cache(maxsize=1 << 16)  # each call takes pyffish milliseconds, and validation asks again and again
def legal_moves(fen: str) -> Array:
    return np.array([read_coordinates(move, 1) for move in import_pyffish().legal_moves(XIANGQI, fen, [])], np.int16)


def count_legal(fen: str, moves: Sequence[int]) -> int:
    """How many of a game's moves come before the first illegal one."""
    pyffish, written = import_pyffish(), [coordinates(move, 1) for move in moves]

    def fails(count: int) -> bool:
        try:
            pyffish.get_fen(XIANGQI, fen, written[:count])
        except (ValueError, SystemError):  # the second wraps the first
            return True
        return False

    return bisect.bisect_left(range(len(moves)), True, key=lambda n: fails(n + 1)) if fails(len(moves)) else len(moves)
