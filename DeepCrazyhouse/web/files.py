"""Opening a FEN or PGN for the page."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple, TypedDict

import chess.pgn

from crazyengine.errors import InputError
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.data.pgn.documents import PgnDocument, read_documents
from DeepCrazyhouse.data.pgn.game_variants import fen_variant
from DeepCrazyhouse.data.pgn.repairs import repair_game
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.text import decode_unicode
from DeepCrazyhouse.web.positions import MAX_PLIES
from DeepCrazyhouse.web.studies import pgn_of, study_of, title_of
from DeepCrazyhouse.web.variants import start_board

MAX_GAMES = 100  # Of one file.

_LOOKS_LIKE_FEN = re.compile(r"[\w~]*/[\w~]*/.*")


class VariantChoice(NamedTuple):
    """The variant for a text that does not show its own."""

    name: str = "chess"
    is_firm: bool = False  # The user chose it for this text, so it also counts for games that name their players.


class ListedGame(TypedDict):
    title: str
    pgn: str  # It opens as the same game by itself. It is empty if the game cannot be read.
    remark: str


class OpenedFile(TypedDict):
    games: list[ListedGame]  # In the file's order, also those that cannot be read.
    first: int  # The first game that can be read.
    study: dict[str, object]  # That game.
    remark: str


def prepare_reader() -> None:
    """Load or compile the reader's kernels, so that the first game that is opened need not wait for them."""
    open_text(b'[Event "?"]\n\n1. e4 *', VariantChoice())


def study_at(board: chess.Board) -> dict[str, object]:
    """Return a study without moves."""
    return study_of(chess.pgn.Game.from_board(board), {}).model_dump()


def open_text(content: bytes, choice: VariantChoice, *, is_cut: bool = False) -> OpenedFile:
    """Open a FEN or the games of a PGN, whose last is left out if it `is_cut`. Raises InputError if there is none."""
    text = decode_unicode(content).strip().lstrip("\ufeff")
    if _LOOKS_LIKE_FEN.fullmatch(text):
        return OpenedFile(
            games=[], first=0, study=study_at(start_board(fen_variant(text, choice.name), text)), remark=""
        )

    documents = _documents_as_chosen(content, choice)
    has_more = is_cut or len(documents) > MAX_GAMES
    documents = [_repaired(document) for document in (documents[:-1] if has_more else documents)]
    games = [_listed(number, document) for number, document in enumerate(documents, 1)]
    remarks = [game["remark"] for game in games if game["remark"]][:1]
    if has_more:
        remarks.append(f"Only the first {len(games)} games were opened.")
    for index, document in enumerate(documents):
        if document.game:
            study = study_of(document.game, document.tags).model_dump()
            return OpenedFile(games=games, first=index, study=study, remark=" ".join(remarks))
    raise InputError(games[0]["remark"] if games else "There is no FEN and no game in this text.")


def _first_documents(content: bytes, variant: str) -> list[PgnDocument]:
    documents = read_documents(Source(Path("The text"), content=content), variant, MAX_PLIES)
    return list(itertools.islice(documents, MAX_GAMES + 1))


def _documents_as_chosen(content: bytes, choice: VariantChoice) -> list[PgnDocument]:
    # A PGN that names its players would have named any variant too, so a mere guess counts only if chess fails.
    documents = _first_documents(content, "chess")
    if choice.name == "chess":
        return documents
    if choice.is_firm or not any(document.game and "White" in document.tags for document in documents):
        documents = [_bare_moves_as(choice.name, document) for document in _first_documents(content, choice.name)]
    return documents


def _bare_moves_as(variant: str, document: PgnDocument) -> PgnDocument:
    """Read an untitled game in a variant with drops, which the reader assumes of no game that lacks a drop."""
    is_chess = document.start is not None and variant_of(document.start).name == "chess"
    if not is_chess or "Variant" in document.tags or "White" in document.tags:
        return document
    tagged = _first_documents(f'[Variant "{variant}"]\n{document.text}'.encode(), variant)[0]
    return tagged if tagged.game or not document.game else document


def _repaired(document: PgnDocument) -> PgnDocument:
    """Return the document with a game if its main line can be played. A `problem` then says what was repaired."""
    if document.game or document.start is None:
        return document
    try:
        game, faults = repair_game(document.movetext, document.start)
    except InputError:
        return document
    if not game.variations and not document.tags:
        return document
    game.headers["Result"] = document.result
    problem = f"{faults[0]} cannot be played, so the rest of its variation is kept as a comment" if faults else ""
    return document._replace(game=game, problem=problem)


def _listed(number: int, document: PgnDocument) -> ListedGame:
    title = f"{number}. {title_of(document.tags)}"
    if document.game is None:
        return ListedGame(title=title, pgn="", remark=f"Game {number} cannot be read: {document.problem}.")
    remark = f"In game {number}, {document.problem}." if document.problem else ""
    return ListedGame(title=title, pgn=pgn_of(document.game, document.tags), remark=remark)
