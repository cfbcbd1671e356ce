"""`annotate`: a user's games, written again with an engine's evaluations, verdicts and better lines."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import TypedDict

import chess.pgn

from crazyengine.errors import InputError
from crazyengine.kinds import BUNDLED_KIND
from crazyengine.player.engine import Engine
from crazyengine.player.networks import CannotPlayError
from crazyengine.player.tablebases import Tablebases
from crazyengine.rules.variants import variant_of
from DeepCrazyhouse.data.pgn.documents import PgnDocument, read_documents
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import OwnFiles
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.review.game_review import review_game
from DeepCrazyhouse.review.journal import AnnotationFlags, AnnotationJournal, JournalEntry
from DeepCrazyhouse.review.verdicts import COUNTS, write_review
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.storage import sole_writer_of_file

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


def annotate(
    games: str,
    output: Path,
    model: Path | None,
    nodes: int | None,
    layout: str | None = None,
    syzygy: str | None = None,
) -> AnnotationResult:
    """Annotate all games, but search none again that an interrupted call with the same settings has finished.

    A model, nodes or tables that are left out are those of the interrupted call. The output appears only when it is
    whole. A game that cannot be annotated is copied, with a warning.
    """
    output = output.expanduser()
    if output.suffix.lower() in (".zst", ".bz2", ".gz", ".xz", ".zip"):
        raise InputError(f"The annotated games are plain text, so they need a name like out.pgn, not {output.name}.")
    own_files = OwnFiles(output.parent, "annotated games")
    own_files.claim([output])
    sources = find_sources([games])
    # An earlier output in the folder of the games would double them.
    sources = [source for source in sources if not source.path or source.path.resolve() != output.resolve()] or sources

    with sole_writer_of_file(output):
        journal = AnnotationJournal(output)
        flags = _flags_in_force(model, nodes, layout, journal)
        tables = os.fsdecode(journal.last_flags.syzygy) if syzygy is None else syzygy
        flags.syzygy = os.fsencode(_checked_tables(tables))
        annotator = _Annotator(flags, journal)
        with annotator.engine, own_files.open(output) as file:
            for piece in annotator.pieces(sources):
                file.write(_LINE_END.sub("\n", piece).encode() + b"\n\n")
            if not annotator.games:
                cause = f" Game 1: {annotator.problems[0]}." if annotator.problems else ""
                raise InputError(f"{games} has no game that can be annotated.{cause}")
            own_files.claim([output])  # The user may have written to it in the meantime.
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
    )


def _flags_in_force(
    model: Path | None, nodes: int | None, layout: str | None, journal: AnnotationJournal
) -> AnnotationFlags:
    """Return the given flags, with those of an interrupted call in place of any that are left out."""
    stored = journal.last_flags
    nodes = nodes or stored.nodes
    if model:
        model = model.expanduser()
        path = model.absolute() if model.exists() else model  # A name such as bundled:chess is no file.
        return AnnotationFlags(nodes=nodes, model=os.fsencode(path), layout=layout)
    stored_model = Path(os.fsdecode(stored.model))
    if stored_model.is_absolute() and not stored_model.exists():
        raise InputError(f"The stopped run's model {stored_model} is gone. Give --model, or delete {journal.path}.")
    return AnnotationFlags(nodes=nodes, model=stored.model, layout=layout or stored.layout)


def _checked_tables(path: str) -> str:
    """Return a SyzygyPath with absolute folders. Raises InputError if one has no tables."""
    problems: list[str] = []
    Tablebases(path, notify=problems.append)
    if problems:
        raise InputError(f'{problems[0]} Name another with --syzygy, or none with --syzygy "".')
    return os.pathsep.join(str(Path(folder).expanduser().absolute()) for folder in path.split(os.pathsep) if folder)


class _Annotator:
    """An engine with its settings, and the counts of the games so far."""

    def __init__(self, flags: AnnotationFlags, journal: AnnotationJournal) -> None:
        network = None
        network_name = "the bundled networks"
        if flags.model:
            graph = read_model(Path(os.fsdecode(flags.model)), layout=flags.layout)
            network = Runtime("cpu").load(graph)
            network_name = f"the model of checksum {hashlib.sha256(graph.SerializeToString()).hexdigest()[:12]}"
        kind = network.layout.kind if network else BUNDLED_KIND
        self._nodes = flags.nodes or kind.analysis_nodes
        self._flags = flags
        self._journal = journal
        self.engine = Engine(network, notify=log.info)
        self.engine.configure({"SyzygyPath": os.fsdecode(flags.syzygy)})
        tables = f", the tables in {os.fsdecode(flags.syzygy)!r}" if flags.syzygy else ""
        self.settings = (
            f"--nodes {self._nodes}, {network_name}{tables} and version {metadata.version('DeepCrazyhouse')}"
        )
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

    def pieces(self, sources: list[Source]) -> Iterator[str]:
        """Yield the text of each game, and any text between the games."""
        with progress_bar("annotating", unit=" games", leave=False) as bar:
            for source in sources:
                for document in read_documents(source):
                    yield from filter(None, (document.before, self._text_of(document), document.after))
                    bar.update()
                if source.cut_off:
                    log.warning("%s is cut off. The games before the cut were read.", source.name)

    def _text_of(self, document: PgnDocument) -> str:
        try:
            entry = self._entry_for(document)
        except InputError as error:
            self.problems.append(str(error).rstrip("."))
            if len(self.problems) <= _MAX_WARNINGS:
                log.warning("Game %d is copied as it is: %s.", self.games + len(self.problems), self.problems[-1])
            return document.text
        self.games += 1
        for side, counts in entry.counts.items():
            self.counts[document.tags.get(side, "?")].update(counts)
        return entry.text

    def _entry_for(self, document: PgnDocument) -> JournalEntry:
        game = document.game
        if game is None:
            raise InputError(document.problem)
        variant = variant_of(game.board()).name
        key = hashlib.sha256(f"{self.settings}\n{variant}\n{document.text}".encode()).hexdigest()
        if finished := self._journal.get(key):
            return finished
        try:
            self.engine.networks.for_variant(variant)
        except CannotPlayError:
            raise InputError(f"the model does not play {variant}") from None
        review = review_game(game.board(), list(game.mainline_moves()), self.engine, self._nodes)
        counts = write_review(game, review)
        text = f"{_tag_section(document, game)}\n\n{game.accept(chess.pgn.StringExporter(headers=False))}"
        entry = JournalEntry(key=key, settings=self.settings, flags=self._flags, text=text, counts=counts)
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
