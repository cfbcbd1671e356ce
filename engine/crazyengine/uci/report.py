"""The `info` and `bestmove` lines."""

import time

from crazyengine.encoding.value import centipawns
from crazyengine.rules.boards import move_to_chess
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line


def _wdl(line: Line) -> str:
    draw = min(line.draw, 1 - abs(line.value))
    win, loss = (round(500 * (1 - draw + sign * line.value)) for sign in (1, -1))
    loss = min(loss, 1000 - win)
    return f" wdl {win} {1000 - win - loss} {loss}"


class Reporter:
    def __init__(self, forest: Forest, chess960: bool, line_count: int, show_wdl: bool) -> None:
        self._forest, self._chess960, self._line_count, self._show_wdl = forest, chess960, line_count, show_wdl
        self._began, self._due = time.perf_counter(), 0.1

    def _spelt(self, moves: list[int]) -> list[str]:
        return [move_to_chess(move, self._chess960).uci() for move in moves]

    def _lines(self) -> list[Line]:
        """The move to play, then the other searched moves by score. An unsearched one has no score to show."""
        if self._line_count == 1:
            return self._forest.lines(0)
        lines = self._forest.lines(0, MAX_MOVES)
        searched = [line for line in lines[1:] if line.visits][: self._line_count - 1]
        # The sort is stable, so mates keep their order by length.
        return lines[:1] + sorted(searched, key=lambda line: -line.value)

    def info(self) -> list[str]:
        forest, seconds = self._forest, time.perf_counter() - self._began
        nodes = max(forest.simulations(0), 1)
        self._due = seconds + min(seconds, 1.0)
        texts = []
        for rank, line in enumerate(self._lines(), 1):
            score = f"cp {centipawns(line.value)}" if line.mate is None else f"mate {line.mate}"
            texts.append(
                f"info depth {nodes.bit_length()} seldepth {max(forest.deepest(0), 1)} multipv {rank} "
                f"score {score}{_wdl(line) * self._show_wdl} nodes {nodes} nps {int(nodes / seconds)} "
                f"hashfull {int(1000 * forest.fullness(0))} time {int(1000 * seconds)} "
                f"pv {' '.join(self._spelt(line.moves))}"
            )
        return texts

    def info_if_due(self) -> list[str]:
        return self.info() if time.perf_counter() - self._began >= self._due else []

    def best_move(self) -> str:
        """With the expected reply, if there is one."""
        return " ponder ".join(self._spelt(self._forest.lines(0)[0].moves[:2]))
