"""Splitting PGN text into games, and each game's main line into tokens. No board is involved yet.

The scanner passes over the text once. For each game it reads the tags, and then the moves up to a result marker or the
start of the next game. It notes the first fault of a bad game and reads on, so that the next game starts in the right
place. This is the converter's hot path.
"""

import numpy as np

from crazyengine.jit import Array, inline, kernel
from DeepCrazyhouse.data.games import NO_EVAL
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import (
    DOT,
    END_OF_MEMBER,
    IS_BLANK,
    IS_DIGIT,
    IS_LETTER,
    IS_SPACE,
    OPEN_COMMENT,
    PLUS,
    byte_at,
    ends_line,
    line_end,
    pass_over,
    starts_line,
    starts_with,
)
from DeepCrazyhouse.data.pgn.comments import read_comment
from DeepCrazyhouse.data.pgn.game_scores import finish_scores, store_engine_score, store_eval
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES, MAX_NESTING, MAX_PLIES, MAX_TAG_LINE_BYTES
from DeepCrazyhouse.data.pgn.main_lines import PROFILE_UNKNOWN, SCANNED_GAME, MainLines, ScannedGame, lazy_zeros
from DeepCrazyhouse.data.pgn.notation import read_move, read_other_word
from DeepCrazyhouse.data.pgn.result_markers import (
    NO_MARKER,
    read_result_marker,
    result_tag_agrees,
    take_forfeit_as_marker,
)
from DeepCrazyhouse.data.pgn.tags import EVENT_TAG, OTHER_TAG, is_tag, read_tag
from DeepCrazyhouse.data.pgn.tokens import DROP_FLAG, NOT_A_MOVE, written_piece

# These two sizes give the capacity of the arrays for games and for moves.
_SHORT_GAME_BYTES = 256
_MIN_MOVE_BYTES = 2


@inline
def _note_fault(game: ScannedGame, reason: int, i: int) -> None:
    """Mark a game as bad, unless it has an earlier fault."""
    if game.skip_reason == reasons.KEPT:
        game.skip_reason = reason
        game.fault_offset = i


@inline
def _has_tags(game: ScannedGame) -> bool:
    return game.tags_end > game.start


@inline
def _starts_line_comment(text: Array, i: int) -> bool:
    return byte_at(text, i) == ord(";") or (byte_at(text, i) == ord("%") and starts_line(text, i))


@kernel
def _scan_tags(text: Array, i: int, game: ScannedGame) -> int:
    """Read the tag section with the comments in it and after it. Return the offset where the moves start."""
    while True:
        byte = byte_at(text, i)
        if IS_SPACE[byte] or IS_BLANK[byte]:
            i += 1
        elif _starts_line_comment(text, i):
            i = line_end(text, i)
        elif byte == OPEN_COMMENT and _has_tags(game):
            end, is_closed, score = read_comment(text, i)
            if not is_closed:
                return i  # `_scan_moves` will report the comment.
            if score != NO_EVAL:
                game.first_eval = score
            i = end
        elif not is_tag(text, i):
            return i
        else:
            tag, start, end = read_tag(text, i)
            if tag == EVENT_TAG and game.tag_ends[EVENT_TAG]:
                return i  # A second Event tag starts the next game, so this game has no moves.
            if tag != OTHER_TAG:
                game.tag_starts[tag] = start
                game.tag_ends[tag] = end
            if end - i > MAX_TAG_LINE_BYTES:
                _note_fault(game, reasons.LINE_TOO_LONG, i)
            i = min(end + 1, len(text))
            game.tags_end = i


@inline
def _scan_comment(text: Array, i: int, game: ScannedGame, lines: MainLines, next_move: int, depth: int) -> int:
    """Read a comment in braces, and give its score to the move before it. Return the offset after the comment."""
    end, is_closed, score = read_comment(text, i)
    if not is_closed:
        _note_fault(game, reasons.UNCLOSED, i)
    elif depth == 0:
        if next_move == game.first_move:
            if score != NO_EVAL:
                game.first_eval = score
        elif score != NO_EVAL:
            store_eval(game, lines, next_move - 1, score)
        elif not game.has_eval:
            store_engine_score(text, i, end, game, lines, next_move - 1)
    return end


@inline
def _is_move_number(text: Array, i: int) -> bool:
    """Return whether digits and a dot follow. A leading zero does not count, since "0.5-0.5" is a result."""
    byte = byte_at(text, i)
    return bool(IS_DIGIT[byte]) and byte != ord("0") and byte_at(text, pass_over(text, i, IS_DIGIT)) == DOT


@kernel
def _scan_moves(text: Array, i: int, game: ScannedGame, lines: MainLines) -> None:
    """Read the movetext, and store the moves of its main line."""
    depth = 0  # the number of open variations
    next_move = game.first_move
    move_one = game.first_move  # the index of the move that has the number 1
    while i < len(text) and game.result_marker == NO_MARKER:
        byte = byte_at(text, i)
        if byte <= ord(" ") or byte == DOT or byte == PLUS:
            i += 1
        elif depth == 0 and _is_move_number(text, i):
            if starts_with(text, i, b"1.") and next_move > move_one + 1 and starts_line(text, i):
                break  # The numbers start again, so this is the next game, which has no tags.
            i = pass_over(text, i, IS_DIGIT) + 1
        elif byte == OPEN_COMMENT:
            i = _scan_comment(text, i, game, lines, next_move, depth)
        elif byte == ord("("):
            depth += 1
            if depth > MAX_NESTING:
                _note_fault(game, reasons.TOO_DEEP, i)
            i += 1
        elif byte == ord(")"):
            depth = max(depth - 1, 0)
            i += 1
        elif _starts_line_comment(text, i):
            i = line_end(text, i)
        elif is_tag(text, i):
            break
        elif depth > 0:
            i += 1
        else:
            token, end = read_move(text, i)
            if token == NOT_A_MOVE:
                if next_move == game.first_move and starts_with(text, i, b"0."):
                    move_one = next_move + 2  # This game numbers its moves from 0.
                game.moves_end = i
                game.result_marker, end = read_result_marker(text, i)
                if game.result_marker == NO_MARKER:
                    token, end = read_other_word(text, i)
                    if IS_LETTER[byte] and end > i + 2:
                        game.has_prose = True
            if token != NOT_A_MOVE:
                index = np.uint64(next_move)  # An unsigned index spares Numba's test for a negative one.
                lines.tokens[index] = token
                lines.offsets[index] = i
                lines.evals[index] = NO_EVAL
                next_move += 1
            i = end
    game.end = i
    if game.result_marker == NO_MARKER:
        game.moves_end = i
    game.plies = next_move - game.first_move
    if depth > 0:
        _note_fault(game, reasons.UNCLOSED, game.start)


@kernel
def _note_pieces_and_drops(game: ScannedGame, tokens: Array) -> None:
    """Note which pieces a game names, and whether it drops one. Apart from `_scan_moves`, this loop is vectorized."""
    piece_letters = 0
    largest_token = 0
    for move in range(game.first_move, game.first_move + game.plies):
        token = int(tokens[np.uint64(move)])
        piece_letters |= 1 << written_piece(token)
        largest_token = max(largest_token, token)
    game.piece_letters = piece_letters
    game.has_drop = largest_token >= DROP_FLAG


@kernel
def _cut_offset(text: Array, game_end: int, at_end: bool) -> int:
    """Return where a game's file ends, if it ends with the game and within a line. Otherwise return 0."""
    if at_end and game_end == len(text) and not ends_line(byte_at(text, game_end - 1)):
        return max(game_end - 1, 1)
    i = game_end - 1
    while i > 0 and IS_SPACE[text[i]]:
        if text[i] == END_OF_MEMBER:
            return i
        i -= 1
    return 0


@inline
def _begin_game(game: ScannedGame, start: int, first_move: int) -> None:
    """Reset a record, which may have been used before for text that turned out to be no game."""
    game.start = start
    game.tags_end = start
    game.first_move = first_move
    game.has_prose = False
    game.result_marker = NO_MARKER
    game.first_eval = NO_EVAL
    game.has_eval = False
    game.has_ambiguous_score = False
    game.profile_offset = PROFILE_UNKNOWN
    game.skip_reason = reasons.KEPT


@inline
def _finish_game(text: Array, at_end: bool, game: ScannedGame, lines: MainLines) -> None:
    """Fill in what can be known only once the game has been read to its end."""
    _note_pieces_and_drops(game, lines.tokens)
    if game.plies:
        finish_scores(text, game, lines)
        if game.result_marker == NO_MARKER:
            take_forfeit_as_marker(text, game, lines)
    game.result_tag_agrees = result_tag_agrees(text, game)
    game.cut_offset = _cut_offset(text, game.end, at_end) if game.result_marker == NO_MARKER else 0
    # These two reasons replace an earlier fault, which they may have caused.
    if game.end - game.start > MAX_GAME_BYTES or game.plies > MAX_PLIES:
        game.skip_reason = reasons.TOO_LARGE
        game.fault_offset = game.start
        game.cut_offset = 0
    elif game.cut_offset and (game.skip_reason != reasons.KEPT or not game.plies):
        game.skip_reason = reasons.TRUNCATED
        game.fault_offset = game.cut_offset


@inline
def _is_game(game: ScannedGame) -> bool:
    """Return whether scanned text has tags or else looks like a game, since a title may mention a move."""
    if _has_tags(game):
        return True
    return game.plies > 0 and (game.result_marker != NO_MARKER or not game.has_prose)


@kernel
def _scan_games(text: Array, at_end: bool, lines: MainLines) -> int:
    """Scan until the text ends or `lines.games` is full. Return the number of games."""
    game_count = 0
    move_count = 0
    i = pass_over(text, 0, IS_SPACE)
    while i < len(text) and game_count < len(lines.games):
        game = lines.games[game_count]
        _begin_game(game, i, move_count)
        i = _scan_tags(text, i, game)
        _scan_moves(text, i, game, lines)
        _finish_game(text, at_end, game, lines)
        if _is_game(game):
            game_count += 1
            move_count += game.plies
        i = pass_over(text, game.end, IS_SPACE)
    return game_count


def scan_text(text: Array, at_end: bool, max_games: int | None = None) -> MainLines:
    """Scan read-only bytes that start between two games. `at_end` says that the input ends with these bytes."""
    move_capacity = len(text) // _MIN_MOVE_BYTES + 1
    game_capacity = max_games or (len(text) // _SHORT_GAME_BYTES + 64)
    lines = MainLines(
        games=lazy_zeros(game_capacity, SCANNED_GAME),
        tokens=lazy_zeros(move_capacity, np.int32),
        offsets=lazy_zeros(move_capacity, np.int32),
        evals=lazy_zeros(move_capacity, np.int16),
    )
    while True:
        game_count = _scan_games(text, at_end, lines)
        if max_games or game_count < len(lines.games):
            return lines._replace(games=lines.games[:game_count])
        # A kernel cannot allocate, so a text with unusually many games is scanned again with a larger array.
        lines = lines._replace(games=np.zeros(4 * len(lines.games), SCANNED_GAME))
