"""Adding PGN sources to a dataset: workers convert chunks in any order, and they are recorded in the input's order."""

import collections
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.cluster import Cluster
from DeepCrazyhouse.data.chunk_task import ChunkTask, make_files, store_files
from DeepCrazyhouse.data.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.manifest import ChunkRecord, Format, Limit, Recipe, SourceRecord
from DeepCrazyhouse.data.pgn.chunks import Chunk, read_chunks
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME
from DeepCrazyhouse.data.pgn.reader import ScannedChunk
from DeepCrazyhouse.data.pgn.reasons import FILTERS
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.variant_tags import commonest_variant
from DeepCrazyhouse.data.xiangqi.texts import is_xiangqi
from DeepCrazyhouse.progress import progress_bar

CHUNK_BYTES: dict[Format, int] = {"games": 8 << 20, "planes": 1 << 20, "rec": 8 << 20}
_GAMES_FOR_VARIANT, _SIGN_BYTES = 1000, 4096

Outcome = tuple[ChunkRecord, dict[str, bytes]]


class Input:
    """A source's chunks, with a look ahead that loses nothing even on a pipe."""

    def __init__(self, source: Source, chunk_bytes: int) -> None:
        self.source = source
        self._unread = read_chunks(source, chunk_bytes)
        self._seen: collections.deque[Chunk] = collections.deque()

    def peek(self) -> Iterator[Chunk]:
        yield from list(self._seen)
        for chunk in self._unread:
            self._seen.append(chunk)
            yield chunk

    def __iter__(self) -> Iterator[Chunk]:
        while self._seen:
            yield self._seen.popleft()
        yield from self._unread


def detect_variant(inputs: list[Input]) -> str:
    games: list[tuple[str, bool]] = []
    for chunk in itertools.chain.from_iterable(given.peek() for given in inputs):
        if not games and is_xiangqi(chunk.text[:_SIGN_BYTES]):
            return XIANGQI
        scanned = ScannedChunk(chunk, _GAMES_FOR_VARIANT - len(games))
        indices, tags = scanned.column("Variant")
        games += zip([tags[i] for i in indices], scanned.games["has_drop"].tolist(), strict=True)
        if len(games) == _GAMES_FOR_VARIANT:
            break
    return commonest_variant(games)


@dataclass
class _Job:
    record: SourceRecord
    task: ChunkTask
    outcome: Future[Outcome]
    source: Source


class Conversion:
    """One run over some inputs. It leaves their records pending, for the caller to accept."""

    def __init__(
        self, writer: DatasetWriter, recipe: Recipe, limit: Limit, workers: int, cluster: Cluster | None
    ) -> None:
        self.records: dict[str, SourceRecord] = {}
        self.new_games = 0
        self._writer, self._manifest = writer, writer.manifest
        self._recipe, self._limit, self._workers, self._cluster = recipe, limit, workers, cluster
        # With one worker nothing runs ahead, so that it really takes one core. A cluster's chunks are also in transit.
        self._ahead = 2 * cluster.cores() if cluster else workers if workers > 1 else 0
        self._barren_bytes = 0
        self._jobs: collections.deque[_Job] = collections.deque()
        known = {**self._manifest.sources, **self._manifest.pending}
        self._keys_by_path = {source.path: key for key, source in known.items() if source.path}
        self._keys_by_start = {source.chunks[0].digest: key for key, source in known.items() if source.chunks}

    def run(self, inputs: list[Input]) -> None:
        sizes = [given.source.size for given in inputs]
        bar = progress_bar("converting", total=sum(sizes) or None, unit="B", unit_scale=True, leave=False)
        # Kernels and compressors release the interpreter lock, so threads run in parallel and die with the process.
        with bar, ThreadPoolExecutor(self._workers) as pool:
            try:
                for given, before in zip(inputs, itertools.accumulate(sizes, initial=0), strict=False):
                    for _ in self._add(given, self._cluster.submit if self._cluster else pool.submit):
                        bar.update(before + given.source.bytes_read - bar.n)
                self._record_jobs(leave=0)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                if self._manifest.pending:
                    self._writer.save()

    def _versions(self, key: str) -> list[SourceRecord]:
        return [table[key] for table in (self._manifest.pending, self._manifest.sources) if key in table]

    def _key(self, given: Input, path: str | None) -> str:
        """A source is known by its path. A pipe, or a file that has moved, is known by how it starts."""
        if path in self._keys_by_path:
            return self._keys_by_path[path]
        twin = self._keys_by_start.get(next(given.peek()).digest)
        if twin is not None and twin not in self.records:
            twin_path = self._versions(twin)[0].path
            has_moved = path and twin_path and not Path(twin_path.partition("::")[0]).exists()
            if has_moved or (path is None and twin_path is None):
                return twin
        return self._manifest.free_key()

    def _add(self, given: Input, submit: Callable[..., Future[Outcome]]) -> Iterator[None]:
        """Start the work for one source, yielding after each chunk."""
        if self._limit != Limit():
            self._record_jobs(leave=0)  # what is left of the limit depends on everything before
        source = given.source
        path = f"{source.path.resolve()}::{source.member or ''}" if source.path and source.stamp else None
        key = self._key(given, path)
        record = SourceRecord(name=source.name, path=path, stamp=source.stamp, recipe=self._recipe, limit=self._limit)
        earlier = [version for version in self._versions(key) if version.recipe == self._recipe]
        for version in earlier:
            same = source.stamp and (version.stamp, version.limit) == (record.stamp, record.limit)
            if same and version.complete and all(map(self._writer.is_stored, version.chunks)):
                moved = version.model_copy(update={"name": source.name, "path": path})
                self.records[key] = self._manifest.pending[key] = moved
                for chunk_record in version.chunks:
                    self._limit = self._limit.after(chunk_record)
                return
        reusable = {
            chunk.digest: chunk
            for version in earlier
            for chunk in version.chunks
            if not chunk.limited and self._writer.is_stored(chunk)
        }
        self.records[key] = self._manifest.pending[key] = record
        record.complete = self._limit.reached
        for chunk in given:
            if record.complete:
                break
            task = ChunkTask(
                self._manifest.variant, self._manifest.dense_layout, self._recipe, Path(source.name).name, chunk
            )
            outcome: Future[Outcome] = Future()
            if reusable and chunk.digest in reusable:
                outcome.set_result((reusable[chunk.digest], {}))
            else:
                outcome = submit(make_files, task, self._limit)
            self._jobs.append(_Job(record, task, outcome, source))
            self._record_jobs(leave=self._ahead)
            yield

    def _check_progress(self, job: _Job, chunk: ChunkRecord) -> None:
        """A decompression bomb may hold bad games without end."""
        is_sound = chunk.games or chunk.skipped.keys() & FILTERS.keys() or job.task.chunk.at_end
        self._barren_bytes = 0 if is_sound else self._barren_bytes + len(job.task.chunk.text)
        if self._barren_bytes > MAX_BYTES_WITHOUT_A_GAME:
            raise InputError(f"{job.source.name} is not PGN: {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB hold no sound game.")

    def _record_jobs(self, leave: int) -> None:
        while len(self._jobs) > leave or (self._jobs and self._jobs[0].outcome.done()):
            job = self._jobs.popleft()
            if job.record.complete:
                continue
            chunk, files = job.outcome.result()
            if self._limit.after(chunk).reached:
                chunk, files = make_files(job.task, self._limit)  # the worker knew only an earlier, larger limit
            self._check_progress(job, chunk)
            store_files(self._writer.folder, files)
            self._limit = self._limit.after(chunk)
            self.new_games += chunk.games if files else 0
            job.record.chunks.append(chunk)
            job.record.complete = job.task.chunk.at_end or self._limit.reached
            job.record.cut_off = job.task.chunk.at_end and job.source.cut_off
            self._writer.save_soon()
