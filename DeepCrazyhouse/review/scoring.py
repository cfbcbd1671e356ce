"""Scoring the positions of a game with a budget of nodes.

Each position is searched without the move that was played, since the rest of the game tells more about that move than
a search could. The scores are then backed up from the last position to the first, as in minimax. The nodes that a quick
first pass leaves over go mostly to the searches on which a jump of the score depends.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import chess.engine

from crazyengine.player.reports import info_of_ended_game
from DeepCrazyhouse.arena.game import claimable_draw
from DeepCrazyhouse.review.calibration import calibration_of
from DeepCrazyhouse.review.judgement import BLUNDER, winning_chances

_MAX_LINE_PLIES = 12
_GROWTH = 4  # A position that is searched again gets so many times its last nodes.
_FIRST_SHARE = 0.1  # Of the budget, for the first pass.
_DOUBT_JUMP = 0.2  # A jump of so much of the winning chances multiplies the doubt by e.
_PLIES_PER_SEARCH_OF_A_ROUND = 50  # Each round walks the whole game, so a long game has more searches in one.


class Analyser(Protocol):
    """What a review needs of an engine. Both `crazyengine.Engine` and python-chess's `SimpleEngine` have it."""

    def analyse(
        self, board: chess.Board, limit: chess.engine.Limit, *, game: object, root_moves: list[chess.Move] | None
    ) -> chess.engine.InfoDict: ...


class ScoredLine(NamedTuple):
    """A line of play from a position, and what it is worth."""

    score: chess.engine.PovScore  # Its `relative` is for the side to move.
    wdl: chess.engine.PovWdl | None  # None if the engine gives none.
    moves: list[chess.Move]  # There are none if the game is over.
    is_from_tables: bool = False

    @property
    def chances(self) -> float:
        """The winning chances of the side to move, from -1 to 1."""
        return winning_chances(self.score.relative)

    def preceded_by(self, move: chess.Move) -> "ScoredLine":
        """Return the line as it looks from the position before `move`."""
        mover = not self.score.turn
        score = self.score.pov(mover)
        mate = score.mate()
        if mate is not None:
            score = chess.engine.Mate(mate + 1 if self.chances < 0 else min(mate, -1))
        wdl = chess.engine.PovWdl(self.wdl.pov(mover), mover) if self.wdl else None
        moves = [move, *self.moves][:_MAX_LINE_PLIES]
        return ScoredLine(chess.engine.PovScore(score, mover), wdl, moves, self.is_from_tables)


class Alternatives(NamedTuple):
    """The move that was played in a position, beside the best of the others."""

    played: ScoredLine
    other: ScoredLine | None  # None if the move was forced.

    @property
    def best(self) -> ScoredLine:
        return self.other if self.other and self.other.score.relative > self.played.score.relative else self.played

    @property
    def loss(self) -> float:
        """The winning chances that the move gave away."""
        # A table's result can only be compared with the result that the search had expected.
        best = round(self.best.chances) if self.played.is_from_tables else self.best.chances
        return max(best - self.played.chances, 0.0)

    @property
    def doubt(self) -> float:
        """How much the move's mark may gain from more nodes: most after a jump, and little in a decided game."""
        if self.other is None:
            return 0.0
        jump = min(self.other.chances - self.played.chances, BLUNDER.min_loss)
        openness = 1 - min(self.best.chances**2, self.played.chances**2)
        return math.exp(jump / _DOUBT_JUMP) * openness


class LineFinder:
    """Searches the positions of the game that `board` is from. No search of another game affects them."""

    def __init__(self, engine: Analyser, board: chess.Board) -> None:
        self._engine = engine
        self._scale = calibration_of(engine, board).scale
        self._game = object()  # A new token makes the engine forget its earlier searches.

    def best(self, board: chess.Board, nodes: int, without: chess.Move | None = None) -> ScoredLine | None:
        """Return the best line, or None if there is no move but `without`, or if the engine insists on that one."""
        moves = [move for move in board.legal_moves if move != without]
        if not moves:
            return None
        limit = chess.engine.Limit(nodes=nodes)
        info = self._engine.analyse(board, limit, game=self._game, root_moves=moves if without else None)
        if info["pv"][0] == without:
            return None
        score = info["score"].relative
        is_from_tables = _is_from_tables(info)
        if (centipawns := score.score()) and not is_from_tables:
            score = chess.engine.Cp(round(self._scale * centipawns))
        line = info["pv"][:_MAX_LINE_PLIES]
        return ScoredLine(chess.engine.PovScore(score, board.turn), info.get("wdl"), line, is_from_tables)


def _is_from_tables(info: chess.engine.InfoDict) -> bool:
    """Return whether a score is a table's. Other engines also count hits that lie deep in the search."""
    if not info.get("tbhits") or "wdl" not in info:
        return False
    wdl = info["wdl"].relative
    return wdl.total() in (wdl.wins, wdl.draws, wdl.losses)


def _line_of_ended_game(board: chess.Board) -> ScoredLine | None:
    """Return the score of a game's last position if the rules decide it, where a draw may be claimed too."""
    if not (board.is_game_over() or claimable_draw(board)):
        return None
    score = info_of_ended_game(board)["score"]
    result = winning_chances(score.relative)
    wdl = chess.engine.Wdl(*(1000 * (result == each) for each in (1, 0, -1)))
    return ScoredLine(score, chess.engine.PovWdl(wdl, board.turn), [])


class GameScorer:
    """Scores the position `start` and those after each of the `moves`, with at most `nodes` for each on average."""

    def __init__(self, start: chess.Board, moves: Sequence[chess.Move], engine: Analyser, nodes: int) -> None:
        self._board = start.copy()
        self._first_ply = len(start.move_stack)
        self._moves = moves
        self._finder = LineFinder(engine, start)
        self._budget = nodes * (len(moves) + 1)
        self._spent = 0
        # By ply, for as long as another search could change the score.
        self._next_nodes = dict.fromkeys(range(len(moves) + 1), max(round(nodes * _FIRST_SHARE), 1))
        self._lines: dict[int, ScoredLine | None] = {}  # By ply, the best without the move that was played.

    def run(self, on_progress: Callable[[float], None]) -> tuple[list[Alternatives], ScoredLine]:
        """Return the choice at each move, and the line of the last position."""
        for ply in reversed(range(len(self._moves) + 1)):
            self._search(ply)
            on_progress(self._spent / self._budget)
        while doubtful := self._most_doubtful():
            for ply in filter(self._is_affordable, doubtful):
                self._search(ply)
                on_progress(self._spent / self._budget)
        on_progress(1.0)
        return self._choices(), self._last_line()

    def _search(self, ply: int) -> None:
        board = self._board_at(ply)
        nodes = self._next_nodes.pop(ply)
        played = self._moves[ply] if ply < len(self._moves) else None
        if played is None and (ended := _line_of_ended_game(board)):
            self._lines[ply] = ended
            return
        line = self._finder.best(board, nodes, without=played)
        self._lines[ply] = line
        if line:
            self._spent += nodes
            if not (line.score.is_mate() or line.is_from_tables):
                self._next_nodes[ply] = _GROWTH * nodes

    def _board_at(self, ply: int) -> chess.Board:
        while len(self._board.move_stack) > self._first_ply + ply:
            self._board.pop()
        for move in self._moves[len(self._board.move_stack) - self._first_ply : ply]:
            self._board.push(move)
        return self._board

    def _last_line(self) -> ScoredLine:
        line = self._lines[len(self._moves)]
        assert line, "A position without a move has ended the game."
        return line

    def _choices(self) -> list[Alternatives]:
        choices = []
        best = self._last_line()
        for ply in reversed(range(len(self._moves))):
            choices.append(Alternatives(best.preceded_by(self._moves[ply]), self._lines[ply]))
            best = choices[-1].best
        return choices[::-1]

    def _most_doubtful(self) -> list[int]:
        """Return the affordable plies whose next search settles the most doubt for each node, the latest first."""
        choices = self._choices()
        doubts = [*(choice.doubt for choice in choices), 0.0]
        source = len(choices)  # The ply whose search gives the played move its score.
        for ply, choice in reversed(list(enumerate(choices))):
            doubts[source] += choice.doubt
            if choice.best is choice.other:
                source = ply
        candidates = [ply for ply in self._next_nodes if doubts[ply] and self._is_affordable(ply)]
        count = 1 + len(choices) // _PLIES_PER_SEARCH_OF_A_ROUND
        chosen = heapq.nlargest(count, candidates, key=lambda ply: doubts[ply] / self._next_nodes[ply])
        return sorted(chosen, reverse=True)

    def _is_affordable(self, ply: int) -> bool:
        return self._spent + self._next_nodes[ply] <= self._budget
