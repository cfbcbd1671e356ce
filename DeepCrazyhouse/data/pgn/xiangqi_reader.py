"""Xiangqi's counterpart of `reader`: from a chunk to the games that are kept, and the reasons for the others."""

import zlib
from collections.abc import Callable

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.games import NO_RESULT, Games, Setup, UnpackedGame, read_result, tag_section
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.bad_games import MAX_DETAIL_LENGTH, BadGame
from DeepCrazyhouse.data.pgn.chunks import Chunk, count_lines
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES, MAX_PLIES
from DeepCrazyhouse.data.pgn.reader import ChunkGames
from DeepCrazyhouse.data.xiangqi import rules
from DeepCrazyhouse.data.xiangqi.notation import Movetext, read_move, read_movetext
from DeepCrazyhouse.data.xiangqi.texts import WrittenGame, csv_header, written_games

_VARIANT_TAGS = ("", XIANGQI, "chinese chess")


class _SkippedGameError(Exception):
    """The game that is being read is not kept."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        self.reason = reason
        self.detail = detail or reasons.EXPLANATIONS[reason]


def _play(fen: str, words: list[str]) -> tuple[Setup, list[int]]:
    """Return the starting position and the moves that the words mean, or raise _SkippedGameError."""
    try:
        position = rules.position_of(fen or rules.STARTING_FEN)[0]
    except InputError as error:
        raise _SkippedGameError("bad_fen", str(error)) from None
    setup = Setup(variant=XIANGQI, fen=rules.fen_of(position), chess960=False)
    # Coordinates usually count ranks from 0, but Fairy-Stockfish counts them from 1 to 10.
    first_rank = 1 if any("10" in word for word in words) else 0
    moves = []
    for word in words:
        move = read_move(position, word, first_rank)
        if move is None:
            break
        rules.play(position, move)
        moves.append(move)
    # Each call of pyffish is slow, so the whole game is checked at once.
    legal_plies = rules.count_legal(setup.fen, moves)
    if legal_plies < len(words):
        raise _SkippedGameError("illegal_move", f"half-move {legal_plies + 1}: {words[legal_plies]}")
    return setup, moves


def _skip_reason(game: WrittenGame, movetext: Movetext, result: int, filters: Filters) -> str | None:
    """Return the first reason to skip a game that can be seen without playing it."""

    def test_tag(tag: str, test: Callable[[str], bool]) -> Array:
        xiangqi_tag = tag.replace("White", "Red")
        value = game.tags.get(xiangqi_tag, game.tags.get(tag, ""))
        return np.array([test(value)])

    if len(game.movetext) > MAX_GAME_BYTES or len(movetext.moves) > MAX_PLIES:
        return "too_large"
    if movetext.result is None and not game.movetext.endswith("\n"):
        return "truncated"
    if not movetext.is_closed:
        return "unclosed"
    if game.tags.get("Variant", "").lower() not in _VARIANT_TAGS:
        return "other_variant"
    for reason, passed in filters.verdicts(test_tag, np.array([len(movetext.moves)])):
        if not passed[0]:
            return reason
    if result == NO_RESULT and not filters.keep_unfinished:
        return "unfinished"
    if not movetext.moves:
        return "no_moves"
    return None


def _read_game(game: WrittenGame, filters: Filters) -> UnpackedGame:
    movetext = read_movetext(game.movetext[:MAX_GAME_BYTES])
    result = read_result(game.tags.get("Result", "")) if movetext.result is None else movetext.result
    if reason := _skip_reason(game, movetext, result, filters):
        raise _SkippedGameError(reason)
    setup, moves = _play(game.tags.get("FEN", ""), movetext.moves)
    return UnpackedGame(setup=setup, moves=moves, result=result, tags=tag_section(game.tags))


def read_xiangqi_chunk(chunk: Chunk, filters: Filters) -> ChunkGames:
    if filters.own_moves:
        raise InputError("own_moves is not available for xiangqi.")
    kept = []
    codes = []
    bad_games = {}
    for row, written in enumerate(written_games(chunk.text)):
        try:
            kept.append(_read_game(written, filters))
            codes.append(reasons.KEPT)
        except _SkippedGameError as skipped:
            if skipped.reason in reasons.FAULTS:
                detail = skipped.detail[:MAX_DETAIL_LENGTH]
                bad_games[row] = BadGame(line=written.line, reason=skipped.reason, detail=detail)
            codes.append(reasons.CODES[skipped.reason])
    lines = count_lines(chunk.text)
    if csv_header(chunk.text):
        lines -= 1  # The next chunk starts with the header again, and counts it.
    return ChunkGames(
        games=Games.of(kept),
        reasons=np.array(codes, np.int64),
        move_hashes=np.array([zlib.crc32(np.array(game.moves, np.int16).data) for game in kept], np.int64),
        bad_games=bad_games,
        lines=lines,
    )
