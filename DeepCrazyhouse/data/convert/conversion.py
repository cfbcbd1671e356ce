"""Adding PGN sources to a dataset: workers convert chunks in any order, and they are recorded in the input's order."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.variants import XIANGQI
from DeepCrazyhouse.cluster import Cluster
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, Outcome, ReadChunk, make_files, read_task
from DeepCrazyhouse.data.convert.unique import SeenGames
from DeepCrazyhouse.data.pgn.chunks import Chunk, read_chunks
from DeepCrazyhouse.data.pgn.limits import MAX_BYTES_WITHOUT_A_GAME
from DeepCrazyhouse.data.pgn.reasons import FILTERS
from DeepCrazyhouse.data.pgn.scanned_chunk import ScannedChunk
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.variant_tags import commonest_variant
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.manifest import ChunkRecord, ConversionSettings, Format, GameLimit, SourceRecord
from DeepCrazyhouse.data.store.replaced import REPLACED_FOLDER
from DeepCrazyhouse.data.xiangqi.texts import is_xiangqi
from DeepCrazyhouse.progress import progress_bar

CHUNK_BYTES: dict[Format, int] = {"games": 8 << 20, "planes": 1 << 20, "rec": 8 << 20}
_GAMES_FOR_VARIANT, _SIGN_BYTES = 1000, 4096

Submit = Callable[..., Future[Any]]


class Input:
    """A source's chunks, with a look ahead that loses nothing even on a pipe."""

    def __init__(self, source: Source, chunk_bytes: int) -> None:
        self.source = source
        self.path = f"{source.path.resolve()}::{source.member or ''}" if source.path and source.stamp else None
        self._chunk_bytes = chunk_bytes
        self._unread = read_chunks(source, chunk_bytes)
        self._seen: collections.deque[Chunk] = collections.deque()

    def peek(self) -> Iterator[Chunk]:
        yield from list(self._seen)
        for chunk in self._unread:
            self._seen.append(chunk)
            yield chunk

    def forget(self) -> None:
        """Free the look ahead of a file, which can be read again."""
        if self.path:
            self._unread = read_chunks(self.source, self._chunk_bytes)
            self._seen.clear()
            self.source.bytes_read = 0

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
    source: Source
    earlier: ChunkRecord | None  # what is stored of the same text
    read: ReadChunk | None = None
    repeated: Array | None = None


class Conversion:
    """One run over some inputs. It leaves their records pending, for the caller to accept.

    With `unique`, a chunk takes two tasks. Between reading and packing, its games are sifted here, in order.
    """

    def __init__(
        self,
        writer: DatasetWriter,
        recipe: ConversionSettings,
        limit: GameLimit,
        workers: int,
        cluster: Cluster | None,
        unique: bool,
    ) -> None:
        self.records: dict[str, SourceRecord] = {}
        self.new_games = 0
        self._writer, self._manifest = writer, writer.manifest
        self._recipe, self._limit, self._workers, self._cluster = recipe, limit, workers, cluster
        self._unique = unique
        self._seen: SeenGames | None = None
        self._has_stored = False
        # With one worker nothing runs ahead, so that it really takes one core. A cluster's chunks are also in transit.
        self._ahead = 2 * cluster.cores() if cluster else workers if workers > 1 else 0
        self._barren_bytes = 0
        self._unsifted: collections.deque[tuple[_Job, Future[ReadChunk]]] = collections.deque()
        self._jobs: collections.deque[tuple[_Job, Future[Outcome]]] = collections.deque()
        known = {**self._manifest.sources, **self._manifest.pending}
        self._keys_by_path = {source.path: key for key, source in known.items() if source.path}
        self._keys_by_start = {source.chunks[0].digest: key for key, source in known.items() if source.chunks}

    def run(self, inputs: list[Input]) -> None:
        if any(self._has_changed(given) for given in inputs):
            self._writer.claim_folders([REPLACED_FOLDER])
        keys = self._prepare_sifting(inputs) if self._unique else map(self._known_key, inputs)
        sizes = [given.source.size for given in inputs]
        bar = progress_bar("converting", total=sum(sizes) or None, unit="B", unit_scale=True, leave=False)
        # Kernels and compressors release the interpreter lock, so threads run in parallel and die with the process.
        with bar, ThreadPoolExecutor(self._workers) as pool:
            submit: Submit = self._cluster.submit if self._cluster else pool.submit
            try:
                for given, key, before in zip(inputs, keys, itertools.accumulate(sizes, initial=0), strict=False):
                    for _ in self._add(given, key or self._manifest.free_key(), submit):
                        bar.update(before + given.source.bytes_read - bar.n)
                self._sift_jobs(submit, leave=0)
                self._record_jobs(leave=0)
            except InputError:
                # Input that is refused before it gave anything must not leave the dataset looking half-converted.
                if not any(
                    record.parts and record != self._manifest.sources.get(k) for k, record in self.records.items()
                ):
                    for key in self.records:
                        self._writer.reject(key)
                    self._writer.save()
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                if self._manifest.pending:
                    self._writer.save()

    def _versions(self, key: str) -> list[SourceRecord]:
        return [table[key] for table in (self._manifest.pending, self._manifest.sources) if key in table]

    def _has_changed(self, given: Input) -> bool:
        versions = self._versions(self._keys_by_path.get(given.path or "", ""))
        return any(version.stamp != given.source.stamp for version in versions)

    def _known_key(self, given: Input) -> str | None:
        """A source is known by its path. A pipe, or a file that has moved, is known by how it starts."""
        if given.path in self._keys_by_path:
            return self._keys_by_path[given.path]
        if not self._keys_by_start:
            return None
        digest = next(given.peek()).digest
        if digest in self._keys_by_start:
            twin_path = self._versions(self._keys_by_start[digest])[0].path
            has_moved = given.path and twin_path and not Path(twin_path.partition("::")[0]).exists()
            if has_moved or (given.path is None and twin_path is None):
                return self._keys_by_start.pop(digest)  # a second copy is another source
        return None

    def _prepare_sifting(self, inputs: list[Input]) -> Iterable[str | None]:
        """The inputs' known keys. They are needed at once, so that no source is sifted against its earlier self."""
        keys = []
        for given in inputs:
            keys.append(self._known_key(given))
            given.forget()
        own = set(keys)
        current = self._manifest.pending | self._manifest.sources
        others = [part for key, source in current.items() if key not in own for part in source.parts]
        self._seen = SeenGames(self._writer.index, others)
        return keys

    def _still_hold(self, chunks: list[ChunkRecord], submit: Submit) -> bool:
        """Whether stored chunks can be used as they are. With `unique` that depends on the games before them."""
        if self._seen is None:
            return True
        self._sift_jobs(submit, leave=0)
        return self._seen.admit(chunks)

    def _add(self, given: Input, key: str, submit: Submit) -> Iterator[None]:
        """Start the work for one source, yielding after each chunk."""
        is_limited = self._limit != GameLimit()
        if is_limited:  # what is left of the limit depends on everything before
            self._sift_jobs(submit, leave=0)
            self._record_jobs(leave=0)
        source = given.source
        record = SourceRecord(
            name=source.name,
            path=given.path,
            stamp=source.stamp,
            recipe=self._recipe,
            limit=self._limit,
            unique=self._unique,
        )
        earlier = [own for own in self._versions(key) if own.recipe == self._recipe and own.unique == self._unique]
        for version in earlier:
            same = source.stamp and (version.stamp, version.limit) == (record.stamp, record.limit)
            is_whole = same and version.complete and all(map(self._writer.is_stored, version.chunks))
            if is_whole and self._still_hold(version.chunks, submit):
                self.records[key] = version.model_copy(update={"name": source.name, "path": given.path})
                self._writer.begin(key, self.records[key])
                for chunk_record in version.chunks:
                    self._limit = self._limit.after(chunk_record)
                return
        reusable = {
            chunk.digest: chunk
            for version in earlier
            for chunk in version.chunks
            if not chunk.limited and self._writer.is_stored(chunk)
        }
        self.records[key] = record
        self._writer.begin(key, record)
        record.complete = self._limit.reached
        for chunk in given:
            if record.complete:
                break
            task = ChunkTask(
                self._manifest.variant, self._manifest.dense_layout, self._recipe, Path(source.name).name, chunk
            )
            job = _Job(record, task, source, reusable.get(chunk.digest) if reusable else None)
            # A limit may cut any chunk short, and for that its duplicates must be known game by game.
            if job.earlier and not (self._unique and is_limited) and self._still_hold([job.earlier], submit):
                outcome: Future[Outcome] = Future()
                outcome.set_result(Outcome(job.earlier))
                self._jobs.append((job, outcome))
            elif self._unique:
                self._unsifted.append((job, submit(read_task, task)))
            else:
                self._jobs.append((job, submit(make_files, task, self._limit)))
            self._sift_jobs(submit, leave=self._ahead)
            self._record_jobs(leave=self._ahead)
            yield

    def _sift_jobs(self, submit: Submit, leave: int) -> None:
        while self._seen and (len(self._unsifted) > leave or (self._unsifted and self._unsifted[0][1].done())):
            job, read = self._unsifted.popleft()
            if job.record.complete:
                continue
            job.read = read.result()
            job.repeated = self._seen.sift(job.read.keys)
            self._jobs.append((job, submit(make_files, job.task, self._limit, job.read, job.repeated)))

    def _store(self, outcome: Outcome) -> None:
        # Only a bad game shows that their list's name is needed. Once games are stored, the list gives way instead.
        if outcome.record.problems and outcome.files and not self._has_stored:
            self._writer.claim_bad_games()
        self._has_stored = self._has_stored or bool(outcome.files)
        self._writer.store(outcome.files)
        for name, keys in outcome.keys.items():
            self._writer.index.put(name, keys)

    def _check_progress(self, job: _Job, chunk: ChunkRecord) -> None:
        """A decompression bomb may hold bad games without end."""
        is_sound = chunk.games or chunk.skipped.keys() & FILTERS.keys() or job.task.chunk.at_end
        self._barren_bytes = 0 if is_sound else self._barren_bytes + len(job.task.chunk.text)
        if self._barren_bytes > MAX_BYTES_WITHOUT_A_GAME:
            raise InputError(f"{job.source.name} is not PGN: {MAX_BYTES_WITHOUT_A_GAME >> 20} MiB hold no sound game.")

    def _record_jobs(self, leave: int) -> None:
        while len(self._jobs) > leave or (self._jobs and self._jobs[0][1].done()):
            job, future = self._jobs.popleft()
            if job.record.complete:
                continue
            outcome = future.result()
            if self._limit.after(outcome.record).reached:  # the worker knew only an earlier, larger limit
                outcome = make_files(job.task, self._limit, job.read, job.repeated)
            chunk = outcome.record
            self._check_progress(job, chunk)
            self._store(outcome)
            self._limit = self._limit.after(chunk)
            self.new_games += 0 if chunk == job.earlier else chunk.games
            job.record.chunks.append(chunk)
            job.record.complete = job.task.chunk.at_end or self._limit.reached
            job.record.cut_off = job.task.chunk.at_end and job.source.cut_off
            self._writer.save_soon()
