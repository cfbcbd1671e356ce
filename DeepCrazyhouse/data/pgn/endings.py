"""How a game ended, from three witnesses: the marker after its moves, its Result tag and its last position."""

import re

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_RESULT, read_result
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.markers import NO_MARKER
from DeepCrazyhouse.data.pgn.notation import CASTLE_LONG, CASTLE_SHORT
from DeepCrazyhouse.data.pgn.replay import Replay
from DeepCrazyhouse.data.pgn.tags import parse_tags

_POINTS = re.compile(r"(0|1|1/2|½|0\.5) ?[-–—:] ?(0|1|1/2|½|0\.5)")


def written_results(markers: Array, tag_ids: Array, tags: list[str]) -> tuple[Array, Array]:
    """Each game's result by its marker, else by its Result tag, and whether the two contradict each other."""
    tagged = np.array([read_result(tag) for tag in tags])[tag_ids]
    gives_points = np.array([bool(_POINTS.fullmatch(tag)) for tag in tags])[tag_ids]
    results = np.where(markers == NO_MARKER, tagged, markers).astype(np.int8)
    return results, gives_points & (results != NO_RESULT) & (results != tagged)


def is_won_on_board(games: Array) -> Array:
    """By mate or by a variant's goal. The rules then outrank whatever result was written."""
    won: Array = np.abs(games["on_board"]) == 1
    return won


def _is_whole(text: bytes, replay: Replay, row: int) -> bool:
    game = replay.scan.games[row]
    if game["on_board"] != NO_RESULT:
        return True
    tags = parse_tags(text[game["start"] : game["tags_end"]])
    if tags.get("PlyCount") != str(game["plies"]) or game["reason"] in (reasons.ILLEGAL_MOVE, reasons.TRUNCATED):
        return False
    tokens = replay.scan.tokens[replay.span(row)].copy()
    if game["reason"] != reasons.KEPT or tokens[-1] != CASTLE_SHORT:
        return True
    tokens[-1] = CASTLE_LONG  # O-O may be what is left of O-O-O
    return replay.legal_plies_of(row, tokens) < len(tokens)


def skip_cut_games(text: bytes, replay: Replay) -> None:
    """A game that stops within a line is truncated, unless no move is left or its PlyCount tag is met."""
    games = replay.scan.games
    for row in np.flatnonzero(games["cut_at"]).tolist():
        if not _is_whole(text, replay, row):
            games["reason"][row] = reasons.TRUNCATED
            games["reason_at"][row] = games["cut_at"][row]
