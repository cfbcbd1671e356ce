"""Reading games with all their comments and variations, which the converter drops.

The converter's scanner finds the games and their variants, and python-chess reads each one. That library passes over
what it does not understand, so its main line is held to the converter's.
"""

import io
import re
import reprlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import chess.pgn

from crazyengine.errors import InputError
from crazyengine.rules.boards import move_to_chess, parse_fen
from crazyengine.rules.lookup import find_variant
from DeepCrazyhouse.data.games import RESULT_TEXTS, RESULTS, read_result
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk, read_chunks
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.limits import MAX_GAME_BYTES, MAX_NESTING, MAX_PLIES, MAX_TAG_LINE_BYTES
from DeepCrazyhouse.data.pgn.outlines import GameOutline, scan_games
from DeepCrazyhouse.data.pgn.reader import read_chunk
from DeepCrazyhouse.data.pgn.result_markers import NO_MARKER
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.data.pgn.variant_tags import UNKNOWN
from DeepCrazyhouse.text import decode_text

_MAX_COMMENTS_PER_MOVE = 1000  # python-chess's time grows with the square of their number.
_CHUNK_BYTES = 1 << 20
_PROBLEM_OF_REASON = {
    reasons.TOO_LARGE: f"it is over the limit of {MAX_GAME_BYTES >> 20} MiB",
    reasons.LINE_TOO_LONG: f"a tag is over the limit of {MAX_TAG_LINE_BYTES >> 10} KiB",
    reasons.TOO_DEEP: f"its variations are nested over the limit of {MAX_NESTING} levels",
    reasons.UNCLOSED: reasons.FAULTS["unclosed"],
}
# A comment need not be closed here, or each of many opening braces would start a search to the end of the text.
_COMMENT = re.compile(r"(\{[^}]*\}?)|;([^\r\n]*)")
_ANY_ANNOTATION = re.compile(r"[{(;$!?]")
_LETTER_OF_FIGURINE = str.maketrans("♔♕♖♗♘♚♛♜♝♞", "KQRBNKQRBN", "♙♟")
_SYMBOLS = {10: "=", 13: "∞", 14: "+= +/= ⩲", 15: "=+ =/+ ⩱", 16: "+/- ±", 17: "-/+ ∓", 18: "+-", 19: "-+", 146: "N"}
_NAG_OF_SYMBOL = {symbol: nag for nag, symbols in _SYMBOLS.items() for symbol in symbols.split()}
_WORD_OR_PARENTHESIS = re.compile(r"[^\s()]+|[()]")
# python-chess keeps all that such a word says. It is a move number, a move, its marks, or some of these in a row.
_STANDARD_WORD = re.compile(
    r"(\d*\.+|\d+$|e\.p\.)?(([NBRQK]?[a-h]?[1-8]?[-x]?[a-h][1-8](=?[NBRQK])?|[PNBRQK]?@[a-h][1-8]|[O0]-[O0](-[O0])?|--|Z0)[+#]*)?"
    r"[?!]{0,2}(\$[0-9]{1,3})*"
)


class PgnDocument(NamedTuple):
    """One game of a file."""

    text: str  # As it stands there, up to its result.
    before: str  # Any text before the first game, which belongs to none.
    after: str  # Any text between its result and the next game.
    tag_section: str
    tags: dict[str, str]
    game: chess.pgn.Game | None  # Its headers hold only what is needed to play it. It is None if there is a `problem`.
    problem: str = ""
    movetext: str = ""
    result: str = "*"  # As it is written after the moves, or else in the tags.
    start: chess.Board | None = None  # It is None if the `problem` is not in the moves.


class _StrictBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    """A builder that raises InputError for any fault, and takes time in proportion to the text."""

    _comments = 0  # Since the last move.

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        super().visit_move(board, move)
        self._comments = 0
        # The reader copies the board for each variation, but needs no more of its history than the move to come.
        board.clear_stack()

    def visit_comment(self, comment: Any) -> None:
        self._comments += 1
        if self._comments > _MAX_COMMENTS_PER_MOVE:
            raise InputError(f"a move has more than the limit of {_MAX_COMMENTS_PER_MOVE:,} comments")
        super().visit_comment(comment)

    def visit_result(self, result: str) -> None:
        """Leave the result to the caller."""

    def handle_error(self, error: Exception) -> None:
        raise InputError(str(error)) from error


def read_documents(source: Source, expected: str = "chess", max_plies: int = MAX_PLIES) -> Iterator[PgnDocument]:
    """Yield each game, as `expected` unless it shows its variant. Raises InputError if the source is no text."""
    for chunk in read_chunks(source, _CHUNK_BYTES):
        for number, outline in enumerate(scan_games(chunk.text, expected)):
            raw = chunk.text[outline.start : outline.end]
            if len(raw) > _CHUNK_BYTES + MAX_GAME_BYTES:
                # The chunk may lack the game's end, so not even its text can be passed on.
                raise InputError(f"{source.name} has a game far over the limit of {MAX_GAME_BYTES >> 20} MiB.")
            raw_tags = chunk.text[outline.start : outline.tags_end]
            tag_section = decode_text(raw_tags)
            movetext = decode_text(chunk.text[outline.tags_end : outline.moves_end])
            result = decode_text(chunk.text[outline.moves_end : outline.result_end])
            document = PgnDocument(
                text=(tag_section + movetext + result).strip(),
                before=decode_text(chunk.text[: outline.start]).strip() if number == 0 else "",
                after=decode_text(chunk.text[outline.result_end : outline.end]).strip(),
                tag_section=tag_section.strip(),
                tags=parse_tags(raw_tags),
                game=None,
                movetext=movetext,
            )
            try:
                start = _start_of(document.tags, outline, max_plies)
                written = RESULT_TEXTS[read_result(result.strip() or document.tags.get("Result", ""))]
                document = document._replace(start=start, result=written)
                game = _read_game(raw, document, start, outline)
                if outline.result_marker != NO_MARKER:
                    game.headers["Result"] = RESULT_TEXTS[outline.result_marker]
                yield document._replace(game=game)
            except InputError as error:
                yield document._replace(problem=str(error).rstrip("."))


def _standard_word(written: str) -> str:
    """Return a word in the spelling that python-chess reads in full. Raises InputError if it has none."""
    word = written.translate(_LETTER_OF_FIGURINE)
    if word in _NAG_OF_SYMBOL:
        return f"${_NAG_OF_SYMBOL[word]}"
    if word not in RESULTS and not _STANDARD_WORD.fullmatch(word):
        raise InputError(f"{reprlib.repr(written)} is not standard notation")
    return word


def move_in(word: str) -> str | None:
    """Return any move that a word holds beside its number and marks. Raises InputError if it is not standard."""
    found = _STANDARD_WORD.fullmatch(_standard_word(word))
    return found[2] if found else None


def movetext_tokens(movetext: str) -> list[str]:
    """Return the words, the parentheses, and the comments, each of these in braces."""
    # The split gives some moves, a comment in braces, a comment after a semicolon, some moves again, and so on.
    pieces = _COMMENT.split(movetext)
    tokens = []
    for start in range(0, len(pieces), 3):
        moves, *comments = pieces[start : start + 3]
        tokens += _WORD_OR_PARENTHESIS.findall(moves)
        if comments:
            tokens.append(comments[0] or "{" + comments[1].replace("}", "") + "}")
    return tokens


def _standard_movetext(movetext: str) -> str:
    """Respell the text, since python-chess ends a game at a blank line, and drops a comment after a semicolon."""
    return " ".join(token if token[0] in "{()" else _standard_word(token) for token in movetext_tokens(movetext))


def _start_of(tags: dict[str, str], outline: GameOutline, max_plies: int) -> chess.Board:
    if outline.plies > max_plies:
        raise InputError(f"it has {outline.plies:,} half-moves, and the limit is {max_plies:,}")
    if outline.skip_reason in _PROBLEM_OF_REASON:
        raise InputError(_PROBLEM_OF_REASON[outline.skip_reason])
    if outline.variant == UNKNOWN:
        raise InputError(f"the variant {tags.get('Variant')!r} is not played here without its model or its file")
    variant = find_variant(outline.variant)
    return parse_fen(tags.get("FEN") or variant.board_class.starting_fen, variant, outline.chess960)


def _read_game(raw: bytes, document: PgnDocument, start: chess.Board, outline: GameOutline) -> chess.pgn.Game:
    movetext = document.movetext
    if not outline.plies and "FEN" not in document.tags:
        raise InputError("it has no moves")
    converted = read_chunk(Chunk(raw + b"\n", at_end=False), outline.variant, Filters(keep_unfinished=True))
    converted_moves = [move_to_chess(move, start.chess960) for move in converted.games.moves.tolist()]
    has_symbols = not _NAG_OF_SYMBOL.keys().isdisjoint(movetext.split())
    if converted_moves and not has_symbols and not _ANY_ANNOTATION.search(movetext):
        game = chess.pgn.Game()
        game.setup(start)
        game.add_line(converted_moves)
        game.headers["Result"] = RESULT_TEXTS[converted.games.results[0]]
        return game

    game = parse_movetext(movetext, start)
    game.headers["Result"] = RESULT_TEXTS[read_result(document.tags.get("Result", ""))]
    moves = list(game.mainline_moves())
    if not all(moves):
        raise InputError("it has a null move")
    if len(moves) != outline.plies or (converted_moves and moves != converted_moves):
        raise InputError("some of its moves are not in standard notation")
    return game


def parse_movetext(movetext: str, start: chess.Board) -> chess.pgn.Game:
    """Read moves, and ignore any result. Raises InputError for an illegal move, or a word that is not standard."""
    header = chess.pgn.Game()
    header.setup(start)
    tags = [f'[{name} "{value}"]' for name, value in header.headers.items()]
    text = "\n".join([*tags, "", _standard_movetext(movetext)])
    game = chess.pgn.read_game(io.StringIO(text), Visitor=_StrictBuilder)
    assert game is not None  # There are always tags.
    return game


def comments_of(node: Any) -> list[str]:
    """Return the comments of a game's node. python-chess 1.11 joins them into one text, and 2.0 keeps a list."""
    comments = node.comments if hasattr(node, "comments") else [node.comment]
    return [comment for comment in comments if comment]


def set_comments(node: Any, comments: list[str]) -> None:
    if hasattr(node, "comments"):
        node.comments = comments
    else:
        node.comment = " ".join(comments)


def starting_comments_of(node: Any) -> list[str]:
    """Return the comments that stand before the first move of a variation."""
    comments = node.starting_comments if hasattr(node, "starting_comments") else [node.starting_comment]
    return [comment for comment in comments if comment]


def set_starting_comments(node: Any, comments: list[str]) -> None:
    if hasattr(node, "starting_comments"):
        node.starting_comments = comments
    else:
        node.starting_comment = " ".join(comments)
