"""Xiangqi positions, and what pyffish says about their moves.

A position is an element of an array of XIANGQI_POSITION. A move is its origin plus SQUARES times its target.
"""

import bisect
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from crazyengine.convolutional.xiangqi import FILES, PIECE_LETTERS, RANKS, SQUARES, XIANGQI_POSITION, flip_moves
from crazyengine.errors import InputError, missing_extra
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI

STARTING_FEN = "rnbakabnr/9/1c5c1/p1p1p1p1p/9/9/P1P1P1P1P/1C5C1/9/RNBAKABNR w - - 0 1"

_FILE_LETTERS = "abcdefghi"
_PYFFISH_FIRST_RANK = 1
_EMPTY = 0
_RED_PIECES = {letter: piece for piece, letter in enumerate(PIECE_LETTERS, 1)}
_BLACK_PIECES = {letter.lower(): -piece for letter, piece in _RED_PIECES.items()}
_PIECES_BY_LETTER = {"1": _EMPTY} | _RED_PIECES | _BLACK_PIECES
_LETTERS_BY_PIECE = {piece: letter for letter, piece in _PIECES_BY_LETTER.items()}
_COORDINATES = re.compile(r"([a-i])(10|\d)-?([a-i])(10|\d)", re.IGNORECASE | re.ASCII)

TO_FEN_LETTERS = str.maketrans("HEhe", "NBnb")
"""The horse and the elephant may be written H and E, or N and B like their relatives in chess."""


def import_pyffish() -> Any:
    try:
        import pyffish
    except ImportError as error:
        raise missing_extra("pyffish", "xiangqi", error) from error
    return pyffish


def position_of(fen: str) -> Array:
    """Return an array of one position. Raise InputError if the FEN is malformed, or lacks one general for each side."""
    fields = dict(zip(("placement", "side", "castling", "en_passant", "clock", "number"), fen.split(), strict=False))
    placement = fields.get("placement", "").translate(TO_FEN_LETTERS)
    # A run of empty points becomes a "1" for each, so that every point has a character.
    ranks = re.sub(r"[2-9]", lambda run: "1" * int(run[0]), placement).split("/")
    has_right_shape = [len(rank) for rank in ranks] == [FILES] * RANKS
    if not has_right_shape or not set("".join(ranks)) <= _PIECES_BY_LETTER.keys():
        raise InputError(f"Bad FEN {fen!r}: xiangqi has ten ranks of nine points.")
    if placement.count("K") != 1 or placement.count("k") != 1:
        raise InputError(f"Impossible position {fen!r}: each side needs one general.")
    number = fields.get("number", "")

    position = np.zeros(1, XIANGQI_POSITION)
    position["board"] = [[_PIECES_BY_LETTER[letter] for letter in rank] for rank in reversed(ranks)]
    position["side"] = fields.get("side", "w").lower() == "b"
    position["fullmove_number"] = max(int(number), 1) if re.fullmatch(r"[0-9]{1,4}", number) else 1
    return position


def fen_of(position: np.void) -> str:
    ranks = ["".join(_LETTERS_BY_PIECE[piece] for piece in rank) for rank in position["board"][::-1].tolist()]
    placement = re.sub("1+", lambda run: str(len(run[0])), "/".join(ranks))
    side = "b" if position["side"] else "w"
    return f"{placement} {side} - - 0 {position['fullmove_number']}"


def move_between(origin: int, target: int) -> int:
    return origin + SQUARES * target


def _read_square(file: str, written_rank: str, first_rank: int) -> int | None:
    rank = int(written_rank) - first_rank
    return FILES * rank + _FILE_LETTERS.index(file.lower()) if 0 <= rank < RANKS else None


def read_coordinates(text: str, first_rank: int = 0) -> int | None:
    """Read a move such as "h2e2" or "H2-E2". `first_rank` is the number that the text gives Red's back rank."""
    match = _COORDINATES.fullmatch(text)
    if not match:
        return None
    origin_file, origin_rank, target_file, target_rank = match.groups()
    origin = _read_square(origin_file, origin_rank, first_rank)
    target = _read_square(target_file, target_rank, first_rank)
    if origin is None or target is None:
        return None
    return move_between(origin, target)


def _square_name(square: int, first_rank: int) -> str:
    rank, file = divmod(square, FILES)
    return f"{_FILE_LETTERS[file]}{rank + first_rank}"


def coordinates(move: int, first_rank: int = 0) -> str:
    """Write a move such as "h2e2". `first_rank` is the number to give Red's back rank."""
    target, origin = divmod(move, SQUARES)
    return _square_name(origin, first_rank) + _square_name(target, first_rank)


def play(position: np.void, move: int) -> None:
    """Make a move in place, without checking that it is legal."""
    target, origin = divmod(move, SQUARES)
    points = position["board"].reshape(-1)
    points[target] = points[origin]
    points[origin] = _EMPTY
    position["fullmove_number"] += position["side"]
    position["side"] ^= 1


def positions_before_moves(first_positions: list[Array], move_lists: list[Array]) -> Array:
    """Play each game's moves from its first position, which is an array of one. The moves are taken to be legal."""
    positions = np.empty(sum(map(len, move_lists)), XIANGQI_POSITION)
    row = 0
    for first_position, moves in zip(first_positions, move_lists, strict=True):
        position = first_position.copy()[0]
        for move in moves.tolist():
            positions[row] = position
            play(position, move)
            row += 1
    return positions


def policy_labels(positions: Array | np.void, moves: Array) -> Array:
    """Return the moves as the side to move in their positions sees them: Black's moves have their ranks reversed."""
    return np.where(positions["side"], flip_moves(moves, axis=0), moves)


@functools.lru_cache(maxsize=1 << 16)
def legal_moves(fen: str) -> Array:
    """Return a position's legal moves. They are cached, since pyffish is slow and each validation repeats its FENs."""
    written = import_pyffish().legal_moves(XIANGQI, fen, [])
    return np.array([read_coordinates(move, _PYFFISH_FIRST_RANK) for move in written], np.int16)


def count_legal(fen: str, moves: Sequence[int]) -> int:
    """Return how many of a game's moves come before the first illegal one."""
    pyffish = import_pyffish()
    written = [coordinates(move, _PYFFISH_FIRST_RANK) for move in moves]

    def has_illegal_move(plies: int) -> bool:
        try:
            pyffish.get_fen(XIANGQI, fen, written[:plies])
        except (ValueError, SystemError):  # Python may wrap pyffish's ValueError in a SystemError.
            return True
        return False

    if not has_illegal_move(len(moves)):
        return len(moves)
    # pyffish does not say which move is illegal, so bisection finds it.
    return bisect.bisect_left(range(len(moves)), True, key=lambda ply: has_illegal_move(ply + 1))
