"""The entries of a chunk. An entry is one position with its move, score and result, as far as the file has them."""

from typing import NamedTuple, Protocol

import numpy as np

from crazyengine.jit import Array, as_int64, constant, inline, kernel
from crazyengine.jit.records import Int8, Int16, Int32, record_dtype
from crazyengine.rules.bitboards import popcount
from crazyengine.rules.checks import checkers
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES, NO_MOVE
from crazyengine.rules.play import play, position_key
from crazyengine.rules.playable import is_playable, usable_castling, usable_en_passant
from crazyengine.rules.position import (
    BISHOP,
    BLACK,
    KING,
    KNIGHT,
    NO_SQUARE,
    PAWN,
    POSITION,
    QUEEN,
    ROOK,
    WHITE,
    Position,
    pieces_of,
)
from crazyengine.rules.table import has_pockets, has_standard_rules, rules_of
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.data.games import NO_EVAL, NO_RESULT
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.limits import MAX_PLIES
from DeepCrazyhouse.data.pgn.main_lines import lazy_zeros
from DeepCrazyhouse.data.pgn.resolution import resolve_token
from DeepCrazyhouse.data.pgn.tokens import NOT_A_MOVE

CHESS = constant(VARIANTS["chess"].code)
ANY_VARIANT = constant(-1)
NO_TOKEN = constant(NOT_A_MOVE)
NO_SCORE = constant(NO_EVAL)
UNKNOWN_RESULT = constant(NO_RESULT)
MAX_SCORE = 32_767
DO_NOT_LEARN = 32_002  # This score is Stockfish's VALUE_NONE.

_MAX_PLIES_BETWEEN_NEIGHBOURS = 16
_SQUARES_CHANGED_BY_A_MOVE = 2
_SQUARES_OF_AN_EXPLOSION = 8  # This also leaves room for castling.

# These index `Entries.boards`.
READ = constant(0)  # The position that a reader fills in.
NEXT = constant(1)  # The position after the last stored entry's move.


class ScoredEntry(Protocol):
    """One element of an array of ENTRY. A reader fills in the first four fields, and `add_entry` the others."""

    offset: Int32  # Where it is written.
    token: Int32  # The written move, or NO_TOKEN.
    score: Int16  # For White, in the file's units, or NO_SCORE.
    result: Int8  # For White, or UNKNOWN_RESULT.

    reason: Int8  # A code of `reasons`. It is KEPT if the position is to be learnt.
    move: Int16  # NO_MOVE if it has none.
    is_stored: Int8  # A position that is not learnt is still stored if it may hold a chain together.
    starts_chain: Int8
    is_neighbour: Int8  # Whether it starts a chain, but seems to come from the same game as the chain before.


class Tally(Protocol):
    """How far the reading of a chunk has got."""

    entries: int
    chains: int
    plies: int  # The entries of the last chain.
    result: int  # The last chain's.
    is_open: int  # Whether the last chain can go on.


ENTRY = record_dtype(ScoredEntry)


class Entries(NamedTuple):
    """The arrays that the readers fill."""

    variant: int  # The code of the dataset's variant, or ANY_VARIANT.
    assumed_variant: int  # The variant of a position that shows none.
    rows: Array  # Of ENTRY.
    starts: Array  # The first position of each chain.
    tally: Array  # One Tally.
    boards: Array
    scratch: Array

    @classmethod
    def allocate(cls, variant: int, assumed_variant: int, *, entries: int, chains: int) -> "Entries":
        """Return empty arrays with room for so many entries and chains."""
        return cls(
            variant=int(variant),
            assumed_variant=int(assumed_variant),
            rows=lazy_zeros(entries + 1, ENTRY),
            starts=lazy_zeros(chains + 1, POSITION),
            tally=np.zeros(1, record_dtype(Tally)),
            boards=np.zeros(2, POSITION),
            scratch=np.empty(MAX_MOVES, np.int16),
        )

    def filled(self) -> "Entries":
        """Return the arrays without their unused room."""
        tally = self.tally[0]
        return self._replace(rows=self.rows[: tally["entries"]], starts=self.starts[: tally["chains"]])


@inline
def begin_entry(entry: ScoredEntry, offset: int) -> None:
    entry.offset = offset
    entry.token = NO_TOKEN
    entry.score = NO_SCORE
    entry.result = UNKNOWN_RESULT
    entry.reason = reasons.KEPT


@inline
def clear_position(position: Position) -> None:
    """Empty the board and the pockets, for a reader to fill in a position of chess with White to move."""
    for piece in range(len(position.pieces)):
        position.pieces[piece] = 0
    for slot in range(len(position.pockets)):
        position.pockets[slot] = 0
    for age in range(len(position.last_moves)):
        position.last_moves[age] = NO_MOVE
    for color in range(2):
        position.colors[color] = 0
        position.checks_given[color] = 0
    position.promoted = 0
    position.castling = 0
    position.halfmove_clock = 0
    position.fullmove_number = 1
    position.side = WHITE
    position.en_passant = NO_SQUARE
    position.variant = CHESS
    position.chess960 = 0


@inline
def for_white(position: Position, number: int) -> int:
    """Turn the mover's score or result into White's."""
    return -number if position.side == BLACK else number


@kernel
def settle_rights(position: Position, may_be_chess960: bool) -> None:
    """Drop the rights to castle and to take en passant that the pieces do not bear out, and recognise Chess960."""
    standard_rights = usable_castling(position, position.chess960 != 0)
    position.castling = usable_castling(position, may_be_chess960)
    position.chess960 = position.castling != standard_rights
    position.en_passant = usable_en_passant(position)


@inline
def _could_arise(position: Position) -> bool:
    """Return whether a game could have brought about so many pieces and checks."""
    checks = popcount(checkers(position))
    rules = rules_of(position)
    if not rules.as_on_lichess:
        return True
    if rules.races_up and (checks or position.pieces[PAWN]):
        return False
    if checks > 2 and not rules.blast_on_capture:
        return False
    if has_pockets(position):
        return True
    for color in range(2):
        pawns = popcount(pieces_of(position, color, PAWN))
        for piece in (KNIGHT, BISHOP, ROOK, QUEEN, KING):
            at_the_start = 1 if piece >= QUEEN else 2
            pawns += max(popcount(pieces_of(position, color, piece)) - at_the_start, 0)
        is_horde = rules.has_horde and not pieces_of(position, color, KING)
        if pawns > (36 if is_horde else 8):
            return False
    return True


@inline
def _follows_on(position: Position, expected: Position) -> bool:
    """Return whether a position is the expected one, whatever its counters say."""
    en_passant = position.en_passant
    if en_passant == NO_SQUARE and has_standard_rules(position):
        position.en_passant = expected.en_passant  # Most programs leave the square out if the pawn is pinned.
    is_same = position_key(position) == position_key(expected)
    position.en_passant = en_passant
    return is_same


@inline
def _is_soon_after(position: Position, earlier: Position) -> bool:
    """Return whether the move number and the board suggest that only a few plies lie between two positions."""
    plies = 2 * (position.fullmove_number - earlier.fullmove_number) + position.side - earlier.side
    changed = (position.colors[WHITE] ^ earlier.colors[WHITE]) | (position.colors[BLACK] ^ earlier.colors[BLACK])
    max_changed = _SQUARES_CHANGED_BY_A_MOVE * plies + _SQUARES_OF_AN_EXPLOSION
    return 0 < plies <= _MAX_PLIES_BETWEEN_NEIGHBOURS and popcount(changed) <= max_changed


@inline
def _judge(entries: Entries, entry: ScoredEntry, position: Position, follows_on: bool) -> int:
    """Find the entry's move, and return the reason for skipping the entry, or KEPT."""
    if entries.variant != ANY_VARIANT and position.variant != entries.variant:
        return reasons.OTHER_VARIANT
    if not follows_on and not (is_playable(position) and _could_arise(position)):
        return reasons.IMPOSSIBLE_POSITION
    if entry.token != NO_TOKEN:
        entry.move = resolve_token(position, as_int64(entry.token), entries.scratch)
    if entry.move != NO_MOVE:
        return reasons.KEPT
    if not legal_moves(position, entries.scratch):
        return reasons.GAME_OVER
    if entry.token != NO_TOKEN:
        return reasons.ILLEGAL_MOVE
    return reasons.UNSCORED if entry.score == NO_SCORE and entry.result == UNKNOWN_RESULT else reasons.KEPT


@kernel
def add_entry(entries: Entries) -> None:
    """Judge the next entry, whose position is `boards[READ]`, and add it to the last chain or start one with it."""
    tally = entries.tally[0]
    entry = entries.rows[tally.entries]
    tally.entries += 1
    has_same_result = tally.chains > 0 and entry.result == tally.result
    may_follow = has_same_result and tally.is_open and tally.plies < MAX_PLIES
    follows_on = may_follow and _follows_on(entries.boards[READ], entries.boards[NEXT])
    tally.is_open = False
    if entry.reason == reasons.KEPT:
        entry.reason = _judge(entries, entry, entries.boards[NEXT if follows_on else READ], follows_on)
    if entry.reason == reasons.KEPT and not follows_on and tally.chains == len(entries.starts):
        entry.reason = reasons.UNREADABLE  # Only damage breaks a binpack into so many chains.
    if entry.reason != reasons.KEPT:
        return

    entry.is_stored = True
    if abs(entry.score) == DO_NOT_LEARN:
        entry.score = NO_SCORE
        entry.reason = reasons.UNSCORED
    if not follows_on:
        entry.starts_chain = True
        entry.is_neighbour = has_same_result and _is_soon_after(entries.boards[READ], entries.boards[NEXT])
        entries.starts[tally.chains] = entries.boards[READ]
        entries.boards[NEXT] = entries.boards[READ]
        tally.chains += 1
        tally.plies = 0
        tally.result = entry.result
    tally.plies += 1
    if entry.move != NO_MOVE:
        play(entries.boards[NEXT], as_int64(entry.move))
        tally.is_open = True
