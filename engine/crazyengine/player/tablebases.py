"""Syzygy tablebases at the root: which moves hold the result, and what that result is."""

import os
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import chess
import chess.syzygy

from crazyengine.rules.variants import VARIANTS, variant_of

_FIFTY_MOVES = 100  # In plies.
_UNCONDITIONAL = 2  # The WDL of a win that the fifty-move rule cannot spoil, if the clock is at zero.
_ERRORS_OF_A_DAMAGED_TABLE = (OSError, ValueError, IndexError, struct.error)


class TableVerdict(NamedTuple):
    result: int  # 1, 0 or -1 for the side to move, with the fifty-move rule.
    moves: list[chess.Move]  # Those that hold it. A winner's make the quickest progress, and a loser's the slowest.
    hits: int  # So many positions were looked up.


class _Rank(NamedTuple):
    """What a move is worth to the side that plays it. More is better."""

    result: int
    result_without_clock: int  # The opponent may yet go wrong in a game that only the fifty-move rule draws.
    progress: int  # The plies to the next capture, pawn move or mate. They are negative for the winner.


def _rank_of_last_move(tables: chess.syzygy.Tablebase, board: chess.Board) -> _Rank:
    """Raises KeyError if the position's WDL is not in the tables."""
    if outcome := board.outcome():
        result = 0 if outcome.winner is None else -1 if outcome.winner == board.turn else 1
        return _Rank(result, result, 0)
    wdl = -tables.probe_wdl(board)
    if board.is_repetition() or (wdl > 0 and board.can_claim_threefold_repetition()):
        return _Rank(0, 0, 0)
    sign = (wdl > 0) - (wdl < 0)
    # Without DTZ tables, the search has to find the way.
    plies = abs(tables.get_dtz(board) or 1) if wdl and board.halfmove_clock else 0
    is_in_time = abs(wdl) == _UNCONDITIONAL and board.halfmove_clock + plies <= _FIFTY_MOVES
    return _Rank(sign * is_in_time, sign, -sign * (plies + 1))


class Tablebases:
    """The tables in some folders, which `path` lists as PATH does.

    A bad folder or table is only reported through `notify`, since lichess-bot names a folder whether it exists or not.
    """

    def __init__(self, path: str, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._of_variant: dict[str, chess.syzygy.Tablebase] = {}
        for name in filter(None, path.split(os.pathsep)):
            try:
                if not self._add_folder(str(Path(name).expanduser())):
                    notify(f"The folder {name} has no Syzygy tables, such as KQvK.rtbw.")
            except (OSError, RuntimeError):  # The latter is for ~ with an unknown user.
                # xboard always names a folder, and takes the system's "No such file" for a failed start.
                notify(f"The Syzygy folder {name} is missing or cannot be read.")

    def _add_folder(self, folder: str) -> bool:
        has_tables = False
        for name, variant in VARIANTS.items():
            tables = self._of_variant.get(name) or chess.syzygy.Tablebase(VariantBoard=variant.board_class)
            if tables.add_directory(folder):
                self._of_variant[name] = tables
                has_tables = True
        return has_tables

    def verdict(self, board: chess.Board, root_moves: Sequence[chess.Move]) -> TableVerdict | None:
        """Judge these moves, or else all. Returns None unless the tables cover the position after each of them."""
        tables = self._of_variant.get(variant_of(board).name)
        if tables is None or board.occupied.bit_count() > chess.syzygy.TBPIECES:
            return None
        board = board.copy()
        ranks = {}
        try:
            for move in root_moves or list(board.legal_moves):
                board.push(move)
                ranks[move] = _rank_of_last_move(tables, board)
                board.pop()
        except KeyError:
            return None
        except _ERRORS_OF_A_DAMAGED_TABLE as error:
            self._notify(f"A Syzygy table that {chess.syzygy.calc_key(board)} needs is damaged: {error}")
            return None
        best = max(ranks.values())
        return TableVerdict(best.result, [move for move in ranks if ranks[move] == best], hits=len(ranks))
