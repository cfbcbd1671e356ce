"""A game in the form that the search takes: a first position, and the moves since."""

import chess

from crazyengine.rules.boards import move_from_chess, position_from_board


class EncodedGame:
    """A `board`, which is only to be moved by `push`, and its `start` and `moves` in the kernels' encoding."""

    def __init__(self, root: chess.Board) -> None:
        """Start at a board without moves. Raises InputError for an impossible position."""
        self.board = root.copy()  # Without the copy, a crazyhouse root shares its pockets with its game's history.
        self.start = position_from_board(root)
        self.moves: list[int] = []

    def push(self, move: chess.Move) -> None:
        if self.board.is_legal(move):
            self.moves.append(move_from_chess(move, self.board))
            self.board.push(move)
        else:
            # Kernels cannot play a null move or an illegal one, so for them the game starts after it.
            self.board.push(move)
            self.start = position_from_board(self.board)
            self.moves = []


class GameFollower:
    """Follows a caller's board from one search to the next, so that each move is checked and converted only once."""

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
    return f"{board.uci_variant} {board.chess960} {board.fen()}"
