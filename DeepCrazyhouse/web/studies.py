"""A game with its variations, comments and marks: as the page holds it, as python-chess does, and as PGN."""

import re
from typing import Annotated

import chess.engine
import chess.pgn
from pydantic import BaseModel, Field

from crazyengine.errors import InputError
from DeepCrazyhouse.arena.game import outcome_of
from DeepCrazyhouse.data.games import RESULTS
from DeepCrazyhouse.data.pgn.documents import comments_of, set_comments, set_starting_comments, starting_comments_of
from DeepCrazyhouse.review.judgement import winning_chances
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.web.positions import GameLine, Uci, move_or_pass

MAX_NODES = 20_000

_TAG_NAME = re.compile(r"[A-Za-z][\w+#=:-]*", re.ASCII)
_TAGS_OF_THE_BOARD = ("Variant", "FEN", "SetUp")
_COMMAND = re.compile(r"\[%[^][]*\]")
_BRACES_AS_PARENTHESES = str.maketrans("{}", "()")
_MAX_STEM_BYTES = 120


class MoveNode(BaseModel):
    """A move, or the start. The page changes only `text`, `nags` and `clock`."""

    parent: int = 0  # Its place among the study's nodes.
    uci: Uci = ""
    san: str = ""
    ply: int = 0  # Of the position after it. White is to move if it is even.
    text: str = ""  # The comments without their commands, such as [%clk 0:03:00].
    comments: list[str] = []  # As they were read. They are written again as they are, unless the text has changed.
    starting_comments: list[str] = []
    nags: list[Annotated[int, Field(ge=0, le=999)]] = []
    clock: float | None = Field(default=None, ge=0, le=1e9)  # The mover's seconds.
    score: str = ""  # For White.
    chances: float | None = None  # White's, from -1 to 1.


class Study(Settings):
    """A tree as a list: the start comes first, and each move is followed by all that comes after it.

    A move's first continuation is its main line. The list is flat because JSON cannot be nested as deep as a game.
    """

    start: GameLine
    tags: dict[str, str] = Field(default={})
    nodes: list[MoveNode] = Field(default=[MoveNode()], min_length=1, max_length=MAX_NODES)


def score_text(score: chess.engine.Score) -> str:
    centipawns = score.score()
    return f"#{score.mate()}" if centipawns is None else f"{centipawns / 100:+.2f}".replace("+0.00", "0.00")


def _text_of(comments: list[str]) -> str:
    return " ".join(_COMMAND.sub("", " ".join(comments)).split())


def _node_of(node: chess.pgn.GameNode, board: chess.Board) -> MoveNode:
    """Describe a node whose position is on the board."""
    comments = comments_of(node)
    view = MoveNode(ply=board.ply(), text=_text_of(comments), comments=comments, nags=sorted(node.nags))
    view.clock = node.clock() if comments else None
    if not node.variations and (outcome := board.outcome()):
        view.chances = {chess.WHITE: 1.0, chess.BLACK: -1.0, None: 0.0}[outcome.winner]
    elif comments and (score := node.eval()):
        view.score = score_text(score.white())
        view.chances = winning_chances(score.white())
    return view


def study_of(game: chess.pgn.Game, tags: dict[str, str]) -> Study:
    """Return the page's form of a game. Raises InputError if it has too many moves."""
    board = game.board()
    start = GameLine.starting_at(board)
    nodes = [_node_of(game, board)]
    waiting = [(child, 0) for child in reversed(game.variations)]
    while waiting:
        node, parent = waiting.pop()
        if len(nodes) == MAX_NODES:
            raise InputError(f"The game has more than the limit of {MAX_NODES:,} half-moves, with its variations.")
        while board.ply() > nodes[parent].ply:
            board.pop()
        san = board.san_and_push(node.move)
        view = _node_of(node, board)
        view.parent = parent
        view.uci = node.move.uci()
        view.san = san
        view.starting_comments = starting_comments_of(node)
        waiting += [(child, len(nodes)) for child in reversed(node.variations)]
        nodes.append(view)
    return Study(start=start, tags=tags | {"Result": game.headers["Result"]}, nodes=nodes)


def _annotate(node: chess.pgn.GameNode, view: MoveNode) -> None:
    comments = view.comments
    if view.text != _text_of(comments):
        text = view.text.translate(_BRACES_AS_PARENTHESES).split()
        comments = [" ".join([*text, *_COMMAND.findall(" ".join(comments))])]
    set_comments(node, list(filter(None, comments)))
    set_starting_comments(node, view.starting_comments)
    node.nags = set(view.nags)
    if view.clock is not None and view.clock != node.clock():
        node.set_clock(view.clock)


def game_of(study: Study) -> chess.pgn.Game:
    """Return a game whose headers hold only its start and result. Raises InputError for an illegal move."""
    board = study.start.board().copy(stack=False)
    game = chess.pgn.Game()
    game.setup(board)
    _annotate(game, study.nodes[0])
    path: list[tuple[int, chess.pgn.GameNode]] = [(0, game)]
    for index, view in enumerate(study.nodes[1:], 1):
        while path[-1][0] != view.parent:
            if len(path) == 1:
                raise InputError(f"Move {index} of the tree does not follow its parent.")
            path.pop()
            board.pop()
        node = path[-1][1].add_variation(move_or_pass(board, view.uci))
        board.push(node.move)
        _annotate(node, view)
        path.append((index, node))

    result = study.tags.get("Result", "*")
    if result not in RESULTS or result == "*":
        outcome = outcome_of(game.end().board())
        result = outcome.result() if outcome else "*"
    game.headers["Result"] = result
    return game


def pgn_of(game: chess.pgn.Game, tags: dict[str, str]) -> str:
    """Return a game with these tags, except for any that would contradict its start or its result."""
    own = {name: value for name, value in tags.items() if _TAG_NAME.fullmatch(name) and name not in _TAGS_OF_THE_BOARD}
    all_tags = {**game.headers, **own, "Result": game.headers["Result"]}
    all_tags.setdefault("Variant", "Standard")  # Otherwise a reader might take another tag for a variant's sign.
    lines = [f'[{name} "{_escaped(value)}"]' for name, value in all_tags.items()]
    return "\n".join([*lines, "", game.accept(chess.pgn.StringExporter(headers=False)), ""])


def _escaped(value: str) -> str:
    return re.sub(r'["\\]', r"\\\g<0>", " ".join(value.split()))


def _known(tags: dict[str, str], name: str) -> str:
    value = tags.get(name, "")
    return value if value.strip("?.- ") else ""


def title_of(tags: dict[str, str]) -> str:
    """Return the name of a study's chapter, or else the players, or else the event."""
    white = _known(tags, "White")
    black = _known(tags, "Black")
    players = f"{white or '?'} – {black or '?'}" if white or black else ""
    return _known(tags, "ChapterName") or players or _known(tags, "Event") or "Analysis"


def file_stem(tags: dict[str, str]) -> str:
    """Return a name for a game's file that every system accepts, and that is never a path."""
    words = re.findall(r"[^\W_]+", f"{_known(tags, 'Date')} {title_of(tags).replace(' – ', ' vs ')}")
    stem = "-".join(words).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    # Windows reserves some short words, such as CON and COM1.
    return stem if len(stem) > 4 else f"game-{stem}".rstrip("-")
