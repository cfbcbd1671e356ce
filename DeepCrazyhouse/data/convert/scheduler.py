"""Deciding what a conversion has to do: which source of the dataset each input is, and which of its chunks are new.

An unchanged file is not read at all. A changed or half-converted file is read, but a chunk with the same text as a
stored chunk is not converted again.
"""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from crazyengine.errors import InputError
from DeepCrazyhouse.cluster import Cluster
from DeepCrazyhouse.data.convert.chunk_queue import ChunkJob, ChunkQueue
from DeepCrazyhouse.data.convert.chunk_task import ChunkTask, PackedChunk
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks, file_of, reading_bar
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.store.dataset_writer import DatasetWriter
from DeepCrazyhouse.data.store.manifest import Manifest, SourceRecord
from DeepCrazyhouse.data.store.replaced import REPLACED_FOLDER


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
        chunks.free_peeked_chunks()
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
        self._settings = request.settings_for(writer.manifest.variant, writer.manifest.versions)
        self._known_sources = KnownSources(writer.manifest)
        # Kernels and compressors release the GIL, so threads run in parallel. Unlike worker processes, they cannot
        # outlive a conversion that is killed.
        self._pool = ThreadPoolExecutor(request.workers)
        self._queue = ChunkQueue(request, self._pool, self._store, writer.save_if_due, cluster)

    def run(self, inputs: list[SourceChunks]) -> int:
        """Convert the inputs, and return the number of games that were not stored before."""
        if any(self._known_sources.file_has_changed(chunks) for chunks in inputs):
            self._writer.claim_folders([REPLACED_FOLDER])
        keys = [self._known_sources.match(chunks) for chunks in inputs]
        self._add_games_of_other_sources(set(keys))
        free_keys = map(str, itertools.count(int(self._manifest.free_key())))
        try:
            with reading_bar("converting", inputs) as show_progress:
                for chunks, known_key in zip(inputs, keys, strict=True):
                    self._queue_source(chunks, known_key or next(free_keys), show_progress)
                self._queue.drain()
        except InputError:
            self._reject_unless_games_were_added()
            raise
        finally:
            with self._pool:  # Leaving this waits for the running tasks, so the manifest is saved first.
                self._pool.shutdown(wait=False, cancel_futures=True)
                if self._manifest.pending:
                    self._writer.save()
        return self._queue.new_games

    def _store(self, packed: PackedChunk) -> None:
        # The list of bad games is needed only if there is a bad game. If its name is taken and the first bad game
        # comes after files were stored, the conversion goes on without the list.
        if packed.record.problems in packed.files and not self._queue.has_stored_files:
            self._writer.claim_bad_games_list()
        self._writer.store(packed.files)
        for name, keys in packed.index_entries.items():
            self._writer.index.put(name, keys)

    def _add_games_of_other_sources(self, input_keys: set[str | None]) -> None:
        """Count as earlier games those that the dataset has from sources that are not among the inputs.

        An input's games are not duplicates of its own earlier version, so a repeated command skips the same games.
        """
        sources = self._manifest.pending | self._manifest.sources
        parts = [part for key, source in sources.items() if key not in input_keys for part in source.parts]
        self._queue.add_stored(self._writer.index, parts)

    def _reject_unless_games_were_added(self) -> None:
        """Undo the pending versions unless one has new games, so that a refused input leaves nothing half-converted."""
        for key, version in self.versions.items():
            if version.parts and version != self._manifest.sources.get(key):
                return
        for key in self.versions:
            self._writer.reject(key)
        self._writer.save()

    def _queue_source(self, chunks: SourceChunks, key: str, show_progress: Callable[[SourceChunks], None]) -> None:
        queue = self._queue
        index = self._writer.index
        version = queue.next_version(chunks, self._settings)
        all_versions = self._known_sources.versions(key)
        old_versions = [old for old in all_versions if old.recipe == version.recipe and old.unique == version.unique]
        for old in old_versions:
            if self._is_up_to_date(old, wanted=version) and queue.still_holds(index, old.chunks):
                self._begin(key, old.model_copy(update=version.model_dump(include={"name", "path", "files"})))
                for record in old.chunks:
                    queue.limit = queue.limit.after(record)
                return

        stored_by_digest = {
            record.digest: record
            for old in old_versions
            for record in old.chunks
            if not record.limited and self._writer.is_stored(record)
        }
        task = ChunkTask(
            variant=self._manifest.variant,
            planes_layout=self._manifest.planes_layout,
            settings=self._settings,
            source_name=chunks.file_name,
            format=self._manifest.format,
        )
        self._begin(key, version)
        for chunk in self._beside_earlier_pipe(chunks, key):
            if version.complete:
                break
            # Hashing the text is left to a worker, unless there is something to compare the hash with.
            stored = stored_by_digest.get(chunk.digest) if stored_by_digest else None
            job = ChunkJob(
                task=task, size=chunk.size, at_end=chunk.at_end, source=chunks.source, version=version, stored=stored
            )
            if not queue.reuse(job, index):
                queue.convert(job, chunk)
            show_progress(chunks)

    def _beside_earlier_pipe(self, chunks: SourceChunks, key: str) -> Iterator[Chunk]:
        """Yield an input's chunks. Where a pipe parts from one that started alike, that one's rest counts as earlier.

        That rest stays in the dataset as a source of its own.
        """
        old = self._manifest.sources.get(key)
        rest = old.chunks if old and self.versions[key].stays_beside(old) else []
        for chunk in chunks:
            if rest and chunk.digest != rest[0].digest:
                self._queue.add_stored(self._writer.index, [part for record in rest for part in record.parts])
                rest = []
            rest = rest[1:]
            yield chunk

    def _is_up_to_date(self, old: SourceRecord, *, wanted: SourceRecord) -> bool:
        """Return whether a version was made from the same file under the same limit, and is completely stored."""
        if not wanted.stamp or old.stamp != wanted.stamp or old.limit != wanted.limit:
            return False
        return old.complete and all(self._writer.is_stored(record) for record in old.chunks)

    def _begin(self, key: str, version: SourceRecord) -> None:
        self.versions[key] = version
        self._writer.begin(key, version)
