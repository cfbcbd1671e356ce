"""Written xiangqi moves: coordinates (h2e2), WXF (C2=5) and Chinese (炮二平五), which is WXF in other characters.

A move in WXF has four characters. The first two name the piece, by its letter and its column or its order among equal
pieces on one column ("+" is the front one, "-" the rear one). The third is the direction: "+" forward, "-" back, "="
sideways. The fourth is the target's column, or the number of ranks for a move along a column. Each side counts the
columns from its own right.
"""

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from crazyengine.convolutional.xiangqi import FILES, PIECE_LETTERS, RANKS, SQUARES
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import RESULTS
from DeepCrazyhouse.data.xiangqi.rules import TO_FEN_LETTERS, fen_of, legal_moves, move_between, read_coordinates

_CHINESE_BY_WXF = {
    "K": "帅帥将將",
    "A": "仕士",
    "B": "相象",
    "N": "马馬傌",
    "R": "车車俥",
    "C": "炮砲包",
    "P": "兵卒",
    "+": "进進前",
    "-": "退后後–—",
    "=": "平中",
} | dict(zip("123456789", "一二三四五六七八九", strict=True))
_CHINESE_TO_WXF = str.maketrans({chinese: wxf for wxf, forms in _CHINESE_BY_WXF.items() for chinese in forms})

_WXF_MOVE = r"(?:[KABENHRCP][1-9+=.-]|[1-5+=-][KABENHRCP]|[1-5+=-][1-9])[+=.-][1-9]"
_WORD = re.compile(
    r"(?P<result>1-0|0-1|1/2-1/2|0\.5-0\.5|\*)"
    r"|\d+\s*\.+|\$\d+|[\s,!?#]+"  # move numbers, annotations and spaces
    rf"|(?P<move>[a-i](?:10|\d)-?[a-i](?:10|\d)|{_WXF_MOVE}|\S+)",  # Any other word counts as an unreadable move.
    re.IGNORECASE | re.ASCII,
)
_COMMENT_OR_VARIATION = re.compile(r"\{[^}]*\}|;[^\r\n]*|\([^(){};]*\)")

_DIRECTIONS = {"+": 1, "-": -1, "=": 0, ".": 0}
_DIAGONAL_STEPS = {"N": 3, "B": 4, "A": 2}
"""The columns plus the ranks that a horse, an elephant or an advisor crosses in one move."""
_REACHABLE_RANKS = {"B": 5, "A": 3}
"""The ranks that a piece can reach: an elephant stays on its side of the river, and an advisor in its palace."""


class Movetext(NamedTuple):
    moves: list[str]  # as they are written, but with Chinese turned into WXF
    result: int | None  # None if no result follows the moves
    is_closed: bool  # whether every comment and variation is closed


class _WxfPiece(NamedTuple):
    """How a move names its piece."""

    letter: str
    column: int | None  # from 0 at the mover's right
    order: str | None  # "+", "=", ".", "-" or a number from the front, among the equal pieces on a column


def read_movetext(text: str) -> Movetext:
    """Split the main line into words. The moves are not checked."""
    # Normalizing turns full-width characters into ASCII, and "½" into digits around a fraction slash.
    text = unicodedata.normalize("NFKC", text).replace("1⁄2", "1/2")
    removed = 1
    while removed:  # Each round removes the innermost variations.
        text, removed = _COMMENT_OR_VARIATION.subn(" ", text)
    is_closed = "{" not in text and "(" not in text
    moves: list[str] = []
    for word in _WORD.finditer(text.translate(_CHINESE_TO_WXF)):
        if word["result"]:
            result = RESULTS[word["result"].replace("0.5", "1/2")]
            return Movetext(moves=moves, result=result, is_closed=is_closed)
        if word["move"]:
            moves.append(word["move"])
    return Movetext(moves=moves, result=None, is_closed=is_closed)


def _read_piece(first: str, second: str) -> _WxfPiece:
    if first.isalpha() and second.isdecimal():  # "C2"
        return _WxfPiece(letter=first, column=int(second) - 1, order=None)
    if first.isalpha():  # "C+"
        return _WxfPiece(letter=first, column=None, order=second)
    if second.isalpha():  # "+C"
        return _WxfPiece(letter=second, column=None, order=first)
    return _WxfPiece(letter="P", column=int(second) - 1, order=first)  # "+7", when soldiers share two columns


def _index_from_front(order: str, piece_count: int) -> int:
    if order.isdecimal():
        return int(order) - 1
    return {"+": 0, "=": 1, ".": 1, "-": piece_count - 1}[order]


def _matching_points(board: Array, piece: _WxfPiece) -> list[tuple[int, int]]:
    """Return the rank and column of each piece that fits, on a board as the mover sees it."""
    piece_code = PIECE_LETTERS.index(piece.letter) + 1
    points = np.argwhere(board == piece_code).tolist()
    columns = range(FILES) if piece.column is None else [piece.column]
    matching = []
    for wanted_column in columns:
        front_first = [(rank, column) for rank, column in reversed(points) if column == wanted_column]
        if piece.order is None:
            matching += front_first
        elif len(front_first) > 1:
            index = _index_from_front(piece.order, len(front_first))
            matching += front_first[index : index + 1]
    return matching


def _target_point(letter: str, rank: int, column: int, direction: int, number: int) -> tuple[int, int]:
    """Return the rank and column that a piece goes to. `number` is the last character of the move."""
    if letter in _DIAGONAL_STEPS:
        target_column = number - 1
        ranks = _DIAGONAL_STEPS[letter] - abs(target_column - column)
        return rank + direction * ranks, target_column
    if direction == 0:
        return rank, number - 1
    return rank + direction * number, column


def _read_wxf(position: np.void, word: str) -> list[int]:
    """Return the moves that a word may mean, whether they are legal or not."""
    first, second, direction, number = list(word.upper().translate(TO_FEN_LETTERS))
    piece = _read_piece(first, second)

    # In the mover's view, ranks count from its back, columns from its right, and its own pieces are positive.
    is_black = bool(position["side"])
    squares = np.arange(SQUARES).reshape(RANKS, FILES)
    squares = squares[::-1] if is_black else squares[:, ::-1]
    board = position["board"].reshape(-1)[squares]
    if is_black:
        board = -board

    moves = []
    for rank, column in _matching_points(board, piece):
        target_rank, target_column = _target_point(piece.letter, rank, column, _DIRECTIONS[direction], int(number))
        if 0 <= target_rank < _REACHABLE_RANKS.get(piece.letter, RANKS):
            moves.append(move_between(int(squares[rank, column]), int(squares[target_rank, target_column])))
    return moves


def read_move(position: np.void, word: str, first_rank: int) -> int | None:
    """Return the one move that a word means, or None.

    The move may be illegal, since pyffish is asked only to choose between several moves that fit.
    """
    if not re.fullmatch(_WXF_MOVE, word, re.IGNORECASE | re.ASCII):
        return read_coordinates(word, first_rank)
    moves = _read_wxf(position, word)
    if len(moves) > 1:
        legal = legal_moves(fen_of(position))
        moves = [move for move in moves if move in legal]
    return moves[0] if len(moves) == 1 else None
