"""Picking the games that a conversion would keep, without writing anything: for `imitate` and for `filter_pgn`."""

import io
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from DeepCrazyhouse.data.convert import messages
from DeepCrazyhouse.data.convert.chunk_queue import ChunkJob, ChunkQueue
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask
from DeepCrazyhouse.data.convert.conversion import CHUNK_BYTES
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks, detect_variant, reading_bar
from DeepCrazyhouse.data.games import RESULTS, Games, join_games
from DeepCrazyhouse.data.pgn.chunks import read_chunks
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.store.bad_games import describe_bad_games_of
from DeepCrazyhouse.data.store.dump import game_texts
from DeepCrazyhouse.data.store.manifest import SourceRecord, count_skipped
from DeepCrazyhouse.data.store.part_reader import unpack_part


class SelectedGames(NamedTuple):
    """The kept games of some inputs, in the inputs' order."""

    variant: str
    games: Games
    sources: list[SourceRecord]
    bad_games: list[str]  # a line for each of the first few

    @property
    def skipped(self) -> dict[str, int]:
        return count_skipped(self.sources)

    def warn(self) -> None:
        """Give the warnings about the inputs that a conversion would give."""
        messages.warn_of_lookalikes(self.sources, self.variant)
        messages.warn_of_sources(self.sources)
        messages.warn_of_bad_games(self.bad_games)


class GameSelection(NamedTuple):
    """The games that were picked from one file. The fields are in CrazyAra's order."""

    pgn_texts: list[io.StringIO]
    games: int
    # These three have an entry for each part that the games would fill.
    white_wins: list[int]
    black_wins: list[int]
    draws: list[int]


def select_games(request: ConversionRequest, sources: list[Source]) -> SelectedGames:
    """Convert the inputs in memory."""
    inputs = [SourceChunks(source, CHUNK_BYTES["games"], read_chunks) for source in sources]
    variant = request.variant or detect_variant(inputs)
    # With one split and one part for each chunk, the games stay in order.
    settings = request.settings_for(variant).model_copy(update={"split": "train", "games_per_part": None})
    files: dict[str, bytes] = {}
    versions = []
    with ThreadPoolExecutor(request.workers) as pool, reading_bar("reading", inputs) as show_progress:
        queue = ChunkQueue(request, pool, store=lambda packed: files.update(packed.files))
        for chunks in inputs:
            version = queue.next_version(chunks, settings)
            versions.append(version)
            task = ChunkTask(variant=variant, planes_layout=None, settings=settings, source_name=chunks.file_name)
            for chunk in chunks:
                if version.complete:
                    break
                job = ChunkJob(task=task, size=chunk.size, at_end=chunk.at_end, source=chunks.source, version=version)
                queue.convert(job, chunk)
                show_progress(chunks)
        queue.drain()
    pieces = [unpack_part(files[part.file], variant) for version in versions for part in version.parts]
    bad_games = itertools.islice(describe_bad_games_of(versions, files.get), messages.BAD_GAMES_SHOWN)
    return SelectedGames(variant=variant, games=join_games(pieces), sources=versions, bad_games=list(bad_games))


def select_pgn(request: ConversionRequest, source: Source) -> GameSelection:
    """Return one input's kept games in the form of CrazyAra's `filter_pgn`."""
    games = select_games(request, [source]).games
    results = games.results.tolist()
    part_size = request.settings.games_per_part or max(len(results), 1)
    results_by_part = [results[start : start + part_size] for start in range(0, len(results), part_size)]
    return GameSelection(
        pgn_texts=[io.StringIO(text) for text in game_texts(games)],
        games=len(games),
        white_wins=[part.count(RESULTS["1-0"]) for part in results_by_part],
        black_wins=[part.count(RESULTS["0-1"]) for part in results_by_part],
        draws=[part.count(RESULTS["1/2-1/2"]) for part in results_by_part],
    )
