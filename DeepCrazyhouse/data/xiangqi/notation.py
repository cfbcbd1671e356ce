"""Written xiangqi moves: coordinates (h2e2), WXF (C2=5) and Chinese (炮二平五), which is WXF in other letters."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from crazyengine.encoding.xiangqi import FILES, PIECE_LETTERS, RANKS, SQUARES
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import RESULTS
from DeepCrazyhouse.data.xiangqi.rules import fen_of, legal_moves, read_coordinates

_CHINESE = {
    **{"K": "帅帥将將", "A": "仕士", "B": "相象", "N": "马馬傌", "R": "车車俥", "C": "炮砲包", "P": "兵卒"},
    **{"+": "进進前", "-": "退后後–—", "=": "平中"},
    **dict(zip("123456789", "一二三四五六七八九", strict=True)),
}
_IN_WXF = str.maketrans({sign: letter for letter, signs in _CHINESE.items() for sign in signs})
_WXF = r"(?:[KABENHRCP][1-9+=.-]|[1-5+=-][KABENHRCP]|[1-5+=-][1-9])[+=.-][1-9]"
_WORD = re.compile(
    r"(?P<result>1-0|0-1|1/2-1/2|0\.5-0\.5|\*)|\d+\s*\.+|\$\d+|[\s,!?#]+"
    rf"|(?P<move>[a-i](?:10|\d)-?[a-i](?:10|\d)|{_WXF}|\S+)",
    re.IGNORECASE | re.ASCII,
)
_ASIDE = re.compile(r"\{[^}]*\}|;[^\r\n]*|\([^(){};]*\)")
_SLANTING = {"N": 3, "B": 4, "A": 2}  # files plus ranks of a step. Their number names the file that they land on


class Movetext(NamedTuple):
    moves: list[str]
    result: int | None
    closed: bool  # every comment and variation is


def read_movetext(text: str) -> Movetext:
    text, found = unicodedata.normalize("NFKC", text).replace("1⁄2", "1/2"), 1
    while found:
        text, found = _ASIDE.subn(" ", text)
    moves, closed = list[str](), not set("{(") & set(text)
    for word in _WORD.finditer(text.translate(_IN_WXF)):
        if word["result"]:
            return Movetext(moves, RESULTS.get(word["result"], 0), closed)
        if word["move"]:
            moves.append(word["move"])
    return Movetext(moves, None, closed)


def _pieces_meant(view: Array, letter: str, marks: str) -> list[list[int]]:
    """The rank and column of each. `marks` give a column, or a place among the pieces that share one, or both."""
    pieces = np.argwhere(view == PIECE_LETTERS.index(letter) + 1).tolist()
    place, column = (marks[0], marks[1:]) if len(marks) == 2 or not marks.isdecimal() else ("", marks)
    found = []
    for number in [int(column) - 1] if column.isdecimal() else range(FILES):
        front_first = [piece for piece in reversed(pieces) if piece[1] == number]
        if not place:
            found += front_first
        elif len(front_first) > 1:
            index = {"+": 0, "=": 1, ".": 1, "-": len(front_first) - 1}.get(place, ord(place) - ord("1"))
            found += front_first[index : index + 1]
    return found


def _read_wxf(p: np.void, word: str) -> list[int]:
    """The moves on the board that a word may mean, legal or not."""
    first, second, way, number = list(word.upper().replace("E", "B").replace("H", "N"))
    # Each side counts the columns from its own right, and the ranks from its own back.
    squares = np.arange(SQUARES).reshape(RANKS, FILES)
    squares, sign = (squares[::-1], -1) if p["side"] else (squares[:, ::-1], 1)
    if first.isalpha():
        letter, marks = first, second
    else:
        letter, marks = (second, f"{first}?") if second.isalpha() else ("P", first + second)
    moves, forward = [], {"+": 1, "-": -1}.get(way, 0)
    for rank, column in _pieces_meant(sign * p["board"].reshape(-1)[squares], letter, marks):
        landing = int(number) - 1 if letter in _SLANTING or not forward else column
        ranks = _SLANTING[letter] - abs(landing - column) if letter in _SLANTING else int(number)
        if 0 <= (reached := rank + forward * ranks) < (5 if letter == "B" else 3 if letter == "A" else RANKS):
            moves.append(int(squares[rank, column] + SQUARES * squares[reached, landing]))
    return moves


def read_move(p: np.void, word: str, first_rank: int) -> int | None:
    """The one move that a word means. It is known to be legal only if another would have fitted too."""
    if not re.fullmatch(_WXF, word, re.IGNORECASE | re.ASCII):
        return read_coordinates(word, first_rank)
    if len(moves := _read_wxf(p, word)) > 1:
        moves = [move for move in moves if move in legal_moves(fen_of(p))]
    return moves[0] if len(moves) == 1 else None
