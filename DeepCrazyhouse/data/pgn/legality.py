"""Checking scanned games by playing them, which turns their tokens into legal moves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import mix_bits
from crazyengine.rules.checks import checkers
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES, NO_MOVE
from crazyengine.rules.outcome import outcome
from crazyengine.rules.play import play
from crazyengine.rules.position import POSITION, WHITE, Position
from crazyengine.rules.table import has_standard_rules
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.main_lines import MainLines
from DeepCrazyhouse.data.pgn.resolution import resolve_token
from DeepCrazyhouse.data.pgn.tokens import NULL_MOVE


class ResolvedMoves(NamedTuple):
    moves: Array  # the legal move for each token of the games that were played
    hashes: Array  # for each game, a hash of its moves, which decides its split


@kernel
def _result_on_board(position: Position, scratch: Array) -> int:
    """Return the result for White if no move is left, and otherwise NO_RESULT."""
    move_count = legal_moves(position, scratch)
    if move_count:
        return NO_RESULT
    result = outcome(position, move_count)
    return result if position.side == WHITE else -result


@inline
def _may_be_won(position: Position) -> bool:
    return not has_standard_rules(position) or checkers(position) != 0


@kernel
def _play_games(
    lines: MainLines, first_positions: Array, setup_ids: Array, resolved: ResolvedMoves, board: Array, scratch: Array
) -> None:
    """Play the games that are still kept on `board`, which is an array of one position."""
    position = board[0]
    for row in range(len(lines.games)):
        game = lines.games[row]
        game.result_on_board = NO_RESULT
        if game.skip_reason != reasons.KEPT:
            continue
        board[0] = first_positions[setup_ids[row]]
        move_hash = 0
        game.legal_plies = game.plies
        for i in range(game.first_move, game.first_move + game.plies):
            index = np.uint64(i)  # An unsigned index spares Numba's test for a negative one.
            token = int(lines.tokens[index])
            move = resolve_token(position, token, scratch)
            if move == NO_MOVE:
                game.skip_reason = reasons.NULL_MOVE if token == NULL_MOVE else reasons.ILLEGAL_MOVE
                game.fault_offset = lines.offsets[index]
                game.legal_plies = i - game.first_move
                break
            play(position, move)
            resolved.moves[index] = move
            move_hash = mix_bits(move_hash + move)
        resolved.hashes[row] = move_hash
        # Generating moves is costly, so it is done only where the answer may change the game's fate.
        if game.skip_reason == reasons.KEPT and (game.cut_offset or _may_be_won(position)):
            game.result_on_board = _result_on_board(position, scratch)


@dataclass(frozen=True)
class LegalityCheck:
    """Scanned games with their starting positions."""

    lines: MainLines
    first_positions: Array  # one for each distinct setup
    setup_ids: Array  # each game's index into `first_positions`

    def play_games(self) -> ResolvedMoves:
        """Play the games that are still kept, and note in `lines.games` how far each gets and how it ends."""
        resolved = ResolvedMoves(
            moves=np.empty(self.lines.games["plies"].sum(), np.int16),
            hashes=np.zeros(len(self.lines.games), np.int64),
        )
        board = np.zeros(1, POSITION)
        scratch = np.empty(MAX_MOVES, np.int16)
        _play_games(self.lines, self.first_positions, self.setup_ids, resolved, board, scratch)
        return resolved

    def legal_plies_with(self, row: int, tokens: Array) -> int:
        """Return how far a game would get if its moves were read as `tokens`. The game itself is not changed."""
        games = self.lines.games[[row]]
        games["first_move"] = 0
        games["skip_reason"] = reasons.KEPT
        lines = self.lines._replace(games=games, tokens=tokens.astype(np.int32))
        LegalityCheck(lines=lines, first_positions=self.first_positions, setup_ids=self.setup_ids[[row]]).play_games()
        return int(games["legal_plies"][0])
