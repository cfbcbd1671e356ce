"""Following a caller's board from one search to the next, so that each move is checked and converted only once."""

import chess

from crazyengine.rules.boards import EncodedGame
from crazyengine.rules.variants import variant_of


class GameFollower:
    def __init__(self) -> None:
        self._begin(chess.Board())

    def follow(self, board: chess.Board) -> EncodedGame:
        """Return the board's game. Raises InputError for an impossible position."""
        root = board.root()
        if _name_of(root) != self._root_name or board.move_stack[: len(self._followed)] != self._followed:
            self._begin(root)
        try:
            for move in board.move_stack[len(self._followed) :]:
                self._game.push(move)
                self._followed.append(move)
            # A program may have changed the board without a move, such as by setting the turn.
            if self._game.board.fen() != board.fen():
                self._begin(board.copy(stack=False))
        except BaseException:
            self._begin(chess.Board())
            raise
        return self._game

    def _begin(self, root: chess.Board) -> None:
        self._game = EncodedGame(root)
        self._root_name = _name_of(root)
        # These are the caller's own objects. Lists compare those by identity, which is far faster than by value.
        self._followed: list[chess.Move] = []


def _name_of(board: chess.Board) -> str:
    return f"{variant_of(board).name} {board.chess960} {board.fen()}"
