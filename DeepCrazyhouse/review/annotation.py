"""`annotate`: a user's games, written again with an engine's evaluations, verdicts and better lines."""

import contextlib
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypedDict

import chess.pgn

from crazyengine.errors import InputError, WorkFailedError
from crazyengine.model_paths import short_name
from crazyengine.player.engine import Engine
from crazyengine.player.networks import CannotPlayError
from crazyengine.rules.lookup import find_variant
from crazyengine.rules.variants import is_designed, variant_of
from DeepCrazyhouse.data.pgn.documents import PgnDocument, read_documents
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.review.engine_choice import flags_in_force, open_engine
from DeepCrazyhouse.review.game_review import review_game
from DeepCrazyhouse.review.journal import AnnotationFlags, AnnotationJournal, JournalEntry
from DeepCrazyhouse.review.puzzles import PuzzleRow, find_puzzles, puzzles_csv
from DeepCrazyhouse.review.verdicts import COUNTS, write_review
from DeepCrazyhouse.storage import sole_writer_of_file

_PACKED_SUFFIXES = (".zst", ".bz2", ".gz", ".xz", ".zip")
_MAX_WARNINGS = 10
_VARIANT_TAG = re.compile(r"\[\s*Variant\s[^][\r\n]*\]", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\x1c")  # The last of these ends a member of an archive.


class AnnotationResult(TypedDict):
    games: int  # Those that were annotated.
    skipped: int  # Those that were copied as they are.
    moves: int
    inaccuracies: int
    mistakes: int
    blunders: int
    players: dict[str, dict[str, int]]  # The same four counts for each name.
    output: str
    puzzles: int | None  # None unless they were asked for.


def annotate(
    games: str,
    output: Path,
    model: str | None,
    nodes: int | None,
    layout: str | None = None,
    syzygy: str | None = None,
    options: Mapping[str, str] | None = None,
    puzzles: Path | None = None,
    variant: str | None = None,
) -> AnnotationResult:
    """Annotate all games, but search none again that an interrupted call with the same settings has finished.

    `model` may be `uci:COMMAND`, with its UCI `options`. A model, nodes or tables that are left out are those of the
    interrupted call. The output and the file of `puzzles` appear only when they are whole. A game that cannot be
    annotated is copied, with a warning. `variant` is that of the games which do not show theirs.
    """
    output = output.expanduser()
    if output.suffix.lower() in _PACKED_SUFFIXES:
        raise InputError(f"The annotated games are plain text, so they need a name like out.pgn, not {output.name}.")
    if puzzles:
        puzzles = puzzles.expanduser()
        _claim_puzzle_file(puzzles, output)
    variant = find_variant(variant).name if variant else None
    own_files = OwnFiles(output.parent, "annotated games")
    own_files.claim([output])
    sources = find_sources([games])
    # An earlier output in the folder of the games would double them.
    sources = [source for source in sources if not source.path or source.path.resolve() != output.resolve()] or sources

    with sole_writer_of_file(output), sole_writer_of_file(puzzles) if puzzles else contextlib.nullcontext():
        journal = AnnotationJournal(output)
        flags = flags_in_force(journal, model, nodes, layout, syzygy)
        annotator = _Annotator(flags, options or {}, journal, finds_puzzles=puzzles is not None)
        with contextlib.closing(annotator.engine), own_files.open(output) as file:
            for piece in annotator.pieces(sources, variant or _usual_variant(annotator.engine)):
                file.write(_LINE_END.sub("\n", piece).encode() + b"\n\n")
            if not annotator.games:
                cause = f" Game 1: {annotator.problems[0]}." if annotator.problems else ""
                raise InputError(f"{games} has no game that can be annotated.{cause}")
            own_files.claim([output])  # The user may have written to it in the meantime.
        if puzzles:
            _claim_puzzle_file(puzzles, output).write(puzzles, puzzles_csv(annotator.puzzles.values()).encode())
        journal.path.unlink(missing_ok=True)

    total = sum(annotator.counts.values(), Counter())
    return AnnotationResult(
        games=annotator.games,
        skipped=len(annotator.problems),
        moves=total["moves"],
        inaccuracies=total["inaccuracies"],
        mistakes=total["mistakes"],
        blunders=total["blunders"],
        players={name: {kind: of_player[kind] for kind in COUNTS} for name, of_player in annotator.counts.items()},
        output=str(output),
        puzzles=len(annotator.puzzles) if puzzles else None,
    )


def _usual_variant(engine: object) -> str:
    """Return the variant of untagged games. Nothing in a game shows a designed one, so there the model decides."""
    model = engine.networks.model if isinstance(engine, Engine) else None
    return model.layout.variant if model and is_designed(model.layout.variant) else "chess"


def _claim_puzzle_file(path: Path, output: Path) -> OwnFiles:
    """Return the writer of the puzzles. Raises InputError if their name is taken or unfit."""
    if path.resolve() == output.resolve() or path.suffix.lower() in _PACKED_SUFFIXES:
        raise InputError(f"The puzzles need a plain file of their own, such as puzzles.csv, not {path.name}.")
    own_files = OwnFiles(path.parent, "puzzles")
    own_files.claim([path])
    return own_files


class _Annotator:
    """An engine with its settings, and the counts and puzzles of the games so far."""

    def __init__(
        self, flags: AnnotationFlags, options: Mapping[str, str], journal: AnnotationJournal, finds_puzzles: bool
    ) -> None:
        self._flags = flags
        self._journal = journal
        self._finds_puzzles = finds_puzzles
        self.engine, self.settings = open_engine(flags, options)
        self.puzzles: dict[str, PuzzleRow] = {}  # By their id, so that a position is there once.
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.games = 0
        self.problems: list[str] = []  # One for each game that was copied.

        if self.settings in journal.settings:
            log.info("Continuing from the games in %s.", journal.path)
        elif journal.settings:
            log.warning(
                "Starting again with %s. Until this run ends, %s keeps the games that were annotated with %s.",
                self.settings,
                journal.path,
                "; ".join(sorted(journal.settings)),
            )

    def pieces(self, sources: list[Source], variant: str) -> Iterator[str]:
        """Yield the text of each game, and any text between the games."""
        with progress_bar("annotating", unit=" games", leave=False) as bar:
            for source in sources:
                for document in read_documents(source, variant):
                    yield from filter(None, (document.before, self._text_of(document), document.after))
                    bar.update()
                if source.cut_off:
                    log.warning("%s is cut off. The games before the cut were read.", source.name)

    def _text_of(self, document: PgnDocument) -> str:
        try:
            entry = self._entry_for(document)
        except WorkFailedError:
            raise
        except InputError as error:
            self.problems.append(str(error).rstrip("."))
            if len(self.problems) <= _MAX_WARNINGS:
                log.warning("Game %d is copied as it is: %s.", self.games + len(self.problems), self.problems[-1])
            return document.text
        self.games += 1
        for side, counts in entry.counts.items():
            self.counts[document.tags.get(side, "?")].update(counts)
        for puzzle in entry.puzzles or ():
            self.puzzles.setdefault(puzzle["PuzzleId"], puzzle)
        return entry.text

    def _entry_for(self, document: PgnDocument) -> JournalEntry:
        game = document.game
        if game is None:
            raise InputError(document.problem)
        variant = variant_of(game.board()).name
        key = hashlib.sha256(f"{self.settings}\n{variant}\n{document.text}".encode()).hexdigest()
        finished = self._journal.get(key)
        if finished and not (self._finds_puzzles and finished.puzzles is None):
            return finished
        try:
            review = review_game(game.board(), list(game.mainline_moves()), self.engine, self._flags.nodes)
        except CannotPlayError:
            rules = short_name(variant) + " as Chess960" * game.board().chess960
            raise InputError(f"the model does not play {rules}") from None
        counts = write_review(game, review)
        text = f"{_tag_section(document, game)}\n\n{game.accept(chess.pgn.StringExporter(headers=False))}"
        entry = JournalEntry(key=key, settings=self.settings, flags=self._flags, text=text, counts=counts)
        if self._finds_puzzles:
            entry.puzzles = list(find_puzzles(game, review, self.engine, site=document.tags.get("Site", "")))
        self._journal.add(entry)
        return entry


def _tag_section(document: PgnDocument, game: chess.pgn.Game) -> str:
    """Return the user's tags as they are written, but with the variant under the name that Lichess knows."""
    section = document.tag_section
    written = document.tags.get("Variant")
    name = game.headers.get("Variant")  # Chess has none.
    # A tag such as "Atomic 960" says more than any of Lichess's.
    is_variant_of_chess960 = name != "Chess960" and game.board().chess960
    if name and written is None:
        section += f'\n[Variant "{name}"]'
    elif name and written is not None and written.lower() != name.lower() and not is_variant_of_chess960:
        section = _VARIANT_TAG.sub(f'[Variant "{name}"]', section)
    return section.lstrip() or f'[Result "{game.headers["Result"]}"]'
