"""PGN books, whose openings are the first moves of games, or games that are nothing but a FEN tag.

Games with moves go through the converter's fast reader. That reader rejects a game without moves, so such games are
read here first, and then overwritten with spaces, which keeps the line numbers of the others.
"""

import functools
import itertools
import re
from collections.abc import Callable

import chess
import numpy as np

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import ALL_VARIANTS, covers
from DeepCrazyhouse.arena.books.book import Book, BookEntry
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.pgn.bad_games import LANGUAGE_HINT
from DeepCrazyhouse.data.pgn.chunks import Chunk, line_numbers
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.game_variants import warn_if_other_variant
from DeepCrazyhouse.data.pgn.outlines import GameOutline, scan_games
from DeepCrazyhouse.data.pgn.reader import NotPgnError, read_chunk
from DeepCrazyhouse.data.pgn.tags import tag_value
from DeepCrazyhouse.data.pgn.variant_tags import UNKNOWN
from DeepCrazyhouse.data.store.dump import pgn_games

_FEN_TAG = re.compile(rb'\[\s*FEN\s+("[^"\r\n]*")', re.IGNORECASE)


def add_pgn_file(book: Book, file: str, text: bytes, is_whole: bool) -> None:
    """Add an opening for each game. Unless the text `is_whole`, its last game may be cut off and is left out."""
    games = list(scan_games(text))
    if games and not is_whole:
        last_game = games.pop()
        text = text[: last_game.start]

    usable_games = []
    games_of_other_variants = 0
    for game in games:
        if not game.has_variant_tag or covers(book.variant, game.variant):
            usable_games.append(game)
        elif game.variant != UNKNOWN:
            games_of_other_variants += 1

    fen_games = [game for game in usable_games if game.is_only_fen]
    _add_fen_games(book, file, text, fen_games)
    _add_games_with_moves(book, file, _blank_out(text, fen_games))

    if games_of_other_variants:
        book.problems.append(
            f"{file}: {games_of_other_variants} games are tagged as another variant than {book.variant}."
        )
    if book.variant != ALL_VARIANTS:
        warn_if_other_variant(file, [game.variant for game in usable_games], book.variant)


def _add_fen_games(book: Book, file: str, text: bytes, games: list[GameOutline]) -> None:
    parser_at_offset: dict[int, Callable[[], chess.Board]] = {}
    for game in games:
        variant = find_variant(game.variant if book.variant == ALL_VARIANTS else book.variant)
        chess960 = book.chess960 or game.chess960
        # Without movetext between them, the tags of several games are scanned as those of a single game.
        for tag in _FEN_TAG.finditer(text, game.start, game.tags_end):
            parser_at_offset[tag.start()] = functools.partial(parse_fen, tag_value(tag[1]), variant, chess960)
    line_indices = line_numbers(text, list(parser_at_offset))
    entries = [
        BookEntry(file=file, line=line_index + 1, parse=parse)
        for line_index, parse in zip(line_indices, parser_at_offset.values(), strict=True)
    ]
    book.add_fen_entries(entries)


def _blank_out(text: bytes, games: list[GameOutline]) -> bytes:
    blanked = bytearray(text)
    for game in games:
        blanked[game.start : game.end] = re.sub(rb"[^\r\n]", b" ", text[game.start : game.end])
    return bytes(blanked)


def _add_games_with_moves(book: Book, file: str, text: bytes) -> None:
    try:
        chunk_games = read_chunk(Chunk(text, at_end=False), book.variant, Filters(keep_unfinished=True))
    except NotPgnError as error:
        raise InputError(f"{file} is no {book.variant} book: {error}") from None
    for bad_game in chunk_games.bad_games.values():
        reason = bad_game.reason.replace("_", " ")
        detail = bad_game.detail.removesuffix(LANGUAGE_HINT)  # Only `convert` has the option that the hint names.
        book.problems.append(f"{file}, line {bad_game.line + 1}: {reason}: {detail}")
    for row in range(len(chunk_games.games)):
        parse = functools.partial(_opening_of_game, chunk_games.games, row=row, plies=book.plies)
        book.entries.append(BookEntry(file=file, line=None, parse=parse))


def _opening_of_game(games: Games, row: int, plies: int) -> chess.Board:
    (game,) = pgn_games(games.select(np.array([row])))
    board = game.board()
    for move in itertools.islice(game.mainline_moves(), plies):
        board.push(move)
    return board
