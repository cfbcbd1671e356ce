"""Piece letters other than the English ones. They are read when the user names them, and never guessed."""

import re

import numpy as np

from crazyengine.jit import Array, kernel
from crazyengine.rules.position import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.characters import IN_WRITTEN_MOVE, at
from DeepCrazyhouse.data.pgn.notation import PIECE_SHIFT, UNREADABLE
from DeepCrazyhouse.data.pgn.replay import Replay

ENGLISH = "KQRBN"
_IN_USE = "ACDFGHJLSTVW"  # by the languages of Europe that have Latin letters
_LETTER_OF_MOVE = re.compile(rb"([A-Z])[a-h]?[1-8]?[x:@-]?[a-h][1-8]|[a-h1-8x:-]*[a-h][18][=/(]?([A-Z])")
_ENGLISH_PIECES = 1 << KNIGHT | 1 << BISHOP | 1 << ROOK | 1 << QUEEN
_FALSE_FRIENDS = {PAWN: KNIGHT, ROOK: KING}
"""P is the knight in Dutch, and R is the king in the Romance languages."""


def check_piece_letters(letters: str) -> str:
    if not re.fullmatch("[A-NP-Z]{5}", letters.upper()) or len(set(letters.upper())) < 5:
        raise ValueError(
            "it should be five different letters from A to Z, without O, for king, queen, rook, bishop and knight, "
            "such as KDTLS"
        )
    return letters.upper()


@kernel
def _translate(text: Array, games: Array, places: Array, table: Array, english: Array) -> None:
    for game in games:
        for n in range(game.first_token, game.first_token + game.plies):
            i = places[n]
            english[i] = table[text[i]]
            # After the first letter, only that of a promotion is a piece's. An N may also mark a novelty.
            i += 1
            while IN_WRITTEN_MOVE[at(text, i)] or (at(text, i) == ord("(") and at(text, i + 2) == ord(")")):
                i += 1
            if ord("A") <= at(text, i) <= ord("Z") and table[text[i]] != ord("X"):
                english[i] = table[text[i]]


def in_english(text: bytes, games: Array, places: Array, letters: str) -> bytes:
    """The text with English letters in the moves at `places`. Every byte keeps its place."""
    # An English letter that the language lacks becomes unreadable, so that no game is read in a mix of the two.
    meanings = dict.fromkeys(ENGLISH, "X") | dict(zip(letters, ENGLISH, strict=True))
    table = bytes.maketrans("".join(meanings).encode(), "".join(meanings.values()).encode())
    original = np.frombuffer(text, np.uint8)
    english = original.copy()
    _translate(original, games, places, np.frombuffer(table, np.uint8), english)
    return english.tobytes()


def _first_foreign_letter(text: bytes, replay: Replay, row: int, letters: str) -> int | None:
    """The first half-move of an illegal game that names a piece by a letter outside `letters`."""
    span = replay.span(row)
    failed = int(replay.scan.games[row]["legal_plies"])
    for ply in [failed, *np.flatnonzero(replay.scan.tokens[span] == UNREADABLE).tolist()]:
        if match := _LETTER_OF_MOVE.match(text, replay.scan.places[span][ply]):
            letter = (match[1] or match[2]).decode()
            if letter in _IN_USE + ENGLISH and letter not in letters:
                return ply
    return None


def _first_false_friend(replay: Replay, row: int, written: int) -> int | None:
    """The first half-move with the piece `written`, if the game makes as much sense with that letter's other piece."""
    game = replay.scan.games[row]
    tokens = replay.scan.tokens[replay.span(row)]
    doubtful = (tokens >= 0) & (tokens >> PIECE_SHIFT & 15 == written)
    legal_plies = replay.legal_plies_of(row, tokens + doubtful * (_FALSE_FRIENDS[written] - written << PIECE_SHIFT))
    return int(doubtful.argmax()) if legal_plies == game["plies"] or legal_plies > game["legal_plies"] else None


def skip_other_languages(text: bytes, replay: Replay, letters: str | None) -> None:
    """Give their own reason to the played games that seem not to use `letters`, or English if there are none."""
    games = replay.scan.games

    def skip(row: int, ply: int | None) -> None:
        if ply is not None:
            games["reason"][row] = reasons.CODES["other_language"]
            games["reason_at"][row] = replay.scan.places[replay.span(row)][ply]
            games["legal_plies"][row] = ply

    for row in np.flatnonzero(games["reason"] == reasons.ILLEGAL_MOVE).tolist():
        skip(row, _first_foreign_letter(text, replay, row, letters or ENGLISH))
    if letters:
        return
    # Any other English letter in a game settles that it is English.
    for written in _FALSE_FRIENDS:
        stands_alone = games["pieces"] & (_ENGLISH_PIECES | 1 << written) == 1 << written
        in_doubt = games["reason"] == reasons.ILLEGAL_MOVE
        if written == PAWN:  # a legal game with R is no rarity in English, whereas one with P is
            in_doubt |= games["reason"] == reasons.KEPT
        for row in np.flatnonzero(stands_alone & in_doubt).tolist():
            skip(row, _first_false_friend(replay, row, written))
