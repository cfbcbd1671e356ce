"""The chunks that are being converted. Workers finish them in any order, but they are recorded in the input's order.

A chunk takes two tasks. After it is parsed, the main thread looks for its duplicates and leaks, again in the input's
order, and only then is the chunk packed. So the number of workers never changes the dataset.
"""

import collections
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

from crazyengine.errors import InputError
from DeepCrazyhouse.cluster import Cluster
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, PackedChunk, ParsedChunk, pack_chunk, parse_chunk
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME
from DeepCrazyhouse.data.pgn.reasons import FILTERS
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.store.game_keys import KeyIndex
from DeepCrazyhouse.data.store.manifest import ChunkRecord, ConversionSettings, GameLimit, PartRecord, SourceRecord
from DeepCrazyhouse.data.store.repeats import RepeatFinder, Repeats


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


class ChunkQueue:
    """Runs the jobs of one conversion, on the `cluster` if there is one, and else on the `pool` of threads.

    `store` is given each chunk's files before the chunk is recorded, and `on_recorded` is called after that. Once
    `has_stored_files` is true, the threads may call `store` too.
    """

    def __init__(
        self,
        request: ConversionRequest,
        pool: Executor,
        store: Callable[[PackedChunk], None],
        on_recorded: Callable[[], None] = lambda: None,
        cluster: Cluster | None = None,
    ) -> None:
        self.limit = request.limit  # what is left of it after the chunks that were recorded
        self.new_games = 0
        self.has_stored_files = False
        self._has_limit = request.limit != GameLimit()
        self._unique = request.unique
        self._finder = RepeatFinder(unique=request.unique)
        self._store = store
        self._on_recorded = on_recorded
        self._submit: Callable[..., Future[Any]] = cluster.submit if cluster else pool.submit
        self._pack = pack_chunk if cluster or self._has_limit else self._pack_and_store
        if cluster:
            self._max_waiting = 2 * cluster.cores()  # Some of a cluster's chunks are in transit.
        else:
            # One worker gets no lead, so that it really takes one core.
            self._max_waiting = 0 if request.workers == 1 else request.workers
        self._parsing: collections.deque[tuple[ChunkJob, Future[ParsedChunk]]] = collections.deque()
        self._packing: collections.deque[tuple[ChunkJob, Future[PackedChunk]]] = collections.deque()
        self._bytes_without_a_game = 0

    def next_version(self, chunks: SourceChunks, settings: ConversionSettings) -> SourceRecord:
        """Return an empty version of the source whose chunks come next."""
        if self._has_limit:
            self.drain()  # What is left of the limit depends on all earlier chunks.
        version = SourceRecord(
            name=chunks.source.name,
            path=chunks.path,
            stamp=chunks.source.stamp,
            recipe=settings,
            limit=self.limit,
            complete=self.limit.reached,
            unique=self._unique,
            files=chunks.files,
        )
        version.file_lines = chunks.file_lines  # The very list is shared, since it grows as the files are read.
        return version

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
        self._judge(max_waiting=0)
        return self._finder.still_holds(index, chunks)

    def add_stored(self, index: KeyIndex, parts: list[PartRecord]) -> None:
        """Count the games of these parts as earlier than those of the chunks that are queued from now on."""
        self._judge(max_waiting=0)
        self._finder.add_stored(index, parts)

    def drain(self) -> None:
        """Wait until every chunk is recorded."""
        self._advance(max_waiting=0)

    def _pack_and_store(self, *arguments: Any) -> PackedChunk:
        """Pack and store a chunk on a worker, so that the main thread need not wait for the disk."""
        packed = pack_chunk(*arguments)
        if not self.has_stored_files:  # The conversion may still be refused, and must then leave nothing behind.
            return packed
        self._store(packed)
        return PackedChunk(packed.record)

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
            are_chains = parsed.content.games.is_of_scored_positions
            job.judged = (parsed, self._finder.find(parsed.keys, parsed.split_ids, are_chains=are_chains))
            self._packing.append((job, self._submit(self._pack, job.task, self.limit, *job.judged)))

    def _record(self, job: ChunkJob, packed: PackedChunk) -> None:
        """Store a chunk's files, and add the chunk to its source in the manifest."""
        if job.judged and self.limit.after(packed.record).reached:
            # The worker knew only an earlier and larger limit, so the chunk is packed again with the true one.
            packed = pack_chunk(job.task, self.limit, *job.judged)
        record = packed.record
        self._refuse_endless_bad_games(job, record)
        self._store(packed)
        self.has_stored_files |= bool(packed.files)
        self.limit = self.limit.after(record)
        if record != job.stored:
            self.new_games += record.games
        job.version.chunks.append(record)
        job.version.complete = job.at_end or self.limit.reached
        job.version.cut_off = job.at_end and job.source.cut_off
        self._on_recorded()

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
