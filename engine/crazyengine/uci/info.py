"""The `info` and `bestmove` lines of a search."""

import time

from crazyengine.encoding.value import centipawns
from crazyengine.rules.boards import move_to_chess
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line

# The time between two reports starts at the first of these, and doubles until it reaches the second.
_SECONDS_TO_FIRST_REPORT = 0.1
_MOST_SECONDS_BETWEEN_REPORTS = 1.0


def _wdl_per_mille(line: Line) -> str:
    # The value is win minus loss. A network with separate value and WDL heads may give more draws than that leaves.
    draw = min(line.draw, 1 - abs(line.value))
    win = round(500 * (1 - draw + line.value))
    loss = min(round(500 * (1 - draw - line.value)), 1000 - win)
    return f"{win} {1000 - win - loss} {loss}"


class SearchReporter:
    """Reports on the search in a forest's first tree. Its clock starts when it is made."""

    def __init__(self, forest: Forest, chess960: bool, multipv: int, show_wdl: bool) -> None:
        self._forest = forest
        self._chess960 = chess960
        self._multipv = multipv
        self._show_wdl = show_wdl
        self._began = time.perf_counter()
        self._next_report = _SECONDS_TO_FIRST_REPORT

    def info(self) -> list[str]:
        """One `info` line for each move that is shown."""
        forest = self._forest
        seconds = time.perf_counter() - self._began
        self._next_report = seconds + min(seconds, _MOST_SECONDS_BETWEEN_REPORTS)
        nodes = max(forest.simulations(0), 1)
        depths = f"depth {nodes.bit_length()} seldepth {max(forest.deepest(0), 1)}"
        effort = (
            f"nodes {nodes} nps {int(nodes / seconds)} hashfull {int(1000 * forest.fullness(0))} "
            f"time {int(1000 * seconds)}"
        )
        return [
            f"info {depths} multipv {rank} {self._score(line)} {effort} pv {' '.join(self._in_uci(line.moves))}"
            for rank, line in enumerate(self._shown_lines(), 1)
        ]

    def info_if_due(self) -> list[str]:
        is_due = time.perf_counter() - self._began >= self._next_report
        return self.info() if is_due else []

    def best_move(self) -> str:
        """What follows `bestmove`: the move to play, and the expected reply if there is one."""
        (best,) = self._forest.lines(0)
        return " ponder ".join(self._in_uci(best.moves[:2]))

    def _shown_lines(self) -> list[Line]:
        """The move to play, then the other searched moves by score. An unsearched move has no score to show."""
        if self._multipv == 1:
            return self._forest.lines(0)
        lines = self._forest.lines(0, MAX_MOVES)
        searched = [line for line in lines[1:] if line.visits][: self._multipv - 1]
        # The sort is stable, so mates keep their order by length.
        return lines[:1] + sorted(searched, key=lambda line: -line.value)

    def _score(self, line: Line) -> str:
        score = f"score cp {centipawns(line.value)}" if line.mate is None else f"score mate {line.mate}"
        return f"{score} wdl {_wdl_per_mille(line)}" if self._show_wdl else score

    def _in_uci(self, moves: list[int]) -> list[str]:
        return [move_to_chess(move, self._chess960).uci() for move in moves]
