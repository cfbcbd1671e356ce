"""Describing a bad game to the user: its line, its fault, and what may be done about it."""

from typing import NamedTuple

import numpy as np

from crazyengine.rules.lookup import find_variant
from DeepCrazyhouse.data.games import Setup
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import line_numbers
from DeepCrazyhouse.data.pgn.game_variants import GameVariants
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.setups import GameSetups
from DeepCrazyhouse.data.pgn.tokens import DROP_FLAG
from DeepCrazyhouse.text import decode_text

MAX_DETAIL_LENGTH = 200
_MAX_MOVE_BYTES = 24
LANGUAGE_HINT = " (another language? See --piece-letters)"
_FAULTS_OF_A_MOVE = ("illegal_move", "null_move", "other_language")


class BadGame(NamedTuple):
    """Where a game is bad, and why. A dataset stores this as a JSON list, so the order of the fields must stay."""

    line: int  # counted from 0 at the start of the chunk
    reason: str
    detail: str


def _quote_move(scanned: ScannedChunk, game: np.void, setup: Setup) -> str:
    """Return the move that could not be played as it is written, with its number."""
    first_position = setup.position[0]
    ply = 2 * int(first_position["fullmove_number"]) + int(first_position["side"]) + int(game["legal_plies"])
    move_number, is_black = divmod(ply, 2)
    dots = "..." if is_black else "."
    move_start = game["fault_offset"]
    word = scanned.text[move_start : move_start + _MAX_MOVE_BYTES].split()[0]
    return f"{move_number}{dots} {decode_text(word)}"


def _hint(scanned: ScannedChunk, game: np.void, setup: Setup) -> str:
    """Return what the user can do about the move that could not be played."""
    if game["skip_reason"] == reasons.OTHER_LANGUAGE:
        return LANGUAGE_HINT
    token = scanned.lines.tokens[game["first_move"] + game["legal_plies"]]
    is_drop = token >= DROP_FLAG
    if is_drop and not find_variant(setup.variant).rules.piece_drops:
        return " (a drop, as in crazyhouse. See --variant)"
    return ""


def describe_bad_games(
    scanned: ScannedChunk, rows: list[int], variants: GameVariants, setups: GameSetups
) -> dict[int, BadGame]:
    """Describe the games in these ascending rows."""
    lines = line_numbers(scanned.text, scanned.games["fault_offset"][rows].tolist())
    bad_games = {}
    for row, line in zip(rows, lines, strict=True):
        game = scanned.games[row]
        setup = setups.setups[setups.setup_ids[row]]
        reason = reasons.NAMES[game["skip_reason"]]
        if reason in _FAULTS_OF_A_MOVE and isinstance(setup, Setup):
            detail = _quote_move(scanned, game, setup) + _hint(scanned, game, setup)
        elif reason == "bad_fen":
            detail = str(setup)  # This is the error that stands in place of the setup.
        elif reason == "unknown_variant":
            detail = variants.tags.values[variants.tags.value_ids[row]]
        else:
            detail = reasons.FAULTS[reason]
        bad_games[row] = BadGame(line=line, reason=reason, detail=detail[:MAX_DETAIL_LENGTH])
    return bad_games
