"""How a game ended. Its result marker, its Result tag and its last position may each tell, and they may disagree."""

import re
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_RESULT, read_result
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.legality import LegalityCheck
from DeepCrazyhouse.data.pgn.result_markers import NO_MARKER
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.pgn.tokens import CASTLE_LONG, CASTLE_SHORT

_POINTS = re.compile(r"(0|1|1/2|½|0\.5) ?[-–—:] ?(0|1|1/2|½|0\.5)")


class WrittenResults(NamedTuple):
    """What the text says of each game's result."""

    results: Array  # for White, by the result marker or else by the Result tag
    conflicts: Array  # whether the tag contradicts the marker


def written_results(scanned: ScannedChunk) -> WrittenResults:
    tags = scanned.column("Result", wanted=scanned.games["result_tag_agrees"] == 0)
    tagged = tags.apply(read_result)
    tag_gives_points = tags.apply(lambda value: bool(_POINTS.fullmatch(value)))
    markers = scanned.games["result_marker"]
    results = np.where(markers == NO_MARKER, tagged, markers).astype(np.int8)
    conflicts = tag_gives_points & (results != NO_RESULT) & (results != tagged)
    return WrittenResults(results=results, conflicts=conflicts)


def settle_results(scanned: ScannedChunk, written: WrittenResults) -> Array:
    """Return each played game's result, and skip the games whose written results conflict.

    If a game is won on the board, by mate or by its variant's goal, the board outranks what was written.
    """
    on_board = scanned.games["result_on_board"]
    is_won = np.abs(on_board) == 1
    scanned.skip(written.conflicts & ~is_won, "result_conflict")
    return np.where(is_won & (written.results != NO_RESULT), on_board, written.results).astype(np.int8)


def _is_complete(text: bytes, check: LegalityCheck, row: int) -> bool:
    """Return whether a game has all its moves, although its file ends before a result marker."""
    game = check.lines.games[row]
    if game["result_on_board"] != NO_RESULT:
        return True
    if game["plies"] == 0:
        return False
    tags = parse_tags(text[game["start"] : game["tags_end"]])
    meets_ply_count = tags.get("PlyCount") == str(game["plies"])
    if not meets_ply_count or game["skip_reason"] in (reasons.ILLEGAL_MOVE, reasons.TRUNCATED):
        return False
    tokens = check.lines.tokens[check.lines.moves_of(row)].copy()
    if game["skip_reason"] != reasons.KEPT or tokens[-1] != CASTLE_SHORT:
        return True
    # A last "O-O" may be what is left of "O-O-O", unless that move is illegal.
    tokens[-1] = CASTLE_LONG
    return check.legal_plies_with(row, tokens) < len(tokens)


def skip_truncated_games(text: bytes, check: LegalityCheck) -> None:
    """Skip each game whose file ends within a line, unless no move is left or its PlyCount tag is met."""
    games = check.lines.games
    for row in np.flatnonzero(games["cut_offset"]).tolist():
        if not _is_complete(text, check, row):
            games["skip_reason"][row] = reasons.TRUNCATED
            games["fault_offset"][row] = games["cut_offset"][row]
