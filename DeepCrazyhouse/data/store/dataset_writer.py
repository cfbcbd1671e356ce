"""Keeping a dataset's manifest, files and list of bad games in step, among files that may be the user's."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pydantic

from DeepCrazyhouse.data.pgn.reasons import FAULTS
from DeepCrazyhouse.data.store.key_index import KeyIndex
from DeepCrazyhouse.data.store.manifest import DENSE_FOLDER, MANIFEST, SPLITS, ChunkRecord, Manifest, SourceRecord
from DeepCrazyhouse.data.store.part_reader import source_of
from DeepCrazyhouse.data.store.parts import CONTENT_NAME, is_intact
from DeepCrazyhouse.data.store.replaced import keep_replaced
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import read_record, write_file, write_record

BAD_GAMES = "skipped.txt"
PROBLEMS_FOLDER = "skipped"
_FOLDERS = (*(f"{split}/{DENSE_FOLDER}" for split in SPLITS), *SPLITS, PROBLEMS_FOLDER)
_STORED_NAME = re.compile(rf"{CONTENT_NAME}\.(zip|json)")
_DRAFT_NAME = re.compile(rf"\.{CONTENT_NAME}\.(zip|json)\.tmp")
_BAD_GAME = re.compile(rf"(.+?):\d+: (?:{'|'.join(FAULTS)}): .*\n")
_PROBLEMS = pydantic.TypeAdapter(list[tuple[int, str, str]])


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


def existing_manifest(folder: Path) -> Manifest | None:
    """That of a folder which is to be written to. Raises InputError if something else has its name."""
    claim([folder / MANIFEST], Path.is_file)
    return read_record(folder / MANIFEST, Manifest) if (folder / MANIFEST).exists() else None


class DatasetWriter:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.index = KeyIndex(folder, manifest.variant, writable=True)
        self._next_save = 0.0
        # What is known to be ours, also after the manifest has dropped it.
        self._own_files = self._listed_files()
        self._own_sources = {source.name for source in manifest.versions}

    def claim_folders(self, names: Iterable[str]) -> None:
        """Raises NameTakenError if a file has the name of a folder that will be needed."""
        claim((self.folder / name for name in names), Path.is_dir)

    def claim_bad_games(self) -> None:
        claim([self.folder / BAD_GAMES], lambda _: self.may_list_bad_games())

    def may_list_bad_games(self) -> bool:
        """Whether the list's name is free, or names a list of this dataset's bad games and nothing else."""
        path = self.folder / BAD_GAMES
        if path.is_symlink() or not path.is_file():
            return not (path.is_symlink() or path.exists())
        names = {_printable(name) for name in self._source_names()}
        with path.open(encoding="utf-8", errors="replace") as lines:
            return bool(path.stat().st_size) and all(
                (match := _BAD_GAME.fullmatch(line)) and match[1] in names for line in lines
            )

    def _source_names(self) -> set[str]:
        return self._own_sources | {source.name for source in self.manifest.versions}

    def _listed_files(self) -> set[str]:
        return {file for source in self.manifest.versions for chunk in source.chunks for file in chunk.files}

    def _problems(self, chunk: ChunkRecord) -> list[tuple[int, str, str]]:
        if not chunk.problems or not is_intact(self.folder / chunk.problems):
            return []
        return list(json.loads((self.folder / chunk.problems).read_bytes()))

    def is_stored(self, chunk: ChunkRecord) -> bool:
        return all(is_intact(self.folder / file) for file in chunk.files)

    def store(self, files: Mapping[str, bytes]) -> None:
        """Each is named after its content, so another content under that name is damage."""
        for name, content in files.items():
            path = self.folder / name
            if not path.is_file() or path.read_bytes() != content:
                write_file(path, content)
            self._own_files.add(name)

    def save(self) -> None:
        began = time.monotonic()
        # A folder without games stays free for any variant and format.
        if any(source.parts for source in self.manifest.versions) or (self.folder / MANIFEST).exists():
            write_record(self.folder / MANIFEST, self.manifest)
        self._next_save = began + 20 * (time.monotonic() - began)

    def save_soon(self) -> None:
        """Save, unless the manifest has grown so long that saving would take over a twentieth of the time."""
        if time.monotonic() >= self._next_save:
            self.save()

    def begin(self, key: str, record: SourceRecord) -> None:
        """Make a version of a source the pending one. An interrupted one may hold the last copy of its games."""
        earlier = self.manifest.pending.get(key)
        if earlier and earlier.parts and (earlier.stamp is None or earlier.stamp != record.stamp):
            self.manifest.superseded.setdefault(key, []).append(earlier)
        self.manifest.pending[key] = record

    def accept(self, key: str) -> None:
        """Let a pending source replace its earlier versions."""
        sources = self.manifest.sources
        new = self.manifest.pending[key]
        old = sources.get(key)
        for interrupted in self.manifest.superseded.get(key, []):
            if not old or interrupted.chunks != old.chunks:
                keep_replaced(self.folder, self.manifest, interrupted, new)
        if old and (old.parts != new.parts or old.digests != new.digests):
            digests = set(new.digests)
            rest = [chunk for chunk in old.chunks if chunk.digest not in digests]
            if new.path is None and rest and new.limit == old.limit:
                # Two pipes that merely start alike. The earlier one may never come again.
                sources[self.manifest.free_key()] = old.model_copy(update={"chunks": rest})
            else:
                log.warning("%s or its settings changed: %d games replace %d.", new.name, new.games, old.games)
                keep_replaced(self.folder, self.manifest, old, new)
        sources[key] = self.manifest.pending.pop(key)
        self.manifest.superseded.pop(key, None)

    def reject(self, key: str) -> None:
        """Drop a pending source, which leaves its earlier versions as they were."""
        self._own_sources.add(self.manifest.pending.pop(key).name)
        if interrupted := self.manifest.superseded.pop(key, []):
            self.manifest.pending[key] = interrupted.pop()
        if interrupted:
            self.manifest.superseded[key] = interrupted

    def finish(self) -> None:
        """Save, and delete those of our files that nothing lists."""
        # A source that failed before it gave a game would make the dataset look half-converted for ever.
        for key in [key for key, source in self.manifest.pending.items() if not source.parts]:
            self.reject(key)
        # The list comes first, since it is recognised by the names that the manifest on the disk knows.
        if self.may_list_bad_games():
            if listing := "".join(f"{line}\n" for line in self.bad_games(self.manifest.current)):
                write_file(self.folder / BAD_GAMES, listing.encode())
            else:
                (self.folder / BAD_GAMES).unlink(missing_ok=True)
        self.save()
        listed = self._listed_files()
        for name in _FOLDERS:
            for path in (self.folder / name).glob("*"):
                file = f"{name}/{path.name}"
                if file not in listed and path.is_file() and (file in self._own_files or self._is_leftover(path)):
                    path.unlink()
        repeats = {chunk.repeats for source in self.manifest.versions for chunk in source.chunks if chunk.repeats}
        self.index.keep_only(repeats | {Path(file).stem for file in listed})

    def _is_leftover(self, path: Path) -> bool:
        """Whether a file that no manifest lists was written for this dataset, by a command that was then killed."""
        if _DRAFT_NAME.fullmatch(path.name):
            return True
        if not _STORED_NAME.fullmatch(path.name) or not os.access(path, os.R_OK) or not is_intact(path):
            return False
        if path.suffix == ".zip":
            source = source_of(path)
            return any(source in (name, Path(name).name) for name in self._source_names())
        try:
            return path.parent.name == PROBLEMS_FOLDER and bool(_PROBLEMS.validate_json(path.read_bytes()))
        except pydantic.ValidationError:
            return False

    def bad_games(self, sources: Iterable[SourceRecord]) -> Iterator[str]:
        """One line each, as FILE:LINE: REASON: DETAIL, with no control character from the input."""
        for source in sources:
            first_line = 1
            for chunk in source.chunks:
                for line, reason, detail in self._problems(chunk):
                    yield _printable(f"{source.name}:{first_line + line}: {reason}: {detail}")
                first_line += chunk.lines
