"""From a chunk of xiangqi to the games that are kept, and an account of the others."""

import zlib
from collections.abc import Callable

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.data.games import NO_RESULT, Games, Setup, read_result, tag_section
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk, line_numbers
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES, MAX_PLIES
from DeepCrazyhouse.data.pgn.reader import BadGame, ChunkGames
from DeepCrazyhouse.data.xiangqi import rules
from DeepCrazyhouse.data.xiangqi.notation import read_move, read_movetext
from DeepCrazyhouse.data.xiangqi.texts import WrittenGame, csv_header, written_games


class _SkippedError(Exception):
    """With a reason, and perhaps a detail."""


def _play(fen: str, words: list[str]) -> tuple[Setup, list[int]]:
    try:
        p = rules.position_of(fen or rules.STARTING_FEN)[0]
    except InputError as error:
        raise _SkippedError("bad_fen", str(error)) from None
    setup, moves = Setup(XIANGQI, rules.fen_of(p), False), list[int]()
    first_rank = int(any("10" in word for word in words))  # as Fairy-Stockfish counts
    while len(moves) < len(words) and (move := read_move(p, words[len(moves)], first_rank)) is not None:
        rules.play(p, move)
        moves.append(move)
    if (legal := rules.count_legal(setup.fen, moves)) < len(words):
        raise _SkippedError("illegal_move", f"half-move {legal + 1}: {words[legal]}")
    return setup, moves


def _read_game(game: WrittenGame, filters: Filters) -> tuple[Setup, list[int], int]:
    def passes(tag: str, test: Callable[[str], bool]) -> Array:
        return np.array([test(game.tags.get(tag.replace("White", "Red"), game.tags.get(tag, "")))])

    text = read_movetext(game.movetext[:MAX_GAME_BYTES])
    result = read_result(game.tags.get("Result", "")) if text.result is None else text.result
    unwanted = {
        "too_large": len(game.movetext) > MAX_GAME_BYTES or len(text.moves) > MAX_PLIES,
        "truncated": text.result is None and not game.movetext.endswith("\n"),
        "unclosed": not text.closed,
        "other_variant": game.tags.get("Variant", "").lower() not in ("", XIANGQI, "chinese chess"),
        **{reason: not passed[0] for reason, passed in filters.verdicts(passes, np.array([len(text.moves)]))},
        "unfinished": result == NO_RESULT and not filters.keep_unfinished,
        "no_moves": not text.moves,
    }
    if reason := next((reason for reason, applies in unwanted.items() if applies), None):
        raise _SkippedError(reason)
    return *_play(game.tags.get("FEN", ""), text.moves), result


def read_xiangqi_chunk(chunk: Chunk, filters: Filters) -> ChunkGames:
    kept, codes, hashes, problems = [], list[int](), [], {}
    for row, game in enumerate(written_games(chunk.text)):
        try:
            setup, moves, result = _read_game(game, filters)
        except _SkippedError as skipped:
            reason, *details = skipped.args
            if reason in reasons.FAULTS:
                problems[row] = BadGame(game.line, reason, [*details, reasons.FAULTS[reason]][0][:200])
            codes.append(reasons.CODES[reason])
            hashes.append(0)
        else:
            kept.append((setup, moves, result, tag_section(game.tags)))
            codes.append(reasons.KEPT)
            hashes.append(zlib.crc32(np.array(moves, np.int16).data))
    # The next chunk of a CSV file starts with the header again.
    lines = line_numbers(chunk.text, [len(chunk.text)])[0] - bool(csv_header(chunk.text))
    return ChunkGames(Games.of(kept), np.array(codes, np.int64), np.array(hashes, np.int64), problems, lines)
