"""A game in progress, refereed by python-chess, except that the engine's rule says when the material is too little."""

import chess
import chess.pgn
from chess.variant import CrazyhouseBoard

from crazyengine.jit import interpret
from crazyengine.rules.boards import EncodedGame, position_from_board
from crazyengine.rules.dead_positions import is_insufficient_material
from crazyengine.rules.variant_board import VariantBoard
from DeepCrazyhouse.arena.time_control import TimeControl

MAX_PLIES = 600  # A game that lasts this long is adjudicated a draw.

_WHITE_WINS = "1-0"
_BLACK_WINS = "0-1"
_DRAW = "1/2-1/2"
_UNFINISHED = "*"
_SCORE_OF_WHITE = {_WHITE_WINS: 1.0, _DRAW: 0.5, _BLACK_WINS: 0.0}


def _has_too_little_material(board: chess.Board) -> bool:
    if board.queens or isinstance(board, CrazyhouseBoard | VariantBoard):  # This spares most positions the conversion.
        return False
    # The kernel is interpreted, so that the page never waits for the compiler.
    return interpret(is_insufficient_material)(position_from_board(board)[0])


def outcome_of(board: chess.Board) -> chess.Outcome | None:
    """Return what `board.outcome()` does, but with Lichess's rule for insufficient material."""
    outcome = board.outcome()
    if outcome and outcome.termination != chess.Termination.INSUFFICIENT_MATERIAL:
        return outcome
    if _has_too_little_material(board):
        return chess.Outcome(chess.Termination.INSUFFICIENT_MATERIAL, winner=None)
    # python-chess stops at its own rule for the material, before it has looked for a stalemate.
    return chess.Outcome(chess.Termination.STALEMATE, winner=None) if outcome and board.is_stalemate() else None


def claimable_draw(board: chess.Board) -> str | None:
    """Return the ground on which a player could claim a draw, in a game that has no outcome."""
    if isinstance(board, VariantBoard):  # It ends such a game by itself.
        return None
    if board.is_fifty_moves():
        return "fifty moves"
    return "threefold repetition" if board.is_repetition() else None


def can_win(board: chess.Board, color: chess.Color) -> bool:
    """Return whether a side has the material to win. If not, its opponent's flag is only a draw."""
    if _has_too_little_material(board):
        return False
    return isinstance(board, CrazyhouseBoard) or not board.has_insufficient_material(color)


class Game(EncodedGame):
    """The board, the clocks and the result of a game that begins with the moves of `opening`.

    Draws that a player could claim, by threefold repetition or the fifty-move rule, end the game at once.
    With time odds, `time_control` is White's, and Black has `black_time_control`.
    """

    def __init__(
        self,
        opening: chess.Board,
        time_control: TimeControl | None = None,
        black_time_control: TimeControl | None = None,
    ) -> None:
        super().__init__(opening.root())
        self.time_controls = {chess.WHITE: time_control, chess.BLACK: black_time_control or time_control}
        self.clocks = {color: control.seconds if control else 0.0 for color, control in self.time_controls.items()}
        self._timed_moves = dict.fromkeys(chess.COLORS, 0)  # The opening's moves do not count.

        self.result = _UNFINISHED
        self.termination = ""  # Why the game ended, as in PGN's Termination tag.
        self.forfeited_by: chess.Color | None = None

        for move in opening.move_stack:
            self.push(move)

    @property
    def is_over(self) -> bool:
        return self.result != _UNFINISHED

    @property
    def time_control(self) -> TimeControl | None:
        """The time control of the side to move."""
        return self.time_controls[self.board.turn]

    def increment(self, color: chess.Color) -> float:
        control = self.time_controls[color]
        return control.increment if control else 0.0

    @property
    def moves_to_go(self) -> int | None:
        """UCI's `movestogo`: the moves that the side to move must make before it gets more time, this one included."""
        if not self.time_control or not self.time_control.moves:
            return None
        period = self.time_control.moves
        return period - self._timed_moves[self.board.turn] % period

    def push(self, move: chess.Move) -> None:
        """Make a move without touching the clocks, and judge the new position."""
        super().push(move)
        outcome = outcome_of(self.board)
        if outcome:
            self._set_result(outcome.result(), outcome.termination.name.lower().replace("_", " "))
        elif claim := claimable_draw(self.board):
            self._set_result(_DRAW, claim)
        elif len(self.moves) >= MAX_PLIES:
            self._set_result(_DRAW, "length limit")
        else:
            # An opening or a puzzle's solution may go on past a draw that could have been claimed.
            self._set_result(_UNFINISHED, "")

    def play(self, move: chess.Move, seconds: float) -> None:
        """Make a move that took `seconds` to find, unless the mover's clock has run out by then."""
        mover = self.board.turn
        if self.time_control:
            if seconds > self.clocks[mover]:
                self.time_out()
                return
            self.clocks[mover] += self.time_control.increment - seconds
            if self.moves_to_go == 1:
                self.clocks[mover] += self.time_control.seconds
            self._timed_moves[mover] += 1
        self.push(move)

    def time_out(self) -> None:
        """End the game on time. The side to move loses, unless its opponent lacks the material to win."""
        if not can_win(self.board, not self.board.turn):
            self._set_result(_DRAW, "time forfeit against insufficient material")
        else:
            self.forfeit("time forfeit")

    def forfeit(self, cause: str) -> None:
        """End the game as a loss for the side to move."""
        self.forfeited_by = self.board.turn
        self._set_result(_BLACK_WINS if self.board.turn == chess.WHITE else _WHITE_WINS, cause)

    def score(self, color: chess.Color) -> float:
        """What one side scored in the finished game: 1, 0.5 or 0."""
        score_of_white = _SCORE_OF_WHITE[self.result]
        return score_of_white if color == chess.WHITE else 1 - score_of_white

    def pgn(self, white: str, black: str, round_number: int) -> str:
        game = chess.pgn.Game.from_board(self.board.copy())
        game.headers.update(
            White=_on_one_line(white),
            Black=_on_one_line(black),
            Event="Engine match",
            Round=str(round_number),
            Result=self.result,
            Termination=self.termination,
        )
        white_control = self.time_controls[chess.WHITE]
        black_control = self.time_controls[chess.BLACK]
        if white_control and white_control == black_control:
            game.headers["TimeControl"] = white_control.tag
        elif white_control and black_control:
            # These are Cute Chess's tags for time odds.
            game.headers.update(WhiteTimeControl=white_control.tag, BlackTimeControl=black_control.tag)
        return game.accept(chess.pgn.StringExporter())

    def _set_result(self, result: str, termination: str) -> None:
        self.result = result
        self.termination = termination


def _on_one_line(name: str) -> str:
    """Replace the line breaks that a player's path or command may hold, and a PGN tag may not."""
    return " ".join(name.split())
