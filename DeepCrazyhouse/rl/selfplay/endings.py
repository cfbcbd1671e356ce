"""Endings for self-play to start from: positions of an earlier game, from which pieces were taken at random.

Games between equals seldom reach such lopsided or bare positions, since one side resigns first. But people do.
"""

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.rules.boards import board_from_position
from crazyengine.rules.play import play_sequence
from crazyengine.rules.position import POSITION
from crazyengine.rules.validation import validate_board
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame

_SHARES_OF_PIECES_KEPT = (0.1, 0.2, 0.3, 0.9)  # Each side draws one of these.


def _board_at(game: PlayedGame, ply: int) -> chess.Board:
    positions = np.empty(ply + 1, POSITION)
    positions[0] = game.setup.position[0]
    play_sequence(positions, game.sheet.moves, np.empty(ply + 1, np.int64))
    return board_from_position(positions[ply])


def ending_of(game: PlayedGame, rng: np.random.Generator) -> Setup | None:
    """Thin out a position of the game. Returns None if it cannot be played from, or if drops rule out endings."""
    if game.setup.variant == "crazyhouse":
        return None
    board = _board_at(game, int(rng.integers(len(game.sheet.moves))))
    for color in chess.COLORS:
        kept_share = rng.choice(_SHARES_OF_PIECES_KEPT)
        for square in chess.SquareSet(board.occupied_co[color] & ~board.kings):
            if rng.random() > kept_share:
                board.remove_piece_at(square)
    board.castling_rights = board.clean_castling_rights()
    board.ep_square = None
    board.halfmove_clock = 0
    try:
        validate_board(board)
    except InputError:
        return None
    return None if board.is_game_over() else Setup(game.setup.variant, board.fen(), board.chess960)
