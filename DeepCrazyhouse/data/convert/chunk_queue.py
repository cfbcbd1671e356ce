"""The chunks that are being converted. Workers finish them in any order, but they are recorded in the input's order.

A chunk usually takes one task, which parses and packs it. With `--unique` it takes two. After the chunk is parsed,
the main thread looks for its duplicates, again in the input's order, and only then is the chunk packed. So the number
of workers never changes the dataset.
"""

import collections
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, PackedChunk, ParsedChunk, pack_chunk, parse_chunk
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME
from DeepCrazyhouse.data.pgn.reasons import FILTERS
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.game_keys import KeySet
from DeepCrazyhouse.data.store.manifest import ChunkRecord, GameLimit, SourceRecord

# The `submit` method of a pool of threads or of a cluster.
Submit = Callable[..., Future[Any]]


@dataclass
class ChunkJob:
    """One chunk on its way through the queue."""

    task: ChunkTask
    source: Source
    version: SourceRecord  # the pending version of the source, to which the chunk will be added
    stored: ChunkRecord | None  # what an earlier conversion stored for the same text
    # These two are set between the two tasks, if duplicates are skipped.
    parsed: ParsedChunk | None = None
    is_duplicate: Array | None = None


class ChunkQueue:
    """Runs the jobs of one conversion, and stores their results.

    `seen_keys` holds the keys of all games that come before the next chunk, or is None if duplicates are kept.
    `limit` is what is left of the game limit after the chunks that were recorded. With `workers_are_threads`, they
    also store the files that are sure to be listed.
    """

    def __init__(
        self,
        writer: DatasetWriter,
        submit: Submit,
        *,
        limit: GameLimit,
        seen_keys: KeySet | None,
        max_waiting: int,
        workers_are_threads: bool,
    ) -> None:
        self.limit = limit
        self.new_games = 0
        self._writer = writer
        self._submit = submit
        self._pack = self._pack_and_store if workers_are_threads and limit == GameLimit() else pack_chunk
        self._seen_keys = seen_keys
        self._max_waiting = max_waiting
        self._parsing: collections.deque[tuple[ChunkJob, Future[ParsedChunk]]] = collections.deque()
        self._packing: collections.deque[tuple[ChunkJob, Future[PackedChunk]]] = collections.deque()
        self._has_stored_files = False
        self._bytes_without_a_game = 0

    def convert(self, job: ChunkJob) -> None:
        """Hand a chunk to the workers. This blocks while too many chunks are waiting."""
        if self._seen_keys is None:
            self._packing.append((job, self._submit(self._pack, job.task, self.limit)))
        else:
            self._parsing.append((job, self._submit(parse_chunk, job.task)))
        self._advance(self._max_waiting)

    def reuse(self, job: ChunkJob, stored: ChunkRecord) -> None:
        """Queue a chunk whose files are stored already, so that it is recorded in its turn."""
        packed: Future[PackedChunk] = Future()
        packed.set_result(PackedChunk(stored))
        self._packing.append((job, packed))
        self._advance(self._max_waiting)

    def drain(self) -> None:
        """Wait until every chunk is recorded."""
        self._advance(max_waiting=0)

    def approve_reuse(self, chunks: Iterable[ChunkRecord]) -> bool:
        """Return whether converting stored chunks again, as the next chunks, would keep and skip the very same games.

        That is in doubt only if duplicates are skipped. The games of approved chunks count as seen from then on.
        """
        if self._seen_keys is None:
            return True
        self._find_duplicates(max_waiting=0)
        index = self._writer.index
        chunk_keys = KeySet()
        for chunk in chunks:
            # No game that was kept may have become a duplicate.
            for part in chunk.parts:
                keys = index.keys_of(part)
                if self._seen_keys.contains(keys).any() or chunk_keys.add_and_find_duplicates(keys).any():
                    return False
            # Every game that was skipped must still be a duplicate.
            if chunk.repeats:
                skipped_keys = index.get(chunk.repeats)
                if skipped_keys is None:
                    return False
                is_duplicate = self._seen_keys.contains(skipped_keys) | chunk_keys.contains(skipped_keys)
                if not is_duplicate.all():
                    return False
        self._seen_keys.take_all_from(chunk_keys)
        return True

    def _pack_and_store(self, *arguments: Any) -> PackedChunk:
        """This runs on a worker, so that the main thread need not wait for the disk."""
        packed = pack_chunk(*arguments)
        if not self._has_stored_files:  # The conversion may still be refused, and must then leave nothing behind.
            return packed
        self._store(packed)
        return PackedChunk(packed.record)

    def _advance(self, max_waiting: int) -> None:
        """Take the finished jobs from the front of both stages, and wait for more while a stage has too many."""
        self._find_duplicates(max_waiting)
        while self._packing and (len(self._packing) > max_waiting or _front_is_done(self._packing)):
            job, packing = self._packing.popleft()
            # A source is complete early if an earlier chunk reached the limit.
            if not job.version.complete:
                self._record(job, packing.result())

    def _find_duplicates(self, max_waiting: int) -> None:
        if self._seen_keys is None:
            return
        while self._parsing and (len(self._parsing) > max_waiting or _front_is_done(self._parsing)):
            job, parsing = self._parsing.popleft()
            if job.version.complete:
                continue
            job.parsed = parsing.result()
            job.is_duplicate = self._seen_keys.add_and_find_duplicates(job.parsed.keys)
            packing = self._submit(self._pack, job.task, self.limit, job.parsed, job.is_duplicate)
            self._packing.append((job, packing))

    def _record(self, job: ChunkJob, packed: PackedChunk) -> None:
        """Store a chunk's files, and add the chunk to its source in the manifest."""
        if self.limit.after(packed.record).reached:
            # The worker knew only an earlier and larger limit, so the chunk is packed again with the true one.
            packed = pack_chunk(job.task, self.limit, parsed=job.parsed, is_duplicate=job.is_duplicate)
        record = packed.record
        self._refuse_endless_bad_games(job, record)
        self._store(packed)
        self.limit = self.limit.after(record)
        if record != job.stored:
            self.new_games += record.games
        is_last_chunk = job.task.chunk.at_end
        job.version.chunks.append(record)
        job.version.complete = is_last_chunk or self.limit.reached
        job.version.cut_off = is_last_chunk and job.source.cut_off
        self._writer.save_if_due()

    def _refuse_endless_bad_games(self, job: ChunkJob, record: ChunkRecord) -> None:
        """Raise InputError after too much text that holds only bad games, as in a decompression bomb."""
        has_filtered_games = any(reason in FILTERS for reason in record.skipped)
        if record.games or has_filtered_games or job.task.chunk.at_end:
            self._bytes_without_a_game = 0
        else:
            self._bytes_without_a_game += len(job.task.chunk.text)
        if self._bytes_without_a_game > MAX_BYTES_WITHOUT_A_GAME:
            raise InputError(f"{job.source.name} is not PGN: {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB hold no sound game.")

    def _store(self, packed: PackedChunk) -> None:
        if packed.files and not self._has_stored_files:
            # The list of bad games is needed only if there is a bad game. If its name is taken and the first bad game
            # comes after files were stored, the conversion goes on without the list.
            if packed.record.problems:
                self._writer.claim_bad_games_list()
            self._has_stored_files = True
        self._writer.store(packed.files)
        for name, keys in packed.index_entries.items():
            self._writer.index.put(name, keys)


def _front_is_done(stage: collections.deque[tuple[ChunkJob, Future[Any]]]) -> bool:
    _, future = stage[0]
    return future.done()
