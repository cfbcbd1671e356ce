"""Playing the scanned games, which turns their tokens into legal moves."""

from dataclasses import dataclass

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.bitboards import mix_bits
from crazyengine.rules.checks import checkers
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES, NO_MOVE
from crazyengine.rules.outcome import outcome
from crazyengine.rules.play import play
from crazyengine.rules.position import WHITE, Position
from crazyengine.rules.variants import has_standard_rules
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.notation import PASS, resolve
from DeepCrazyhouse.data.pgn.scanner import Scan


@kernel
def _final_result(p: Position, scratch: Array) -> int:
    """The result for White if no move is left, else NO_RESULT."""
    moves = legal_moves(p, scratch)
    if moves:
        return NO_RESULT
    result = outcome(p, moves)
    return result if p.side == WHITE else -result


@inline
def _may_be_won(p: Position) -> bool:
    return not has_standard_rules(p) or checkers(p) != 0


@kernel
def _play_games(scan: Scan, setups: Array, setup_ids: Array, moves: Array, hashes: Array, scratch: Array) -> None:
    """The last element of `setups` is the board to play on."""
    for row in range(len(scan.games)):
        game = scan.games[row]
        game.on_board = NO_RESULT
        if game.reason != reasons.KEPT:
            continue
        setups[-1] = setups[setup_ids[row]]
        p = setups[-1]
        move_hash = 0
        game.legal_plies = game.plies
        for n in range(game.first_token, game.first_token + game.plies):
            slot = np.uint64(n)  # an unsigned index spares the test for a negative one
            move = resolve(p, scan.tokens[slot], scratch)
            if move == NO_MOVE:
                game.reason = reasons.NULL_MOVE if scan.tokens[n] == PASS else reasons.ILLEGAL_MOVE
                game.reason_at = scan.places[n]
                game.legal_plies = n - game.first_token
                break
            play(p, move)
            moves[slot] = move
            move_hash = mix_bits(move_hash + move)
        hashes[row] = move_hash
        if game.reason == reasons.KEPT and (game.cut_at or _may_be_won(p)):
            game.on_board = _final_result(p, scratch)


@dataclass(frozen=True)
class Replay:
    scan: Scan
    boards: Array  # the starting positions, and a spare one to play on
    setup_ids: Array  # each game's place in `boards`

    def run(self) -> tuple[Array, Array]:
        """Play the games that are still kept and note how each ends. Gives a move a token and a hash a game."""
        moves = np.empty(len(self.scan.tokens), np.int16)
        hashes = np.zeros(len(self.scan.games), np.int64)
        _play_games(self.scan, self.boards, self.setup_ids, moves, hashes, np.empty(MAX_MOVES, np.int16))
        return moves, hashes

    def span(self, row: int) -> slice:
        """Where a game lies in the arrays that have an entry for each move."""
        game = self.scan.games[row]
        return slice(game["first_token"], game["first_token"] + game["plies"])

    def legal_plies_of(self, row: int, tokens: Array) -> int:
        """How far a game would get if its moves were read as `tokens`."""
        game = self.scan.games[[row]]
        game["first_token"] = 0
        game["reason"] = reasons.KEPT
        trial = self.scan._replace(games=game, tokens=tokens.astype(np.int32))
        Replay(trial, self.boards, self.setup_ids[[row]]).run()
        return int(game["legal_plies"][0])
