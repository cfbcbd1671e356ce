"""What follows from a variant's rules: the questions that move generation, search and features ask about it."""

import dataclasses

import chess

from crazyengine.errors import InputError
from crazyengine.rules.fen_parts import split_fen
from crazyengine.rules.record import ANY_LETTER, EVERYWHERE, NO_LETTER, NOWHERE, GameValue, Rules

MAX_CHECKS = 9  # Fairy-Stockfish reads one digit.
HILL_RADIUS = 3  # The most steps that a king needs to the four squares of the centre.

_BACK_RANKS = (chess.BB_RANK_1, chess.BB_RANK_8)
_COLORS = (chess.WHITE, chess.BLACK)

# Whatever these are, pieces move and games are won as in chess.
_FIELDS_BESIDE_THE_STANDARD = (
    *("start_fen", "castling", "piece_drops", "captures_to_hand", "drop_loop"),
    *("n_move_rule", "n_fold_rule", "as_on_lichess"),
)


class Traits:
    """A pair has White's value first. Raises InputError, with a clause, if the start does not suit the rules."""

    def __init__(self, rules: Rules) -> None:
        try:
            parts = split_fen(rules.start_fen)
            start = chess.Board(parts.chess_fen)
        except ValueError as error:
            raise InputError(f"its startFen is no FEN of 8x8 ({str(error).partition(':')[0]})") from None
        letters = {piece.symbol().lower() for piece in start.piece_map().values()} | set(parts.pockets.lower())
        if not letters <= rules.pieces:
            raise InputError(f"its startFen has a piece that the variant lacks: {min(letters - rules.pieces)}")
        kings = [start.pieces_mask(chess.KING, color) for color in _COLORS]

        self.has_true_kings = "k" in rules.pieces and not rules.commoner
        self.has_horde = self.has_true_kings and not all(kings)  # A side starts without the king that others have.
        self.true_kings = sum(map(bool, kings)) if self.has_true_kings else 0
        self.piece_types = rules.pieces
        self.has_pockets = rules.piece_drops or rules.captures_to_hand or bool(parts.pockets)
        self.recycles_pieces = rules.piece_drops and rules.captures_to_hand
        self.marks_promoted = rules.captures_to_hand and not rules.drop_loop
        as_standard = dataclasses.replace(rules, **{name: getattr(Rules, name) for name in _FIELDS_BESIDE_THE_STANDARD})
        self.has_standard_rules = as_standard == Rules() and all(kings) and not start.pawns & chess.BB_BACKRANKS

        # Fairy-Stockfish takes a FEN without counters for one check each.
        self.checks_at_start = parts.checks_left((3, 3) if parts.counters else (1, 1))
        self.checks_to_win = max(self.checks_at_start) if rules.check_counting else 0
        if self.checks_to_win > MAX_CHECKS:
            raise InputError(f"its startFen counts more than {MAX_CHECKS} checks")

        self._derive_regions(rules, kings)
        self._derive_goals(rules)
        self._derive_symmetries(rules)

    def _derive_regions(self, rules: Rules, kings: list[int]) -> None:
        self.castling_ranks = 0  # The back ranks of the sides that may castle.
        self.king_homes = 0
        pawn_drops = []
        for color, back_rank in enumerate(_BACK_RANKS):
            if rules.castling and rules.castling_king_piece[color] != NO_LETTER:
                self.castling_ranks |= back_rank
            is_single = chess.popcount(kings[color] & back_rank) == 1
            self.king_homes |= back_rank & (kings[color] if is_single else chess.BB_FILE_E)
            first_rank = NOWHERE if rules.first_rank_pawn_drops else back_rank
            promotion_region = NOWHERE if rules.promotion_zone_pawn_drops else rules.promotion_region[color]
            pawn_drops.append(rules.drop_region[color] & ~first_rank & ~promotion_region)
        self.pawn_drop_region = tuple(pawn_drops)
        self.double_step_region = rules.double_step_region if rules.double_step else (NOWHERE, NOWHERE)

    def _derive_goals(self, rules: Rules) -> None:
        dying_out = rules.extinction_piece_types
        self.has_pseudo_royals = rules.extinction_pseudo_royal and bool(dying_out)
        # Only an explosion can remove a pseudo-royal piece.
        can_die_out = bool(dying_out) and (rules.blast_on_capture or not self.has_pseudo_royals)
        self.has_extinction = can_die_out and rules.extinction_value != GameValue.NONE
        self.counts_all_pieces = self.has_extinction and ANY_LETTER in dying_out

        flags = [
            region for region, piece in zip(rules.flag_region, rules.flag_piece, strict=True) if piece != NO_LETTER
        ]
        self.has_flags = any(flags)
        self.has_hill = self.has_flags and all(_farthest_from(region) <= HILL_RADIUS for region in flags if region)
        self.has_race = self.has_flags and not self.has_hill

        has_royal_commoner = "k" in dying_out and (self.has_extinction or self.has_pseudo_royals)
        self.kings_matter = self.has_true_kings or has_royal_commoner or (self.has_flags and "k" in rules.flag_piece)
        is_losing_game = GameValue.WIN in (rules.extinction_value, rules.checkmate_value)
        self.has_exchanges = not (rules.blast_on_capture or is_losing_game)  # Whether captures are worth their pieces.

        can_be_checked = (self.has_true_kings and rules.checking) or self.has_pseudo_royals
        values = [rules.stalemate_value]
        values += [rules.checkmate_value] * can_be_checked
        values += [rules.extinction_value] * self.has_extinction
        values += [rules.n_fold_value] * (rules.n_fold_rule > 0)
        counts_checks = can_be_checked and rules.check_counting
        self.can_be_won = self.has_flags or counts_checks or set(values) != {GameValue.DRAW}

        # Other wins than these are found only by listing the opponent's replies to every move.
        wins_by_rule = GameValue.LOSS in (rules.stalemate_value, rules.n_fold_value) or rules.n_fold_value_absolute
        self.has_hidden_wins = wins_by_rule or rules.stalemate_piece_count or (self.has_flags and rules.flag_move)
        self.can_lose_by_own_move = (
            is_losing_game
            or GameValue.WIN in (rules.stalemate_value, rules.n_fold_value)
            or rules.stalemate_piece_count
            or rules.n_fold_value_absolute
            or rules.extinction_claim
            or (not rules.as_on_lichess and (rules.blast_on_capture or rules.flag_move or rules.flag_piece_safe))
        )

    def _derive_symmetries(self, rules: Rules) -> None:
        pairs_of_regions = [
            self.double_step_region,
            rules.en_passant_region,
            rules.promotion_region,
            rules.drop_region,
            rules.flag_region,
        ]
        regions = [region for pair in pairs_of_regions for region in pair]
        self.has_mirror_symmetry = all(chess.flip_horizontal(region) == region for region in regions)

        white_flag, black_flag = rules.flag_region
        has_one_goal = white_flag == black_flag != chess.flip_vertical(black_flag)
        has_pawns = "p" in rules.start_fen.split()[0].lower()
        self.races_up = has_one_goal and not has_pawns  # Both sides play in the same direction.

        are_regions_alike = self.races_up or all(
            chess.flip_vertical(black) == white for white, black in pairs_of_regions
        )
        are_pieces_alike = len(set(rules.promotion_piece_types)) == len(set(rules.flag_piece)) == 1
        favours_a_color = rules.n_fold_value_absolute or (self.has_flags and rules.flag_move)
        self.treats_colors_alike = are_regions_alike and are_pieces_alike and not favours_a_color


def _farthest_from(region: int) -> int:
    """Return the most steps that a king needs to reach a region."""
    steps = 0
    while region != EVERYWHERE:
        for square in chess.scan_forward(region):
            region |= chess.BB_KING_ATTACKS[square]
        steps += 1
    return steps
