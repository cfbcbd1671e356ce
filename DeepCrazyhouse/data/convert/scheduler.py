"""Deciding what a conversion has to do: which source of the dataset each input is, and which of its chunks are new.

An unchanged file is not read at all. A changed or half-converted file is read, but a chunk with the same text as a
stored chunk is not converted again.
"""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.cluster import Cluster
from DeepCrazyhouse.data.convert.chunk_queue import ChunkJob, ChunkQueue
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks, file_of
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.game_keys import KeySet
from DeepCrazyhouse.data.store.manifest import GameLimit, Manifest, SourceRecord
from DeepCrazyhouse.data.store.replaced import REPLACED_FOLDER
from DeepCrazyhouse.progress import progress_bar


class KnownSources:
    """Recognises inputs as sources that the dataset had when the conversion began."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        sources = manifest.sources | manifest.pending
        self._key_by_path = {source.path: key for key, source in sources.items() if source.path}
        self._key_by_first_digest = {source.chunks[0].digest: key for key, source in sources.items() if source.chunks}

    def versions(self, key: str) -> list[SourceRecord]:
        """Return the pending and the accepted version of a source, in that order, as far as they exist."""
        return [sources[key] for sources in (self._manifest.pending, self._manifest.sources) if key in sources]

    def file_has_changed(self, chunks: SourceChunks) -> bool:
        if chunks.path not in self._key_by_path:
            return False
        versions = self.versions(self._key_by_path[chunks.path])
        return any(version.stamp != chunks.source.stamp for version in versions)

    def match(self, chunks: SourceChunks) -> str | None:
        """Return the key of the source that an input is, or None for a new source.

        A file is recognised by its path. A pipe, or a file that has moved, is recognised by its first chunk.
        """
        if chunks.path in self._key_by_path:
            return self._key_by_path[chunks.path]
        if not self._key_by_first_digest:
            return None
        digest = next(chunks.peek()).digest
        if digest not in self._key_by_first_digest:
            return None
        old_path = self.versions(self._key_by_first_digest[digest])[0].path
        are_both_pipes = chunks.path is None and old_path is None
        has_moved = chunks.path is not None and old_path is not None and not file_of(old_path).exists()
        if are_both_pipes or has_moved:
            # The entry is used up, because a second input with the same start is another source.
            return self._key_by_first_digest.pop(digest)
        return None


class SourceScheduler:
    """Converts the inputs of one command. Their new `versions` stay pending, for the caller to accept or reject."""

    def __init__(self, writer: DatasetWriter, request: ConversionRequest, cluster: Cluster | None) -> None:
        self.versions: dict[str, SourceRecord] = {}  # by the source's key in the manifest
        self._writer = writer
        self._manifest = writer.manifest
        self._request = request
        self._settings = request.settings_for(writer.manifest.variant)
        self._cluster = cluster
        self._known_sources = KnownSources(writer.manifest)

    def run(self, inputs: list[SourceChunks]) -> int:
        """Convert the inputs, and return the number of games that were not stored before."""
        if any(self._known_sources.file_has_changed(chunks) for chunks in inputs):
            self._writer.claim_folders([REPLACED_FOLDER])
        # Matching an input may read its first chunk, so it is put off until the input's turn if that is possible.
        keys: Iterable[str | None] = map(self._known_sources.match, inputs)
        seen_keys = None
        if self._request.unique:
            keys = self._match_all(inputs)
            seen_keys = self._games_of_other_sources(keys)
        # Kernels and compressors release the GIL, so threads run in parallel. Unlike worker processes, they cannot
        # outlive a conversion that is killed.
        with ThreadPoolExecutor(self._request.workers) as pool:
            queue = ChunkQueue(
                self._writer,
                self._cluster.submit if self._cluster else pool.submit,
                limit=self._request.limit,
                seen_keys=seen_keys,
                max_waiting=self._max_waiting_chunks(),
                workers_are_threads=self._cluster is None,
            )
            try:
                self._convert_inputs(queue, inputs, keys)
            except InputError:
                self._reject_unless_games_were_added()
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                if self._manifest.pending:
                    self._writer.save()
        return queue.new_games

    def _max_waiting_chunks(self) -> int:
        if self._cluster:
            return 2 * self._cluster.cores()  # Some of a cluster's chunks are in transit.
        if self._request.workers == 1:
            return 0  # The main thread does not read ahead, so that one worker really takes one core.
        return self._request.workers

    def _match_all(self, inputs: list[SourceChunks]) -> list[str | None]:
        keys = []
        for chunks in inputs:
            keys.append(self._known_sources.match(chunks))
            chunks.free_peeked_chunks()
        return keys

    def _games_of_other_sources(self, input_keys: Iterable[str | None]) -> KeySet:
        """Return the keys of the games that the dataset has from sources that are not among the inputs.

        An input's games are not duplicates of its own earlier version, so a repeated command skips the same games.
        """
        excluded = set(input_keys)
        sources = self._manifest.pending | self._manifest.sources
        parts = [part for key, source in sources.items() if key not in excluded for part in source.parts]
        seen_keys = KeySet()
        for _, game_keys in self._writer.index.keys_of_readable(parts):
            seen_keys.add(game_keys)
        return seen_keys

    def _reject_unless_games_were_added(self) -> None:
        """Undo the pending versions unless one has new games, so that a refused input leaves nothing half-converted."""
        for key, version in self.versions.items():
            if version.parts and version != self._manifest.sources.get(key):
                return
        for key in self.versions:
            self._writer.reject(key)
        self._writer.save()

    def _convert_inputs(self, queue: ChunkQueue, inputs: list[SourceChunks], keys: Iterable[str | None]) -> None:
        total_bytes = sum(chunks.source.size for chunks in inputs)
        with progress_bar("converting", total=total_bytes or None, unit="B", unit_scale=True, leave=False) as bar:
            bytes_of_earlier_inputs = 0
            free_keys = map(str, itertools.count(int(self._manifest.free_key())))
            for chunks, known_key in zip(inputs, keys, strict=True):
                key = known_key or next(free_keys)
                for _ in self._queue_source(queue, chunks, key):
                    bar.update(bytes_of_earlier_inputs + chunks.source.bytes_read - bar.n)
                bytes_of_earlier_inputs += chunks.source.size
            queue.drain()

    def _queue_source(self, queue: ChunkQueue, chunks: SourceChunks, key: str) -> Iterator[None]:
        """Queue the work for one source. This yields after each chunk, so that the caller can show the progress."""
        unique = self._request.unique
        has_limit = self._request.limit != GameLimit()
        if has_limit:
            queue.drain()  # What is left of the limit depends on all earlier chunks.
        source = chunks.source
        version = SourceRecord(
            name=source.name,
            path=chunks.path,
            stamp=source.stamp,
            recipe=self._settings,
            limit=queue.limit,
            unique=unique,
        )
        old_versions = [
            old for old in self._known_sources.versions(key) if old.recipe == self._settings and old.unique == unique
        ]
        for old in old_versions:
            if self._is_up_to_date(old, wanted=version) and queue.approve_reuse(old.chunks):
                self._begin(key, old.model_copy(update={"name": source.name, "path": chunks.path}))
                for record in old.chunks:
                    queue.limit = queue.limit.after(record)
                return

        stored_by_digest = {
            record.digest: record
            for old in old_versions
            for record in old.chunks
            if not record.limited and self._writer.is_stored(record)
        }
        # A limit may cut any chunk short, and for that the chunk's duplicates must be known game by game.
        may_reuse = not (unique and has_limit)
        self._begin(key, version)
        version.complete = queue.limit.reached
        for chunk in chunks:
            if version.complete:
                break
            task = ChunkTask(
                variant=self._manifest.variant,
                planes_layout=self._manifest.planes_layout,
                settings=self._settings,
                source_name=Path(source.name).name,
                chunk=chunk,
            )
            # Hashing the text is left to a worker, unless there is something to compare the hash with.
            stored = stored_by_digest.get(chunk.digest) if stored_by_digest else None
            job = ChunkJob(task=task, source=source, version=version, stored=stored)
            if stored and may_reuse and queue.approve_reuse([stored]):
                queue.reuse(job, stored)
            else:
                queue.convert(job)
            yield

    def _is_up_to_date(self, old: SourceRecord, *, wanted: SourceRecord) -> bool:
        """Return whether a version was made from the same file under the same limit, and is completely stored."""
        if not wanted.stamp or old.stamp != wanted.stamp or old.limit != wanted.limit:
            return False
        return old.complete and all(self._writer.is_stored(record) for record in old.chunks)

    def _begin(self, key: str, version: SourceRecord) -> None:
        self.versions[key] = version
        self._writer.begin(key, version)
