"""The chunks that are being converted. Workers finish them in any order, but they are recorded in the input's order.

A chunk takes two tasks. After it is parsed, the main thread looks for its duplicates and leaks, again in the input's
order, and only then is the chunk packed. So the number of workers never changes the dataset.
"""

import collections
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol

from crazyengine.errors import InputError
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, PackedChunk, ParsedChunk, pack_chunk, parse_chunk
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME
from DeepCrazyhouse.data.pgn.reasons import FILTERS
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.store.game_keys import KeyIndex
from DeepCrazyhouse.data.store.manifest import ChunkRecord, ConversionSettings, GameLimit, SourceRecord
from DeepCrazyhouse.data.store.repeats import RepeatFinder, Repeats

# The `submit` method of a pool of threads or of a cluster.
Submit = Callable[..., Future[Any]]


class ChunkStore(Protocol):
    """Where the files of converted chunks go."""

    def store(self, packed: PackedChunk) -> None:
        """Store a chunk's files, before the chunk is recorded."""

    def store_early(self, packed: PackedChunk) -> PackedChunk:
        """Store what can be stored ahead of its turn, and return the rest. This runs on a worker's thread."""

    def note_progress(self) -> None:
        """Take note that a chunk was recorded."""


@dataclass
class ChunkJob:
    """One chunk on its way through the queue. The job does not hold the text, which is freed once it is parsed."""

    task: ChunkTask
    size: int  # the bytes of text
    at_end: bool  # whether the source ends with this chunk
    source: Source
    version: SourceRecord  # the pending version of the source, to which the chunk will be added
    stored: ChunkRecord | None = None  # what an earlier conversion stored for the same text
    judged: tuple[ParsedChunk, Repeats] | None = None  # This is set between the two tasks.


def max_waiting_chunks(threads: int) -> int:
    """Return how far the main thread may read ahead. One worker gets no lead, so that it really takes one core."""
    return 0 if threads == 1 else threads


class ChunkQueue:
    """Runs the jobs of one conversion, and stores their results.

    `limit` is what is left of the game limit after the chunks that were recorded. With `workers_are_threads`, they
    also store the files that are sure to be listed.
    """

    def __init__(
        self,
        store: ChunkStore,
        submit: Submit,
        finder: RepeatFinder,
        *,
        limit: GameLimit,
        max_waiting: int,
        workers_are_threads: bool = True,
    ) -> None:
        self.limit = limit
        self.new_games = 0
        self._has_limit = limit != GameLimit()
        self._store = store
        self._submit = submit
        self._pack = self._pack_and_store if workers_are_threads and not self._has_limit else pack_chunk
        self._finder = finder
        self._max_waiting = max_waiting
        self._parsing: collections.deque[tuple[ChunkJob, Future[ParsedChunk]]] = collections.deque()
        self._packing: collections.deque[tuple[ChunkJob, Future[PackedChunk]]] = collections.deque()
        self._bytes_without_a_game = 0

    def next_version(self, chunks: SourceChunks, settings: ConversionSettings, *, unique: bool) -> SourceRecord:
        """Return an empty version of the source whose chunks come next."""
        if self._has_limit:
            self.drain()  # What is left of the limit depends on all earlier chunks.
        return SourceRecord(
            name=chunks.source.name,
            path=chunks.path,
            stamp=chunks.source.stamp,
            recipe=settings,
            limit=self.limit,
            complete=self.limit.reached,
            unique=unique,
        )

    def convert(self, job: ChunkJob, chunk: Chunk) -> None:
        """Hand a chunk to the workers. This blocks while too many chunks are waiting."""
        self._parsing.append((job, self._submit(parse_chunk, job.task, chunk)))
        self._advance(self._max_waiting)

    def reuse(self, job: ChunkJob, index: KeyIndex) -> bool:
        """Queue what is stored for a chunk, unless converting it now would give other games. Return whether it was."""
        if not job.stored:
            return False
        if self._has_limit:
            self.drain()
            if self.limit.after(job.stored).reached:
                return False
        if not self.still_holds(index, [job.stored]):
            return False
        packed: Future[PackedChunk] = Future()
        packed.set_result(PackedChunk(job.stored))
        self._packing.append((job, packed))
        self._advance(self._max_waiting)
        return True

    def still_holds(self, index: KeyIndex, chunks: Iterable[ChunkRecord]) -> bool:
        """Ask `RepeatFinder.still_holds` about stored chunks that would come after all that are queued."""
        self.judge_all()
        return self._finder.still_holds(index, chunks)

    def judge_all(self) -> None:
        """Wait until the duplicates and leaks of every queued chunk are known."""
        self._judge(max_waiting=0)

    def drain(self) -> None:
        """Wait until every chunk is recorded."""
        self._advance(max_waiting=0)

    def _pack_and_store(self, *arguments: Any) -> PackedChunk:
        """Pack and store a chunk on a worker, so that the main thread need not wait for the disk."""
        return self._store.store_early(pack_chunk(*arguments))

    def _advance(self, max_waiting: int) -> None:
        """Take the finished jobs from the front of both stages, and wait for more while a stage has too many."""
        self._judge(max_waiting)
        while self._packing and (len(self._packing) > max_waiting or _front_is_done(self._packing)):
            job, packing = self._packing.popleft()
            # A source is complete early if an earlier chunk reached the limit.
            if not job.version.complete:
                self._record(job, packing.result())

    def _judge(self, max_waiting: int) -> None:
        while self._parsing and (len(self._parsing) > max_waiting or _front_is_done(self._parsing)):
            job, parsing = self._parsing.popleft()
            if job.version.complete:
                continue
            parsed = parsing.result()
            job.judged = (parsed, self._finder.find(parsed.keys, parsed.split_ids))
            self._packing.append((job, self._submit(self._pack, job.task, self.limit, *job.judged)))

    def _record(self, job: ChunkJob, packed: PackedChunk) -> None:
        """Store a chunk's files, and add the chunk to its source in the manifest."""
        if job.judged and self.limit.after(packed.record).reached:
            # The worker knew only an earlier and larger limit, so the chunk is packed again with the true one.
            packed = pack_chunk(job.task, self.limit, *job.judged)
        record = packed.record
        self._refuse_endless_bad_games(job, record)
        self._store.store(packed)
        self.limit = self.limit.after(record)
        if record != job.stored:
            self.new_games += record.games
        job.version.chunks.append(record)
        job.version.complete = job.at_end or self.limit.reached
        job.version.cut_off = job.at_end and job.source.cut_off
        self._store.note_progress()

    def _refuse_endless_bad_games(self, job: ChunkJob, record: ChunkRecord) -> None:
        """Raise InputError after too much text that holds only bad games, as in a decompression bomb."""
        has_filtered_games = any(reason in FILTERS for reason in record.skipped)
        if record.games or has_filtered_games or job.at_end:
            self._bytes_without_a_game = 0
        else:
            self._bytes_without_a_game += job.size
        if self._bytes_without_a_game > MAX_BYTES_WITHOUT_A_GAME:
            raise InputError(f"{job.source.name} is not PGN: {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB hold no sound game.")


def _front_is_done(stage: collections.deque[tuple[ChunkJob, Future[Any]]]) -> bool:
    _, future = stage[0]
    return future.done()
