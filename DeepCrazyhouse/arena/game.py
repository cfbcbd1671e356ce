"""A game in progress, refereed by python-chess."""

import chess
import chess.pgn

from crazyengine.rules.boards import move_from_chess, position_from_board
from DeepCrazyhouse.arena.time_control import TimeControl

MAX_PLIES = 600  # a game that is still going then is a draw


class Game:
    def __init__(self, opening: chess.Board, control: TimeControl | None = None) -> None:
        self.board = opening.root().copy()
        self.start = position_from_board(self.board)
        self.moves: list[int] = []  # as a search takes them
        self.control = control
        self.clocks = dict.fromkeys(chess.COLORS, control.seconds if control else 0.0)
        self._clocked_moves = dict.fromkeys(chess.COLORS, 0)  # the opening's do not count
        self.result, self.ending = "*", ""
        self.forfeited_by: chess.Color | None = None
        for move in opening.move_stack:
            self.push(move)

    @property
    def is_over(self) -> bool:
        return self.result != "*"

    @property
    def moves_to_go(self) -> int | None:
        """Those of the side to move until its clock is refilled, this one included."""
        if not self.control or not self.control.moves:
            return None
        return self.control.moves - self._clocked_moves[self.board.turn] % self.control.moves

    def push(self, move: chess.Move) -> None:
        board = self.board
        self.moves.append(move_from_chess(move, board))
        board.push(move)
        if outcome := board.outcome():
            self.result, self.ending = outcome.result(), outcome.termination.name.lower().replace("_", " ")
        elif board.is_repetition() or board.is_fifty_moves():
            self.result, self.ending = "1/2-1/2", "fifty moves" if board.is_fifty_moves() else "threefold repetition"
        elif len(self.moves) >= MAX_PLIES:
            self.result, self.ending = "1/2-1/2", "length limit"
        else:
            self.result, self.ending = "*", ""

    def play(self, move: chess.Move, seconds: float) -> None:
        """The side to move answers after so long."""
        mover = self.board.turn
        if self.control:
            if seconds > self.clocks[mover]:
                self.overstep()
                return
            self.clocks[mover] += self.control.increment - seconds
            if self.moves_to_go == 1:
                self.clocks[mover] += self.control.seconds
            self._clocked_moves[mover] += 1
        self.push(move)

    def overstep(self) -> None:
        """The side to move is out of time. It loses, unless its opponent lacks the material to win."""
        if self.board.has_insufficient_material(not self.board.turn):
            self.result = "1/2-1/2"
            self.ending = "time forfeit against insufficient material"
        else:
            self.forfeit("time forfeit")

    def forfeit(self, cause: str) -> None:
        """The side to move loses."""
        self.result, self.ending, self.forfeited_by = "0-1" if self.board.turn else "1-0", cause, self.board.turn

    def score(self, color: chess.Color) -> float:
        white = {"1-0": 1.0, "0-1": 0.0, "1/2-1/2": 0.5}[self.result]
        return white if color == chess.WHITE else 1 - white

    def pgn(self, white: str, black: str, number: int) -> str:
        game = chess.pgn.Game.from_board(self.board.copy())
        names = {side: " ".join(name.split()) for side, name in (("White", white), ("Black", black))}
        game.headers.update(names, Event="Engine match", Round=str(number), Result=self.result, Termination=self.ending)
        if self.control:
            game.headers["TimeControl"] = self.control.tag
        return game.accept(chess.pgn.StringExporter())
