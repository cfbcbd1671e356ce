"""Reading games with all their comments and variations, which the converter drops.

The converter's scanner finds the games and their variants, and python-chess reads each one. That library passes over
what it does not understand, so its main line is held to the converter's.
"""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import chess.pgn

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.arena.books.pgn import GameOutline, scan_games
from DeepCrazyhouse.data.games import RESULTS, read_result
from DeepCrazyhouse.data.pgn.chunks import Chunk, read_chunks
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.reader import read_chunk
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.store.dump import pgn_games
from DeepCrazyhouse.text import decode_text

_CHUNK_BYTES = 1 << 20
_COMMENT = re.compile(r"(\{[^}]*\})|;([^\r\n]*)")
_ANY_ANNOTATION = re.compile(r"[{(;$!?]")
_TEXT_OF_RESULT = {result: text for text, result in RESULTS.items()}


class PgnDocument(NamedTuple):
    """One game of a file."""

    text: str  # As it stands there.
    tag_section: str
    tags: dict[str, str]
    game: chess.pgn.Game | None  # Its headers hold only what is needed to play it. It is None if there is a `problem`.
    problem: str = ""


class _QuietBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    def handle_error(self, error: Exception) -> None:
        raise InputError(str(error)) from error


def read_documents(source: Source) -> Iterator[PgnDocument]:
    """Raises InputError if the source is no text."""
    for chunk in read_chunks(source, _CHUNK_BYTES):
        for outline in scan_games(chunk.text):
            raw = chunk.text[outline.start : outline.end]
            raw_tags = chunk.text[outline.start : outline.tags_end]
            tags = parse_tags(raw_tags)
            document = PgnDocument(decode_text(raw).strip(), decode_text(raw_tags).strip(), tags, game=None)
            try:
                yield document._replace(game=_read_game(raw, decode_text(raw[len(raw_tags) :]), tags, outline))
            except InputError as error:
                yield document._replace(problem=str(error).rstrip("."))


def _read_game(raw: bytes, movetext: str, tags: dict[str, str], outline: GameOutline) -> chess.pgn.Game:
    if outline.variant not in VARIANTS:
        raise InputError(f"the variant {tags.get('Variant')!r} is not played here")
    if not outline.plies and "FEN" not in tags:
        raise InputError("it has no moves")
    variant = VARIANTS[outline.variant]
    start = parse_fen(tags.get("FEN") or variant.board_class.starting_fen, variant, outline.chess960)
    converted = read_chunk(Chunk(raw + b"\n", at_end=False), outline.variant, Filters(keep_unfinished=True))
    plain_game = next(pgn_games(converted.games), None)
    if plain_game and not _ANY_ANNOTATION.search(movetext):
        game = chess.pgn.Game()
        game.setup(start)
        game.add_line(plain_game.mainline_moves())
        game.headers["Result"] = plain_game.headers["Result"]
        return game

    game = _read_with_python_chess(movetext, start, result=_TEXT_OF_RESULT[read_result(tags.get("Result", ""))])
    moves = list(game.mainline_moves())
    if not all(moves):
        raise InputError("it has a null move")
    if len(moves) != outline.plies or (plain_game and moves != list(plain_game.mainline_moves())):
        raise InputError("some of its moves are not in standard notation")
    return game


def _read_with_python_chess(movetext: str, start: chess.Board, result: str) -> chess.pgn.Game:
    """That library drops a comment that begins with a semicolon, and ends a game at any blank line."""
    with_braces = _COMMENT.sub(lambda found: found[1] or "{" + found[2].replace("}", "") + "}", movetext)
    lines = [line for line in with_braces.splitlines() if line.strip()]
    header = chess.pgn.Game()
    header.setup(start)
    header.headers["Result"] = result
    tags = [f'[{name} "{value}"]' for name, value in header.headers.items()]
    game = chess.pgn.read_game(io.StringIO("\n".join([*tags, "", *lines])), Visitor=_QuietBuilder)
    assert game is not None  # There are always tags.
    return game


def comments_of(node: Any) -> list[str]:
    """python-chess 1.11 joins the comments of a game's node into one text, and 2.0 keeps a list."""
    comments = node.comments if hasattr(node, "comments") else [node.comment]
    return [comment for comment in comments if comment]


def set_comments(node: Any, comments: list[str]) -> None:
    if hasattr(node, "comments"):
        node.comments = comments
    else:
        node.comment = " ".join(comments)
