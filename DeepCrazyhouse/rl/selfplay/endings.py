"""How self-play learns endings.

Games between equals seldom reach lopsided or bare positions, since one side resigns first. But people do. So some games
start from a position of an earlier one, from which pieces were taken at random.

A small search loses most drawn endings in which it stands worse, and a network would learn that they are lost. So the
defender gets a larger search.
"""

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.boards import board_from_position
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.play import play_sequence
from crazyengine.rules.position import POSITION
from crazyengine.rules.validation import validate_board
from crazyengine.search.selfplay import PlayedMoves
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.rl.selfplay.game_record import PlayedGame

_SHARES_KEPT = (0.2, 0.2, 0.3, 0.3, 0.9)  # Of a side's pawns, and of its other types of piece. One of these is drawn.
_SHARE_KEPT_OF_A_TYPE = 0.75
_SHARE_WITHOUT_PAWNS = 0.25
_SHARE_OF_EVEN_ENDINGS = 0.5  # Both sides keep the same types, as in a rook ending. Most draws are among these.

_MAX_PIECES_OF_AN_ENDING = 10
_ATTACKERS_VALUES = (0.1, 0.7)  # Below these, nobody has to defend. Above them, it is of no use.


def must_defend(played: PlayedMoves) -> Array:
    """Return whether each game is in an ending in which the side that moves next stands worse, but may hold."""
    lowest, highest = _ATTACKERS_VALUES
    return (played.piece_counts <= _MAX_PIECES_OF_AN_ENDING) & (lowest < played.values) & (played.values < highest)


def _board_at(game: PlayedGame, ply: int) -> chess.Board:
    positions = np.empty(ply + 1, POSITION)
    positions[0] = game.setup.position[0]
    play_sequence(positions, game.sheet.moves, np.empty(ply + 1, np.int64))
    return board_from_position(positions[ply])


def _chances_to_stay(rng: np.random.Generator) -> dict[chess.PieceType, float]:
    """Draw each type's chance. Whole types go, or an ending such as that of two knights would hardly ever arise."""
    share = rng.choice(_SHARES_KEPT)
    chances = {piece: _SHARE_KEPT_OF_A_TYPE * (rng.random() < share) for piece in chess.PIECE_TYPES}
    return chances | {chess.PAWN: share * (rng.random() > _SHARE_WITHOUT_PAWNS), chess.KING: 1}


def ending_of(game: PlayedGame, rng: np.random.Generator) -> Setup | None:
    """Thin out a position of the game. Returns None if it cannot be played from, or if drops rule out endings."""
    if find_variant(game.setup.variant).traits.recycles_pieces:
        return None
    board = _board_at(game, int(rng.integers(len(game.sheet.moves))))
    chances = {color: _chances_to_stay(rng) for color in chess.COLORS}
    if rng.random() < _SHARE_OF_EVEN_ENDINGS:
        chances[chess.BLACK] = chances[chess.WHITE]
    for square, piece in board.piece_map().items():
        if rng.random() >= chances[piece.color][piece.piece_type]:
            board.remove_piece_at(square)
    board.castling_rights = board.clean_castling_rights()
    board.ep_square = None
    board.halfmove_clock = 0
    try:
        validate_board(board)
    except InputError:
        return None
    return None if board.is_game_over() else Setup(game.setup.variant, board.fen(), board.chess960)
