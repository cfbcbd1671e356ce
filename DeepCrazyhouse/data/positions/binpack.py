"""Stockfish's binpack: blocks of chains, each of which is one whole position and then a few bits for each ply.

A chain's head has the fields below, with big-endian numbers. Each later entry is the index of the moving piece, the
index of its target, and the change of the score.

    bytes  0-7       8-23             24-25  26-27  28-29           30-31  32-33
    field  occupied  4 bits a piece   move   score  result and ply  clock  number of later entries
"""

from typing import Protocol

import numpy as np

from crazyengine.jit import Array, as_int64, constant, inline, kernel
from crazyengine.jit.records import record_dtype
from crazyengine.rules.attacks import forward, piece_attacks
from crazyengine.rules.bitboards import BACK_RANKS, bit, lsb, popcount
from crazyengine.rules.movegen import legal_moves_between
from crazyengine.rules.moves import CASTLE, NO_MOVE, NORMAL, en_passant_victim, kind_of, origin_of, pack_move, target_of
from crazyengine.rules.play import play
from crazyengine.rules.position import (
    BLACK,
    KING,
    KNIGHT,
    MAX_COUNTER,
    NO_SQUARE,
    PAWN,
    POSITION,
    ROOK,
    WHITE,
    Position,
    back_rank,
    occupied,
    piece_at,
    pieces_of,
    side_to_move,
    third_rank,
)
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.tokens import NOT_WRITTEN, make_token
from DeepCrazyhouse.data.positions.entries import (
    MAX_SCORE,
    READ,
    Entries,
    ScoredEntry,
    add_entry,
    begin_entry,
    clear_position,
    for_white,
    settle_rights,
)

MAGIC = b"BINP"
BLOCK_HEADER_BYTES = 8  # The magic word, and the size of the rest as a little-endian number.
HEAD_BYTES = 34
MIN_BITS_OF_AN_ENTRY = 5

_MAX_PIECES = 32
# A lower code of a piece is twice its type plus its colour.
_PAWN_AFTER_DOUBLE_PUSH = 12
_CASTLING_ROOK = 13  # White's. Black's follows.
_BLACK_KING_TO_MOVE = 15
# These are kinds of move.
_PROMOTION = 1
_CASTLING = 2

# A literal argument would compile another copy of the kernel that takes it.
_WORD = constant(16)
_BYTE = constant(8)
_GROUP = constant(5)
_NO_PIECE_LETTER = constant(NOT_WRITTEN)

_PROMOTION_CHOICES = 4
_BAD_MOVE = constant(-1)
_SCORE_GROUPS = 4  # Each has a bit that says whether another follows, and four bits of the number.


class BitCursor(Protocol):
    """A place in a block, counted in bits. Beyond the `end`, the block reads as zeros."""

    place: int
    end: int


_BIT_CURSOR = record_dtype(BitCursor)


@kernel
def _take(data: Array, cursor: BitCursor, bits: int) -> int:
    """Read a number of up to 16 bits, the highest first."""
    window = 0
    for i in range(cursor.place >> 3, (cursor.place >> 3) + 3):
        window = window << 8 | (data[i] if 8 * i < cursor.end else 0)
    number = (window >> (24 - (cursor.place & 7) - bits)) & ((1 << bits) - 1)
    cursor.place += bits
    return number


@inline
def _take_index(data: Array, cursor: BitCursor, choices: int) -> int:
    bits = as_int64(0)
    while 1 << bits < choices:
        bits += 1
    return _take(data, cursor, bits)


@inline
def _signed(number: int) -> int:
    """Undo the order 0, -1, 1, -2 and so on."""
    return (number >> 1) ^ -(number & 1)


@inline
def _nth_square(squares: int, index: int) -> int:
    for _ in range(index):
        squares &= squares - 1
    return lsb(squares)


@inline
def _take_board(data: Array, cursor: BitCursor, position: Position) -> bool:
    """Read the pieces and the rights of a chain's head. Return False if there are too many pieces."""
    clear_position(position)
    squares = 0
    for _ in range(4):
        squares = squares << 16 | _take(data, cursor, _WORD)
    is_possible = popcount(squares) <= _MAX_PIECES
    for _ in range(_MAX_PIECES // 2):
        byte = _take(data, cursor, _BYTE)
        for code in (byte & 15, byte >> 4):
            if not squares:
                break
            square = lsb(squares)
            squares &= squares - 1
            piece = code >> 1
            color = code & 1
            if code == _PAWN_AFTER_DOUBLE_PUSH:
                piece = PAWN
                color = WHITE if square < 32 else BLACK
                position.en_passant = en_passant_victim(square, color)
            elif code == _BLACK_KING_TO_MOVE:
                piece = KING
                position.side = BLACK
            elif code >= _CASTLING_ROOK:
                piece = ROOK
                color = code - _CASTLING_ROOK
                position.castling |= bit(square)
            position.pieces[piece] |= bit(square)
            position.colors[color] |= bit(square)
    return is_possible


@inline
def _move_of_head(packed: int) -> int:
    origin = (packed >> 8) & 63
    target = (packed >> 2) & 63
    if origin == target:
        return NO_MOVE
    if packed >> 14 == _PROMOTION:
        return pack_move(origin, target, KNIGHT + (packed & 3))
    return pack_move(origin, target, CASTLE if packed >> 14 == _CASTLING else NORMAL)


@inline
def _can_be_played(position: Position, move: int) -> bool:
    """Return whether `play` can make a move, legal or not, and leave a board that the next move can be read on."""
    ours = position.colors[position.side]
    if move == NO_MOVE or move == _BAD_MOVE or not ours & bit(origin_of(move)):
        return False
    return (kind_of(move) == CASTLE) == (ours & bit(target_of(move)) != 0)


@inline
def _pawn_targets(position: Position, origin: int, scratch: Array) -> int:
    us = side_to_move(position)
    empty = ~occupied(position)
    targets = forward(bit(origin), us) & empty
    targets |= forward(targets & third_rank(us), us) & empty
    targets |= piece_attacks(PAWN, us, origin, empty) & position.colors[us ^ 1]
    if position.en_passant != NO_SQUARE and pieces_of(position, us, KING):
        # The square counts for every pawn that attacks it, as long as one of them may take.
        square = bit(position.en_passant)
        if legal_moves_between(position, position.pieces[PAWN], square, scratch):
            targets |= piece_attacks(PAWN, us, origin, empty) & square
    return targets


@inline
def _take_move(data: Array, cursor: BitCursor, position: Position, scratch: Array) -> int:
    """Read a move by the indices of its piece and its target. Return _BAD_MOVE if either is out of range."""
    us = side_to_move(position)
    ours = position.colors[us]
    index = _take_index(data, cursor, popcount(ours))
    if index >= popcount(ours):
        return _BAD_MOVE
    origin = _nth_square(ours, index)
    piece = piece_at(position, origin)
    if piece == PAWN:
        targets = _pawn_targets(position, origin, scratch)
    else:
        targets = piece_attacks(piece, us, origin, occupied(position)) & ~ours
    rooks = position.castling & back_rank(us) if piece == KING else 0
    kinds = _PROMOTION_CHOICES if piece == PAWN and targets & BACK_RANKS else 1
    steps = kinds * popcount(targets)
    index = _take_index(data, cursor, steps + popcount(rooks))
    if index >= steps + popcount(rooks):
        return _BAD_MOVE
    if index >= steps:
        return pack_move(origin, _nth_square(rooks, index - steps), CASTLE)
    if kinds == 1:
        return pack_move(origin, _nth_square(targets, index), NORMAL)
    return pack_move(origin, _nth_square(targets, index // kinds), KNIGHT + index % kinds)


@inline
def _take_score(data: Array, cursor: BitCursor, last_score: int) -> int:
    change = 0
    for group in range(_SCORE_GROUPS):
        bits = _take(data, cursor, _GROUP)
        change |= (bits & 15) << 4 * group
        if bits < 16:
            break
    return ((_signed(change) - last_score + 0x8000) & 0xFFFF) - 0x8000


@inline
def _describe(entry: ScoredEntry, position: Position, move: int, score: int, result: int) -> None:
    if move != NO_MOVE:
        origin = origin_of(move)
        promotion = NORMAL if kind_of(move) == CASTLE else kind_of(move)
        entry.token = make_token(target_of(move), origin & 7, origin >> 3, _NO_PIECE_LETTER, promotion)
    entry.score = for_white(position, max(score, -MAX_SCORE))
    entry.result = result


@kernel
def _read_chain(data: Array, cursor: BitCursor, board: Array, entries: Entries, is_cut_off: bool) -> bool:
    """Add the entries of one chain. Return False if it is damaged, so that nobody can tell where the next starts."""
    position = board[0]
    is_sound = _take_board(data, cursor, position)
    settle_rights(position, position.castling != 0)
    move = _move_of_head(_take(data, cursor, _WORD))
    score = _signed(_take(data, cursor, _WORD))
    result_and_ply = _take(data, cursor, _WORD)
    result = for_white(position, _signed(result_and_ply >> 14))
    position.fullmove_number = (result_and_ply & 0x3FFF) // 2 + 1
    position.halfmove_clock = min(_take(data, cursor, _WORD), MAX_COUNTER)
    later_entries = _take(data, cursor, _WORD)
    is_sound &= abs(result) <= 1

    for ply in range(later_entries + 1):
        if ply > 0:
            is_sound = _can_be_played(position, move)
        if ply > 0 and is_sound:
            play(position, move)
            move = _take_move(data, cursor, position, entries.scratch)
            score = _take_score(data, cursor, score)
            is_sound = move != _BAD_MOVE
        entry = entries.rows[entries.tally[0].entries]
        begin_entry(entry, entries.tally[0].entries)
        if cursor.place > cursor.end:
            entry.reason = reasons.TRUNCATED if is_cut_off else reasons.UNREADABLE
        elif is_sound:
            _describe(entry, position, move, score, result)
        else:
            entry.reason = reasons.UNREADABLE
        entries.boards[READ] = board[0]
        add_entry(entries)
        if cursor.place > cursor.end or not is_sound:
            return cursor.place <= cursor.end and later_entries == 0
    cursor.place = (cursor.place + 7) & ~7
    return True


@kernel
def _read_block(data: Array, cursors: Array, board: Array, entries: Entries, is_cut_off: bool) -> None:
    cursor = cursors[0]
    is_sound = True
    while is_sound and cursor.place < cursor.end:
        is_sound = _read_chain(data, cursor, board, entries, is_cut_off)


def size_of_block(header: bytes) -> int:
    """Return the number of bytes in a block, with those of its header."""
    return BLOCK_HEADER_BYTES + int.from_bytes(header[len(MAGIC) : BLOCK_HEADER_BYTES], "little")


def read_binpack(content: bytes, entries: Entries) -> None:
    """Add the entries of some blocks, of which the last may be cut off. An entry's offset is its number."""
    data = np.frombuffer(content, np.uint8)
    board = np.zeros(1, POSITION)
    start = 0
    while start + BLOCK_HEADER_BYTES < len(content):
        end = start + size_of_block(content[start : start + BLOCK_HEADER_BYTES])
        cursors = np.array([(8 * (start + BLOCK_HEADER_BYTES), 8 * min(end, len(content)))], _BIT_CURSOR)
        _read_block(data, cursors, board, entries, end > len(content))
        start = end
