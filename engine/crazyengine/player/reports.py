"""What a search has found, as the dictionaries of `chess.engine`."""

import time

import chess.engine

from crazyengine.encoding.value import centipawns
from crazyengine.player.depth import depth_of_simulations
from crazyengine.player.tablebases import TableVerdict
from crazyengine.rules.boards import move_to_chess
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line

# The time between two reports starts at the first of these, and doubles until it reaches the second.
_SECONDS_TO_FIRST_REPORT = 0.1
_MAX_SECONDS_BETWEEN_REPORTS = 1.0

_CENTIPAWNS_OF_A_TABLE_WIN = 20_000  # As Stockfish shows it.


class MoveInfo(chess.engine.InfoDict, total=False):
    """An InfoDict, with the statistics of its line's first move."""

    prior: float  # As the search uses it, after the policy's temperature.
    visits: int
    q: float  # From -1 to 1, for the side that plays the move.


def _wdl(line: Line) -> chess.engine.Wdl:
    # A network with separate value and WDL heads may give more draws than its value leaves room for.
    draw = min(line.draw, 1 - abs(line.expectation))
    win = round(500 * (1 - draw + line.expectation))
    loss = min(round(500 * (1 - draw - line.expectation)), 1000 - win)
    return chess.engine.Wdl(win, 1000 - win - loss, loss)


def _show_verdict(info: MoveInfo, verdict: TableVerdict) -> None:
    """Put the tables' result in place of the search's opinion of a move that holds it. A proven mate says more."""
    info["tbhits"] = verdict.hits
    if info["pv"][0] not in verdict.moves or (verdict.result and info["score"].is_mate()):
        return
    turn = info["score"].turn
    wins, draws, losses = (1000 * (verdict.result == result) for result in (1, 0, -1))
    info["score"] = chess.engine.PovScore(chess.engine.Cp(_CENTIPAWNS_OF_A_TABLE_WIN * verdict.result), turn)
    info["wdl"] = chess.engine.PovWdl(chess.engine.Wdl(wins, draws, losses), turn)
    info["q"] = float(verdict.result)


class SearchReporter:
    """Reports on the search of `board` in a forest's first tree. Its clock starts when it is made."""

    def __init__(self, forest: Forest, board: chess.Board, multipv: int, verdict: TableVerdict | None = None) -> None:
        self._verdict = verdict
        self._forest = forest
        self._board = board
        self._multipv = multipv
        self._began = time.perf_counter()
        self._next_report = _SECONDS_TO_FIRST_REPORT

    @property
    def is_due(self) -> bool:
        return time.perf_counter() - self._began >= self._next_report

    def infos(self, first: Line | None = None) -> list[MoveInfo]:
        """Report on the move to play, which is `first` or else the best, and then on the others shown, by score."""
        first = first or self._forest.lines(0)[0]
        if self._multipv == 1:
            return self._infos_of([first])
        # An unsearched move has no score to show.
        others = [line for line in self._forest.lines(0, MAX_MOVES) if line.visits and line.moves[0] != first.moves[0]]
        # The sort is stable, so mates keep their order by length.
        return self._infos_of([first, *sorted(others[: self._multipv - 1], key=lambda line: -line.value)])

    def visited_moves(self) -> list[MoveInfo]:
        best, *others = self._forest.lines(0, MAX_MOVES)
        return self._infos_of([best, *(line for line in others if line.visits)])

    def _infos_of(self, lines: list[Line]) -> list[MoveInfo]:
        forest = self._forest
        seconds = time.perf_counter() - self._began
        self._next_report = seconds + min(seconds, _MAX_SECONDS_BETWEEN_REPORTS)
        nodes = max(forest.simulations(0), 1)
        depth = depth_of_simulations(nodes, forest.evaluator)
        root_moves = forest.root_moves(0)
        priors = dict(zip(root_moves.moves.tolist(), root_moves.priors.tolist(), strict=True))
        infos = []
        for rank, line in enumerate(lines, 1):
            score = chess.engine.Cp(centipawns(line.value)) if line.mate is None else chess.engine.Mate(line.mate)
            info = MoveInfo(
                depth=depth,
                seldepth=max(forest.seldepth(0), 1),
                multipv=rank,
                score=chess.engine.PovScore(score, self._board.turn),
                wdl=chess.engine.PovWdl(_wdl(line), self._board.turn),
                nodes=nodes,
                nps=int(nodes / seconds),
                hashfull=int(1000 * forest.fullness(0)),
                time=seconds,
                pv=[move_to_chess(move, self._board.chess960) for move in line.moves],
                prior=priors[line.moves[0]],
                visits=line.visits,
                q=line.value,
            )
            if self._verdict:
                _show_verdict(info, self._verdict)
            infos.append(info)
        return infos


def info_of_ended_game(board: chess.Board) -> MoveInfo:
    """Report on a position without a legal move. In antichess, that is a win."""
    outcome = board.outcome()
    score: chess.engine.Score = chess.engine.Cp(0)
    q = 0.0
    if outcome and outcome.winner is not None:
        has_won = outcome.winner == board.turn
        score = chess.engine.MateGiven if has_won else chess.engine.Mate(0)
        q = 1.0 if has_won else -1.0
    return MoveInfo(depth=0, nodes=0, score=chess.engine.PovScore(score, board.turn), q=q)
