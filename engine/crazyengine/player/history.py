"""A board's game in the form that the search takes: a first position, and the moves since."""

import chess

from crazyengine.jit import Array
from crazyengine.rules.boards import move_from_chess, position_from_board


class History:
    """Follows a game from one search to the next, so that each of its moves is checked and converted only once."""

    def __init__(self) -> None:
        self._begin(chess.Board())

    def follow(self, board: chess.Board) -> None:
        """Raises InputError for an impossible position."""
        root = board.root().copy()  # Without the copy, a crazyhouse root shares its pockets with the board's history.
        if _name_of(root) != self._root_name or board.move_stack[: len(self._followed)] != self._followed:
            self._begin(root)
        try:
            for move in board.move_stack[len(self._followed) :]:
                self._push(move)
                self._followed.append(move)
            # A program may have changed the board without a move, such as by setting the turn.
            if self._replayed.fen() != board.fen():
                self._begin(board.copy(stack=False))
        except BaseException:
            self._begin(chess.Board())
            raise

    def _begin(self, root: chess.Board) -> None:
        self.start: Array = position_from_board(root)
        self.moves: list[int] = []
        self._root_name = _name_of(root)
        self._replayed = root
        # These are the caller's own objects. Lists compare those by identity, which is far faster than by value.
        self._followed: list[chess.Move] = []

    def _push(self, move: chess.Move) -> None:
        if self._replayed.is_legal(move):
            self.moves.append(move_from_chess(move, self._replayed))
            self._replayed.push(move)
        else:
            # Kernels cannot play a null move or an illegal one, so for them the game starts after it.
            self._replayed.push(move)
            self.start = position_from_board(self._replayed)
            self.moves = []


def _name_of(board: chess.Board) -> str:
    return f"{board.uci_variant} {board.chess960} {board.fen()}"
