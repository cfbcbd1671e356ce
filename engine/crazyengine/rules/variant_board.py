"""Boards of python-chess for the variants that it does not know. They ask the kernels for every rule."""

from collections.abc import Hashable, Iterator
from typing import ClassVar

import chess
import numpy as np
from chess import BB_ALL, Bitboard, Color, Move, Outcome, Square, Termination
from chess.variant import CrazyhouseBoard, CrazyhousePocket, ThreeCheckBoard

from crazyengine.jit import Array
from crazyengine.rules.boards import move_from_chess, move_to_chess, set_board, unchecked_position
from crazyengine.rules.checks import checkers
from crazyengine.rules.fen_parts import split_fen
from crazyengine.rules.goals import ONGOING, variant_outcome
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.outcome import outcome
from crazyengine.rules.play import play, position_key
from crazyengine.rules.playable import is_playable, usable_castling
from crazyengine.rules.record import GameValue, Rules
from crazyengine.rules.traits import Traits
from crazyengine.rules.variants import Variant

_START = "start"  # As a FEN, this stands for the variant's start position.
_BY_VARIANT_RULE = {
    GameValue.WIN: Termination.VARIANT_WIN,
    GameValue.DRAW: Termination.VARIANT_DRAW,
    GameValue.LOSS: Termination.VARIANT_LOSS,
}


class VariantBoard(chess.Board):
    """A `chess.Board` that follows the record of its `variant`.

    Repetition and the rule of 50 moves end a game without a claim. Pseudo-legal moves are the legal ones, and an
    impossible position has none.
    """

    variant: ClassVar[Variant]

    tbw_suffix = tbz_suffix = None

    def __init__(self, fen: str | None = _START, *, chess960: bool = False) -> None:
        super().__init__(self.starting_fen if fen == _START else fen, chess960=chess960)

    def reset(self) -> None:
        self.set_fen(self.starting_fen)

    def set_fen(self, fen: str) -> None:
        parts = split_fen(fen)
        if parts.pockets and not isinstance(self, CrazyhouseBoard):
            raise ValueError(f"{self.uci_variant} has no pockets: {fen!r}")
        chess.Board.set_fen(self, parts.chess_fen)
        if not self.variant.traits.marks_promoted:
            self.promoted = chess.BB_EMPTY
        if isinstance(self, CrazyhouseBoard):
            self.pockets[chess.WHITE] = CrazyhousePocket(filter(str.islower, parts.pockets.swapcase()))
            self.pockets[chess.BLACK] = CrazyhousePocket(filter(str.islower, parts.pockets))
        if isinstance(self, ThreeCheckBoard):
            checks_left = parts.checks_left(self.variant.traits.checks_at_start)
            self.remaining_checks[chess.WHITE], self.remaining_checks[chess.BLACK] = checks_left

    def is_valid(self) -> bool:
        return is_playable(self._position()[0])

    def _position(self) -> Array:
        positions = unchecked_position(self, self.castling_rights)
        positions["castling"] = usable_castling(positions[0], self.chess960)
        return positions

    def _effective_promoted(self) -> Bitboard:
        return self.promoted

    def _transposition_key(self) -> Hashable:
        return position_key(self._position()[0])

    # Moves

    def generate_legal_moves(self, from_mask: Bitboard = BB_ALL, to_mask: Bitboard = BB_ALL) -> Iterator[Move]:
        position = self._position()[0]
        moves = np.empty(MAX_MOVES, np.int16)
        count = legal_moves(position, moves) if is_playable(position) else 0
        for number in moves[:count].tolist():
            masked = move_to_chess(number, chess960=True)  # The target of castling is the rook, as in python-chess.
            if from_mask >> masked.from_square & to_mask >> masked.to_square & 1:
                yield move_to_chess(number, self.chess960)

    generate_pseudo_legal_moves = generate_legal_moves

    def generate_legal_drops(self, to_mask: Bitboard = BB_ALL) -> Iterator[Move]:
        return self.generate_legal_moves(~self.occupied, to_mask)

    def generate_legal_ep(self, from_mask: Bitboard = BB_ALL, to_mask: Bitboard = BB_ALL) -> Iterator[Move]:
        return filter(self.is_en_passant, self.generate_legal_moves(from_mask & self.pawns, to_mask))

    def generate_castling_moves(self, from_mask: Bitboard = BB_ALL, to_mask: Bitboard = BB_ALL) -> Iterator[Move]:
        return self.generate_legal_moves(from_mask & self.kings, to_mask & self.occupied_co[self.turn])

    def is_legal(self, move: Move) -> bool:
        spelt = self._from_chess960(self.chess960, move.from_square, move.to_square, move.promotion, move.drop)
        return spelt in self.generate_legal_moves(chess.BB_SQUARES[move.from_square])

    is_pseudo_legal = is_legal

    def push(self, move: Move) -> None:
        """Play a move. Raises IllegalMoveError for one that is neither legal nor a null move."""
        if not move:
            super().push(move)
            return
        if not self.is_legal(move):
            raise chess.IllegalMoveError(f"illegal move: {move} in {self.fen()}")
        number = move_from_chess(move, self)
        position = self._position()[0]
        play(position, number)
        super().push(Move.null())  # This saves the state that `pop` restores.
        self.move_stack[-1] = move_to_chess(number, self.chess960)
        set_board(self, position)

    def is_irreversible(self, move: Move) -> bool:
        return not self.variant.rules.captures_to_hand and self.is_zeroing(move)

    # Castling, which python-chess expects from a single king, and from the e-file unless it is Chess960

    def king(self, color: Color) -> Square | None:
        """Return the square of a side's king. Among several, it is the one that might castle."""
        kings = self.pieces_mask(chess.KING, color)
        on_back_rank = kings & (chess.BB_RANK_1 if color == chess.WHITE else chess.BB_RANK_8)
        kings = on_back_rank & self.variant.traits.king_homes or on_back_rank or kings
        return chess.lsb(kings) if kings else None

    def clean_castling_rights(self) -> Bitboard:
        return int(self._position()["castling"][0]) & BB_ALL

    def has_chess960_castling_rights(self) -> bool:
        position = unchecked_position(self, self.castling_rights)[0]
        return usable_castling(position, True) != usable_castling(position, False)

    def _to_chess960(self, move: Move) -> Move:
        if not self.is_castling(move):
            return move
        return move_to_chess(move_from_chess(move, self), chess960=True)

    def _from_chess960(
        self,
        chess960: bool,
        from_square: Square,
        to_square: Square,
        promotion: chess.PieceType | None = None,
        drop: chess.PieceType | None = None,
    ) -> Move:
        move = Move(from_square, to_square, promotion, drop)
        takes_own_rook = self.castling_rights & self.occupied_co[self.turn] & chess.BB_SQUARES[to_square]
        if promotion or not (takes_own_rook and self.is_castling(move)):
            return move
        return move_to_chess(move_from_chess(move, self), chess960)

    # The end of the game

    def checkers_mask(self) -> Bitboard:
        return checkers(self._position()[0]) & BB_ALL

    def outcome(self, *, claim_draw: bool = False) -> Outcome | None:
        rules = self.variant.rules
        position = self._position()[0]
        has_moves = any(self.generate_legal_moves())
        is_repeated = has_moves and rules.n_fold_rule > 0 and self.is_repetition(max(rules.n_fold_rule, 2))
        position["repetitions"] = min(rules.n_fold_rule, 127) if is_repeated else 0
        value = GameValue(outcome(position, int(has_moves)))
        if value == GameValue.NONE:
            return None
        winner = {GameValue.WIN: self.turn, GameValue.LOSS: not self.turn}.get(value)
        if not has_moves and variant_outcome(position) == ONGOING:
            if self.is_check() and value == GameValue.LOSS:
                return Outcome(Termination.CHECKMATE, winner)
            if not self.is_check() and value == GameValue.DRAW:
                return Outcome(Termination.STALEMATE, winner)
        if has_moves and value == GameValue.DRAW:
            return Outcome(Termination.THREEFOLD_REPETITION if is_repeated else Termination.FIFTY_MOVES, winner)
        return Outcome(_BY_VARIANT_RULE[value], winner)

    def _ends_by(self, *terminations: Termination) -> bool:
        end = self.outcome()
        return end is not None and end.termination in terminations

    def is_checkmate(self) -> bool:
        return self._ends_by(Termination.CHECKMATE)

    def is_stalemate(self) -> bool:
        return self._ends_by(Termination.STALEMATE)

    def is_variant_end(self) -> bool:
        return self._ends_by(*_BY_VARIANT_RULE.values())

    def is_variant_win(self) -> bool:
        return self._ends_by(Termination.VARIANT_WIN)

    def is_variant_draw(self) -> bool:
        return self._ends_by(Termination.VARIANT_DRAW)

    def is_variant_loss(self) -> bool:
        return self._ends_by(Termination.VARIANT_LOSS)

    def can_claim_fifty_moves(self) -> bool:
        return self._ends_by(Termination.FIFTY_MOVES)

    is_fifty_moves = can_claim_fifty_moves

    def can_claim_threefold_repetition(self) -> bool:
        return self._ends_by(Termination.THREEFOLD_REPETITION)

    def has_insufficient_material(self, color: Color) -> bool:
        return False


def board_class_for(name: str, rules: Rules, traits: Traits) -> type[VariantBoard]:
    """Return a new class, which still needs its `variant`. It has pockets and counts checks as python-chess does."""
    bases = [VariantBoard, *[CrazyhouseBoard] * traits.has_pockets, *[ThreeCheckBoard] * rules.check_counting]
    names = {"aliases": [name], "uci_variant": name, "xboard_variant": name}
    return type("VariantBoard", tuple(bases), names | {"starting_fen": rules.start_fen})
