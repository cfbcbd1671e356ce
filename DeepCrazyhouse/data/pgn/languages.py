"""Piece letters other than the English ones. They are read when the user names them, and never guessed."""

import re

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import byte_at, byte_class
from DeepCrazyhouse.data.pgn.legality import LegalityCheck
from DeepCrazyhouse.data.pgn.main_lines import MainLines
from DeepCrazyhouse.data.pgn.tokens import FIELD_MASK, PIECE_SHIFT, UNREADABLE

ENGLISH = "KQRBN"
_FOREIGN_LETTERS = "ACDFGHJLSTVW"  # The languages of Europe with Latin letters use these for pieces.
_UNREADABLE_LETTER = "X"
_IS_IN_SQUARES = byte_class(b"abcdefgh12345678x:-=/")  # These stand between a move's piece and its promotion.
_MOVE_WITH_LETTER = re.compile(
    rb"(?P<piece>[A-Z])[a-h]?[1-8]?[x:@-]?[a-h][1-8]|[a-h1-8x:-]*[a-h][18][=/(]?(?P<promotion>[A-Z])"
)
_ENGLISH_PIECES = 1 << KNIGHT | 1 << BISHOP | 1 << ROOK | 1 << QUEEN
_FOREIGN_MEANINGS = {PAWN: KNIGHT, ROOK: KING}
"""Two English letters mean another piece elsewhere: P is the Dutch knight, and R the king in Romance languages."""


def check_piece_letters(letters: str) -> str:
    """Return the letters in upper case. Raise ValueError if they cannot stand for the five pieces."""
    letters = letters.upper()
    if not re.fullmatch("[A-NP-Z]{5}", letters) or len(set(letters)) < len(ENGLISH):
        raise ValueError(
            "it should be five different letters from A to Z, without O, for king, queen, rook, bishop and knight, "
            "such as KDTLS"
        )
    return letters


@inline
def _opens_promotion(text: Array, i: int) -> bool:
    return byte_at(text, i) == ord("(") and byte_at(text, i + 2) == ord(")")


@kernel
def _translate_moves(text: Array, lines: MainLines, table: Array, english: Array) -> None:
    """Write into `english`, a copy of `text`, the translation of each move's piece and promotion."""
    for game in lines.games:
        for move in range(game.first_move, game.first_move + game.plies):
            i = int(lines.offsets[move])
            english[i] = table[text[i]]
            i += 1
            while _IS_IN_SQUARES[byte_at(text, i)] or _opens_promotion(text, i):
                i += 1
            # A letter that the language lacks stays as it is here, since an N may also mark a novelty.
            if ord("A") <= byte_at(text, i) <= ord("Z") and table[text[i]] != ord(_UNREADABLE_LETTER):
                english[i] = table[text[i]]


def in_english(text: bytes, lines: MainLines, letters: str) -> bytes:
    """Return the text with English letters in the moves of `lines`. Every byte keeps its offset."""
    # An English letter that the language lacks becomes unreadable, so that no game is read in a mix of the two.
    translations = dict.fromkeys(ENGLISH, _UNREADABLE_LETTER) | dict(zip(letters, ENGLISH, strict=True))
    written_letters = "".join(translations).encode()
    english_letters = "".join(translations.values()).encode()
    table = bytes.maketrans(written_letters, english_letters)
    original = np.frombuffer(text, np.uint8)
    english = original.copy()
    _translate_moves(original, lines, np.frombuffer(table, np.uint8), english)
    return english.tobytes()


def _first_foreign_letter(text: bytes, lines: MainLines, row: int, letters: str) -> int | None:
    """Return the first half-move of an illegal game that names a piece by a letter outside `letters`."""
    moves = lines.moves_of(row)
    illegal_ply = int(lines.games[row]["legal_plies"])
    unreadable_plies: list[int] = np.flatnonzero(lines.tokens[moves] == UNREADABLE).tolist()
    for ply in [illegal_ply, *unreadable_plies]:
        if match := _MOVE_WITH_LETTER.match(text, lines.offsets[moves][ply]):
            letter = (match["piece"] or match["promotion"]).decode()
            if letter in _FOREIGN_LETTERS + ENGLISH and letter not in letters:
                return ply
    return None


def _first_ambiguous_letter(check: LegalityCheck, row: int, piece: int) -> int | None:
    """Return the first half-move that names `piece`, if the game makes as much sense with its foreign meaning."""
    game = check.lines.games[row]
    tokens = check.lines.tokens[check.lines.moves_of(row)]
    written_pieces = (tokens >> PIECE_SHIFT) & FIELD_MASK
    names_piece = (tokens >= 0) & (written_pieces == piece)  # A negative token, such as castling, has no fields.
    change_of_piece = (_FOREIGN_MEANINGS[piece] - piece) << PIECE_SHIFT
    foreign_tokens = np.where(names_piece, tokens + change_of_piece, tokens)
    legal_plies = check.legal_plies_with(row, foreign_tokens)
    if legal_plies == game["plies"] or legal_plies > game["legal_plies"]:
        return int(names_piece.argmax())
    return None


def _skip_as_other_language(lines: MainLines, row: int, ply: int | None) -> None:
    """Skip a game as `other_language`, and blame this half-move. Without a half-move, nothing happens."""
    if ply is not None:
        lines.games["skip_reason"][row] = reasons.OTHER_LANGUAGE
        lines.games["fault_offset"][row] = lines.offsets[lines.moves_of(row)][ply]
        lines.games["legal_plies"][row] = ply


def skip_other_languages(text: bytes, check: LegalityCheck, letters: str | None) -> None:
    """Skip as `other_language` the played games that seem not to use `letters`, which are English by default."""
    games = check.lines.games
    for row in np.flatnonzero(games["skip_reason"] == reasons.ILLEGAL_MOVE).tolist():
        _skip_as_other_language(check.lines, row, _first_foreign_letter(text, check.lines, row, letters or ENGLISH))
    if letters:
        return
    for piece in _FOREIGN_MEANINGS:
        # Any other English letter in a game settles that the game is in English.
        piece_bit = 1 << piece
        is_only_letter = (games["piece_letters"] & (_ENGLISH_PIECES | piece_bit)) == piece_bit
        is_in_doubt = games["skip_reason"] == reasons.ILLEGAL_MOVE
        if piece == PAWN:  # English games seldom have a P, so even a legal game with one is in doubt.
            is_in_doubt |= games["skip_reason"] == reasons.KEPT
        for row in np.flatnonzero(is_only_letter & is_in_doubt).tolist():
            _skip_as_other_language(check.lines, row, _first_ambiguous_letter(check, row, piece))
