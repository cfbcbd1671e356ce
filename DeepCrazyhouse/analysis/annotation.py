"""`annotate`: an engine's evaluations, verdicts and better lines, written into a user's games."""

import hashlib
import itertools
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple, TypedDict

import chess.engine
import chess.pgn
import platformdirs

from crazyengine.errors import InputError
from crazyengine.player.engine import Engine
from crazyengine.player.networks import CannotPlayError
from crazyengine.player.reports import MoveInfo
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.analysis.pgn_documents import PgnDocument, comments_of, read_documents, set_comments
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.storage import atomic_write, write_file

_NODES_FOR_SPARSE = 10_000
_NODES_FOR_CONVOLUTIONAL = 400
_PLIES_OF_A_BETTER_LINE = 6
_MOST_WARNINGS = 10


class _Verdict(NamedTuple):
    word: str
    plural: str
    least_loss: float  # Of winning chances, which run from -1 to 1. These are Lichess's limits.
    nag: int


_VERDICTS = (
    _Verdict("Blunder", "blunders", 0.3, chess.pgn.NAG_BLUNDER),
    _Verdict("Mistake", "mistakes", 0.2, chess.pgn.NAG_MISTAKE),
    _Verdict("Inaccuracy", "inaccuracies", 0.1, chess.pgn.NAG_DUBIOUS_MOVE),
)
_NAGS_THAT_JUDGE_A_MOVE = set(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
_COUNTS = ("moves", "inaccuracies", "mistakes", "blunders")

# A game that is annotated again must not get these twice.
_EARLIER_VERDICT = re.compile(r"\s*(Blunder|Mistake|Inaccuracy)\. \S+ was best\.")
_EARLIER_SUMMARY = re.compile(r"\s*DeepCrazyhouse, at \d+ nodes a move\.( (White|Black): [\w, ]+\.){2}")


class AnnotationResult(TypedDict):
    games: int  # Those that were annotated.
    skipped: int  # Those that were copied as they are.
    moves: int
    inaccuracies: int
    mistakes: int
    blunders: int
    players: dict[str, dict[str, int]]  # The same four counts for each name.
    output: str


def annotate(
    games: str, output: Path, model: Path | None, nodes: int | None, layout: str | None = None
) -> AnnotationResult:
    """The output appears only when it is whole. A game that cannot be annotated is copied, with a warning."""
    output = output.expanduser()
    if output.suffix.lower() in (".zst", ".bz2", ".gz", ".xz", ".zip"):
        raise InputError(f"The annotated games are plain text, so they need a name like out.pgn, not {output.name}.")
    claim([output], lambda path: path.is_file() and _receipt_of(path).exists())
    sources = find_sources([games])
    network = Runtime("cpu").load(model.expanduser(), layout=layout) if model else None
    nodes = nodes or (_NODES_FOR_CONVOLUTIONAL if network and not network.layout.is_sparse else _NODES_FOR_SPARSE)

    expected = "crazyhouse" if network and network.layout.variant == "crazyhouse" else "chess"

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    problems: list[str] = []
    annotated = 0
    with (
        Engine(network, notify=log.info) as engine,
        atomic_write(output) as file,
        progress_bar("annotating", unit=" games", leave=False) as bar,
    ):
        documents = itertools.chain.from_iterable(read_documents(source, expected) for source in sources)
        for number, document in enumerate(documents, 1):
            try:
                text = _annotated_text(document, engine, nodes, counts)
                annotated += 1
            except InputError as error:
                text = document.text
                problems.append(f"Game {number} is copied as it is: {str(error).rstrip('.')}.")
                if len(problems) <= _MOST_WARNINGS:
                    log.warning("%s", problems[-1])
            for piece in filter(None, (document.before, text, document.after)):
                file.write("".join(f"{line}\n" for line in [*piece.splitlines(), ""]).encode())
            bar.update()
        if not annotated:
            raise InputError(f"{games} has no game that can be annotated.")
    write_file(_receipt_of(output), b"")

    total = sum(counts.values(), Counter())
    return AnnotationResult(
        games=annotated,
        skipped=len(problems),
        moves=total["moves"],
        inaccuracies=total["inaccuracies"],
        mistakes=total["mistakes"],
        blunders=total["blunders"],
        players={name: {kind: of_player[kind] for kind in _COUNTS} for name, of_player in counts.items()},
        output=str(output),
    )


def _receipt_of(file: Path) -> Path:
    """PGN has no place for a checksum. An empty file in the cache says that we wrote exactly this content."""
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return platformdirs.user_cache_path("deepcrazyhouse") / "annotated" / digest


def _annotated_text(document: PgnDocument, engine: Engine, nodes: int, counts: dict[str, Counter[str]]) -> str:
    game = document.game
    if game is None:
        raise InputError(document.problem)
    variant = variant_of(game.board()).name
    try:
        engine.networks.for_variant(variant)
    except CannotPlayError:
        raise InputError(f"the model does not play {variant}") from None

    counts_by_color = _annotate_moves(game, engine, nodes)
    summary = f"DeepCrazyhouse, at {nodes} nodes a move."
    for color, side in ((chess.WHITE, "White"), (chess.BLACK, "Black")):
        counts[document.tags.get(side, "?")].update(counts_by_color[color])
        summary += f" {side}: {', '.join(f'{kind} {counts_by_color[color][kind]}' for kind in _COUNTS[1:])}."
    _replace_comment(game, _EARLIER_SUMMARY, summary)

    # The user's tags stay as they are written. Other readers need the variant's, which FICS leaves out.
    tag_lines = [document.tag_section] if document.tag_section else []
    if "Variant" in game.headers and "Variant" not in document.tags:
        tag_lines.append(f'[Variant "{game.headers["Variant"]}"]')
    movetext = game.accept(chess.pgn.StringExporter(headers=False))
    return "\n".join([*(tag_lines or [f'[Result "{game.headers["Result"]}"]']), "", movetext])


def _annotate_moves(game: chess.pgn.Game, engine: Engine, nodes: int) -> dict[chess.Color, Counter[str]]:
    counts: dict[chess.Color, Counter[str]] = {color: Counter() for color in chess.COLORS}
    limit = chess.engine.Limit(nodes=nodes)
    board = game.board()
    before = engine.analyse(board, limit, game=game)
    for node in list(game.mainline()):
        mover = board.turn
        board.push(node.move)
        after = engine.analyse(board, limit, game=game)
        node.set_eval(after["score"])
        counts[mover]["moves"] += 1

        lost_chances = before["q"] + after["q"]  # Each is for the side to move.
        verdict = next((verdict for verdict in _VERDICTS if lost_chances >= verdict.least_loss), None)
        if verdict and before["pv"][0] != node.move:
            counts[mover][verdict.plural] += 1
            _mark(node, verdict, before)
        else:
            _replace_comment(node, _EARLIER_VERDICT, "")
        before = after
    return counts


def _mark(node: chess.pgn.ChildNode, verdict: _Verdict, before: MoveInfo) -> None:
    better_line = before["pv"][:_PLIES_OF_A_BETTER_LINE]
    if not node.nags & _NAGS_THAT_JUDGE_A_MOVE:
        node.nags.add(verdict.nag)
    _replace_comment(node, _EARLIER_VERDICT, f"{verdict.word}. {node.parent.board().san(better_line[0])} was best.")
    if not node.parent.has_variation(better_line[0]):
        node.parent.add_line(better_line)


def _replace_comment(node: chess.pgn.GameNode, earlier: re.Pattern[str], new: str) -> None:
    comments = [earlier.sub("", comment) for comment in comments_of(node)]
    set_comments(node, [comment for comment in [*comments, new] if comment.strip()])
