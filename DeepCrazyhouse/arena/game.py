"""A game in progress, refereed by python-chess."""

from dataclasses import dataclass

import chess
import chess.pgn

from crazyengine.errors import InputError
from crazyengine.rules.boards import move_from_chess, position_from_board

MAX_PLIES = 600  # a game that is still going then is a draw


@dataclass(frozen=True)
class TimeControl:
    seconds: float
    increment: float

    @classmethod
    def parse(cls, text: str) -> "TimeControl":
        base, _, increment = text.partition("+")
        try:
            control = cls(float(base), float(increment or 0))
        except ValueError:
            control = cls(0, 0)
        if not (0 < control.seconds < 1e9 and 0 <= control.increment < 1e9):
            raise InputError(f"A time control is SECONDS+INCREMENT, such as 10+0.1, not {text!r}.")
        return control


class Game:
    def __init__(self, opening: chess.Board, control: TimeControl | None = None) -> None:
        self.board = opening.root().copy()
        self.start = position_from_board(self.board)
        self.moves: list[int] = []  # as a search takes them
        self.control = control
        self.clocks = dict.fromkeys(chess.COLORS, control.seconds if control else 0.0)
        self.result, self.ending = "*", ""
        self.forfeited_by: chess.Color | None = None
        for move in opening.move_stack:
            self.push(move)

    @property
    def is_over(self) -> bool:
        return self.result != "*"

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
        if self.control:
            if seconds > self.clocks[self.board.turn]:
                self.forfeit("time forfeit")
                return
            self.clocks[self.board.turn] += self.control.increment - seconds
        self.push(move)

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
            game.headers["TimeControl"] = f"{self.control.seconds:g}+{self.control.increment:g}"
        return game.accept(chess.pgn.StringExporter())
