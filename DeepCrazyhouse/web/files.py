"""Opening a FEN or PGN for the page, and writing its game as PGN."""

import itertools
import re
from pathlib import Path
from typing import TypedDict

import chess.pgn
from pydantic import Field

from crazyengine.errors import InputError
from crazyengine.rules.boards import parse_move
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.data.games import RESULTS
from DeepCrazyhouse.data.pgn.documents import PgnDocument, comments_of, parse_movetext, read_documents
from DeepCrazyhouse.data.pgn.game_variants import fen_variant
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.text import decode_unicode
from DeepCrazyhouse.web.positions import MAX_PLIES, GameLine

MAX_GAMES = 100  # Of one file.

_LOOKS_LIKE_FEN = re.compile(r"[\w~]*/[\w~]*/.*")
_TAG_NAME = re.compile(r"[A-Za-z][\w+#=:-]*", re.ASCII)
_TAGS_OF_THE_BOARD = ("Variant", "FEN", "SetUp")


class Study(Settings):
    """A game with its text, and a line that the user has tried."""

    line: GameLine
    tags: dict[str, str] = Field(default={})
    comments: list[str] = Field(default=[])  # One for the start, and one for each move.
    movetext: str = ""  # Of a game that was opened, with its marks and variations, which the page does not show.
    tried: list[str] = Field(default=[], max_length=MAX_PLIES)  # All its moves from the start.


class OpenedFile(TypedDict):
    studies: list[dict[str, object]]
    remark: str


def open_text(content: bytes, variant: str) -> OpenedFile:
    """Open a FEN or the games of a PGN. `variant` is the user's choice for a text that does not show its own."""
    text = decode_unicode(content).strip().lstrip("\ufeff")
    if _LOOKS_LIKE_FEN.fullmatch(text):
        line = GameLine(variant=fen_variant(text, variant), fen=text)
        return OpenedFile(studies=[Study(line=_line_of(line.board())).model_dump()], remark="")

    # A PGN that names its players would have named any variant too, so the choice counts only if chess fails.
    documents = _first_documents(content, "chess")
    if variant != "chess" and not any(document.game and "White" in document.tags for document in documents):
        documents = _first_documents(content, variant)
    studies = [_study_of(document, document.game) for document in documents[:MAX_GAMES] if document.game]
    problems = [
        f"Game {number} cannot be read: {each.problem}." for number, each in enumerate(documents, 1) if each.problem
    ]
    if not studies:
        raise InputError(problems[0] if problems else "There is no FEN and no game in this text.")
    remarks = problems[:1]
    if len(documents) > MAX_GAMES:
        remarks.append(f"Only the first {MAX_GAMES} games were opened.")
    return OpenedFile(studies=[study.model_dump() for study in studies], remark=" ".join(remarks))


def _first_documents(content: bytes, variant: str) -> list[PgnDocument]:
    documents = read_documents(Source(Path("The text"), content=content), variant, MAX_PLIES)
    return list(itertools.islice(documents, MAX_GAMES + 1))


def _line_of(board: chess.Board) -> GameLine:
    moves = [move.uci() for move in board.move_stack]
    return GameLine(variant=variant_of(board).name, chess960=board.chess960, fen=board.root().fen(), moves=moves)


def _study_of(document: PgnDocument, game: chess.pgn.Game) -> Study:
    return Study(
        line=_line_of(game.end().board()),
        tags=document.tags | {"Result": game.headers["Result"]},
        comments=[" ".join(comments_of(node)) for node in (game, *game.mainline())],
        movetext=game.accept(chess.pgn.StringExporter(headers=False)),
    )


def pgn_of(study: Study) -> str:
    end = study.line.board()
    game = parse_movetext(study.movetext, end.root().copy()) if study.movetext else chess.pgn.Game.from_board(end)
    board = game.board()
    node: chess.pgn.GameNode = game
    for text in study.tried:
        move = parse_move(board, text)
        node = node.variation(move) if node.has_variation(move) else node.add_variation(move)
        board.push(move)

    tags = {
        name: value
        for name, value in study.tags.items()
        if _TAG_NAME.fullmatch(name) and name not in _TAGS_OF_THE_BOARD
    }
    if tags.get("Result") in RESULTS:
        game.headers["Result"] = tags["Result"]
    game.headers.setdefault("Variant", "Standard")  # Otherwise a reader might take another tag for a variant's sign.
    all_tags = {**game.headers, **tags, "Result": game.headers["Result"]}
    lines = [f'[{name} "{_escaped(value)}"]' for name, value in all_tags.items()]
    return "\n".join([*lines, "", game.accept(chess.pgn.StringExporter(headers=False)), ""])


def _escaped(value: str) -> str:
    return re.sub(r'["\\]', r"\\\g<0>", " ".join(value.split()))
