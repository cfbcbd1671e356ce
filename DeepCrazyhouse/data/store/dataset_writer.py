"""Changing a dataset: its manifest, its files and its list of bad games are kept in step.

A file is stored before the manifest lists it, and deleted only after the manifest has dropped it. So a kill at any
moment leaves a dataset that opens. The user's files may share the folder, and they are never deleted or replaced.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.bad_games import BAD_GAMES_FOLDER, BAD_GAMES_LIST, bad_game_lines
from DeepCrazyhouse.data.store.game_keys import KeyIndex
from DeepCrazyhouse.data.store.inferred_manifest import files_a_manifest_would_hide
from DeepCrazyhouse.data.store.journal import append_to_journal, delete_journals, read_manifest, start_journal
from DeepCrazyhouse.data.store.manifest import MANIFEST, SPLITS, ChunkRecord, Manifest, SourceRecord
from DeepCrazyhouse.data.store.part_reader import source_of
from DeepCrazyhouse.data.store.parts import CONTENT_NAME, folder_of_split, is_intact
from DeepCrazyhouse.data.store.replaced import keep_replaced
from DeepCrazyhouse.ownership import OwnFiles, claim
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import TEMPORARY_SUFFIX, RecordFile, write_file

_FOLDERS_WRITTEN_TO = (*(folder_of_split(split, with_planes=True) for split in SPLITS), *SPLITS, BAD_GAMES_FOLDER)
_PART_NAME = re.compile(rf"{CONTENT_NAME}\.zip")
_TEMPORARY_NAME = re.compile(rf"\.{CONTENT_NAME}\.(zip|json){TEMPORARY_SUFFIX}")


def existing_manifest(folder: Path) -> Manifest | None:
    """Return the manifest of a folder that is to be written to. Raises InputError if another file has its name."""
    path = folder / MANIFEST
    claim([path], Path.is_file)
    return read_manifest(folder) if path.exists() else None


def claim_for_games(folder: Path, *, allow_converted_parts: bool = False) -> None:
    """Raise InputError if the folder has another tool's dataset.json, or data that a manifest of ours would hide.

    Call this before taking the folder's lock, so that no lock file is left among another tool's files.
    A conversion that is killed before its first manifest leaves parts that may look like CrazyAra's. The converter
    passes `allow_converted_parts`, so that it can go on.
    """
    if existing_manifest(folder):
        return
    hidden = files_a_manifest_would_hide(folder)
    if allow_converted_parts:
        hidden = {path for path in hidden if source_of(path) is None}
    if hidden:
        raise InputError(
            f"{folder} holds another dataset, which games cannot be added to: "
            "a dataset of CrazyAra's, or RecordIO files. Choose another output."
        )


class DatasetWriter:
    """Writes to a dataset's folder. The caller must hold the folder's lock.

    To add or replace a source, `begin` a version of it, `store` its files and list them in that version. Then `accept`
    or `reject` the version, and `finish`.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.index = KeyIndex(folder, manifest.variant)
        self._list_path = folder / BAD_GAMES_LIST
        self._manifest_file = RecordFile(folder / MANIFEST)
        self._journal: Path | None = None  # It is set only while a line can safely be appended.
        # These files and sources are still known to be this dataset's after the manifest has dropped them.
        self._known_files = self._listed_files()
        self._known_source_names = {source.name for source in manifest.versions}
        self._own_files = OwnFiles(folder, "dataset")
        self._own_files.adopt([self._list_path], self._begins_bad_games_list)

    def claim_folders(self, names: Iterable[str]) -> None:
        """Raise NameTakenError if a file has the name of a folder that will be needed."""
        claim((self.folder / name for name in names), Path.is_dir)

    def claim_bad_games_list(self) -> None:
        """Raise NameTakenError if another file has the name of the list of bad games."""
        self._own_files.claim([self._list_path])

    def may_write_bad_games_list(self) -> bool:
        """Return whether the list's name is free, or belongs to an earlier list of this dataset."""
        return not os.path.lexists(self._list_path) or self._list_path in self._own_files

    def is_stored(self, chunk: ChunkRecord) -> bool:
        """Return whether all of a chunk's files exist and are undamaged."""
        return all(is_intact(self.folder / file) for file in chunk.files)

    def store(self, files: Mapping[str, bytes]) -> None:
        """Write files that are named after their content. An existing file is replaced only if it is damaged.

        Several threads may call this at once.
        """
        for name, content in files.items():
            path = self.folder / name
            if not path.is_file() or path.read_bytes() != content:
                write_file(path, content)
            self._known_files.add(name)

    def save(self) -> None:
        """Write the manifest. A folder without games gets none, and so stays free for any variant and format."""
        if self._manifest_file.path.exists() or any(source.parts for source in self.manifest.versions):
            self._save_with_journal(None)

    def save_if_due(self) -> None:
        """Write the manifest, unless it is so long that saving again now would slow the work down."""
        if self._manifest_file.is_due:
            self.save()

    def add_chunks(self, key: str, addition: SourceRecord) -> None:
        """List stored chunks at once, in a time that does not grow with the dataset. `save` when all are added."""
        self.manifest.add_chunks(key, addition)
        journal = self._journal
        self._journal = None  # An error may leave half a line, and nothing may follow that.
        if journal:
            append_to_journal(journal, key, addition)
            self._journal = journal
        elif addition.parts:
            self._save_with_journal(start_journal(self.folder))

    def begin(self, key: str, version: SourceRecord) -> None:
        """Make a version of a source the pending one.

        If an interrupted version is pending and its file may have changed, that version is kept as superseded,
        because it may hold the last copy of its games.
        """
        interrupted = self.manifest.pending.get(key)
        if interrupted and interrupted.parts and not interrupted.is_of_same_file(version):
            self.manifest.superseded.setdefault(key, []).append(interrupted)
        self.manifest.pending[key] = version

    def accept(self, key: str) -> None:
        """Let the pending version of a source replace its earlier versions."""
        new = self.manifest.pending[key]
        old = self.manifest.sources.get(key)
        for interrupted in self.manifest.superseded.get(key, []):
            if not old or interrupted.chunks != old.chunks:
                keep_replaced(self.folder, self.manifest, old=interrupted, new=new)
        if old and (old.parts != new.parts or old.digests != new.digests):
            self._preserve_old_games(old=old, new=new)
        self.manifest.sources[key] = self.manifest.pending.pop(key)
        self.manifest.superseded.pop(key, None)

    def reject(self, key: str) -> None:
        """Drop the pending version of a source, and leave its earlier versions as they were before `begin`."""
        rejected = self.manifest.pending.pop(key)
        self._known_source_names.add(rejected.name)
        if self.manifest.superseded.get(key):
            self.manifest.pending[key] = self.manifest.superseded[key].pop()

    def finish(self) -> None:
        """Write the list of bad games and the manifest, and delete the dataset's files that are no longer listed."""
        # A source that failed before it gave a game would make the dataset look half-converted for ever.
        empty_keys = [key for key, source in self.manifest.pending.items() if not source.parts]
        for key in empty_keys:
            self.reject(key)
        self._write_bad_games_list()
        self.save()
        self._delete_unlisted_files()

    def _save_with_journal(self, name: str | None) -> None:
        self._journal = None
        self.manifest.journal = name
        self._manifest_file.save(self.manifest)
        delete_journals(self.folder, keep=name)
        if name:
            self._journal = self.folder / name

    def _preserve_old_games(self, *, old: SourceRecord, new: SourceRecord) -> None:
        """Make sure that replacing a version by a different one loses no game for good."""
        dropped_chunks = old.chunks_after_common_start(new.digests)
        if dropped_chunks and new.stays_beside(old):
            # These are two pipes that merely start alike. The first may never come again, so the rest of it stays in
            # the dataset as a source of its own.
            self.manifest.sources[self.manifest.free_key()] = old.model_copy(update={"chunks": dropped_chunks})
        else:
            log.warning(
                "%s, its settings or the games that it repeats changed: %d games replace %d.",
                new.name,
                new.games,
                old.games,
            )
            keep_replaced(self.folder, self.manifest, old=old, new=new)

    def _listed_chunks(self) -> list[ChunkRecord]:
        return [chunk for source in self.manifest.versions for chunk in source.chunks]

    def _listed_files(self) -> set[str]:
        return {file for chunk in self._listed_chunks() for file in chunk.files}

    def _bad_games_list(self) -> bytes:
        return "".join(f"{line}\n" for line in bad_game_lines(self.folder, self.manifest.current)).encode()

    def _begins_bad_games_list(self, path: Path) -> bool:
        """Return whether a file lists this dataset's bad games. It lacks those that an interrupted conversion added."""
        content = path.read_bytes()
        return bool(content) and self._bad_games_list().startswith(content)

    def _write_bad_games_list(self) -> None:
        if not self.may_write_bad_games_list():
            return
        content = self._bad_games_list()
        if content:
            self._own_files.write(self._list_path, content)
        else:
            self._list_path.unlink(missing_ok=True)

    def _delete_unlisted_files(self) -> None:
        listed_files = self._listed_files()
        for subfolder in _FOLDERS_WRITTEN_TO:
            for path in (self.folder / subfolder).glob("*"):
                file = f"{subfolder}/{path.name}"
                if file in listed_files or not path.is_file():
                    continue
                if file in self._known_files or self._is_left_by_a_kill(path):
                    path.unlink()
        entries_of_parts = {Path(file).stem for file in listed_files}
        entries_of_skipped = {name for chunk in self._listed_chunks() for name in (chunk.repeats, chunk.leaks) if name}
        self.index.keep_only(entries_of_parts | entries_of_skipped)

    def _is_left_by_a_kill(self, path: Path) -> bool:
        """Return whether a file that no manifest lists was written for this dataset, by a command that was killed."""
        if _TEMPORARY_NAME.fullmatch(path.name):
            return True
        if not _PART_NAME.fullmatch(path.name) or not os.access(path, os.R_OK) or not is_intact(path):
            return False
        # A converted part names its source without the source's folder.
        source_name = source_of(path)
        names = self._known_source_names | {source.name for source in self.manifest.versions}
        return any(source_name in (name, Path(name).name) for name in names)
