"""The arrays in which the scanner describes the games of a chunk. Offsets count bytes from the start of the chunk."""

import mmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.pgn.tags import INDEXED_TAGS


class ScannedGame(Protocol):
    """One element of an array of SCANNED_GAME."""

    start: int  # the offset of the game's first byte
    tags_end: int  # the offset after its last tag, or `start` if it has none
    moves_end: int  # the offset of its result marker, or `end` if it has none
    end: int  # the offset after its result marker, or else where the next game may start
    tag_starts: Any  # for each of INDEXED_TAGS, the offset of its value
    tag_ends: Any  # for each of INDEXED_TAGS, the offset after its value, or 0 if the game lacks the tag

    first_move: int  # the index of its first move in the arrays of MainLines
    plies: int
    piece_letters: int  # a bit for each type of piece that a move names
    has_drop: int
    has_prose: int  # whether words stand among the moves, outside comments

    result_marker: int  # the result that is written after the moves, or NO_MARKER
    result_tag_agrees: int  # whether the Result tag is known to repeat the result marker
    cut_offset: int  # where its file ends, if that is within a line and before a result marker; otherwise 0

    first_eval: int  # the [%eval] before the first move, or NO_EVAL
    has_eval: int  # whether a move has an [%eval] in pawns
    has_ambiguous_score: int  # whether a comment has a score that may be White's or the mover's
    profile_offset: int  # where its [%evp] is, NO_PROFILE or PROFILE_UNKNOWN

    skip_reason: int  # a code of `reasons`, which is KEPT for a game that is not skipped
    fault_offset: int  # where the cause of `skip_reason` is

    # These two are known once the game has been played.
    legal_plies: int
    result_on_board: int  # the result for White if the last position has no legal move, otherwise NO_RESULT


NO_PROFILE = -1
PROFILE_UNKNOWN = -2

_FIELD_SHAPES = {"tag_starts": (len(INDEXED_TAGS),), "tag_ends": (len(INDEXED_TAGS),)}
SCANNED_GAME = np.dtype([(name, np.int32, _FIELD_SHAPES.get(name, ())) for name in ScannedGame.__annotations__])


def lazy_zeros(capacity: int, dtype: Any) -> Array:
    """Return an array of which most may stay unused. Only its pages that are written take memory.

    The allocator would place each such array somewhere else in its heap, and so in time touch all of it.
    """
    pages = mmap.mmap(-1, capacity * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype)


class MainLines(NamedTuple):
    """The games of a chunk, and the moves of their main lines end to end."""

    games: Array  # of SCANNED_GAME
    # These arrays have an entry for each move, and unused space after the last game.
    tokens: Array
    offsets: Array  # where the move is written
    evals: Array  # centipawns for White after the move, or NO_EVAL

    def moves_of(self, row: int) -> slice:
        """Return where a game lies in the arrays that have an entry for each move."""
        game = self.games[row]
        return slice(game["first_move"], game["first_move"] + game["plies"])
