"""Keeping a dataset's manifest, files and list of bad games in step."""

import contextlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from DeepCrazyhouse.data.manifest import DENSE_FOLDER, MANIFEST, SPLITS, ChunkRecord, Manifest, SourceRecord
from DeepCrazyhouse.data.parts import CONTENT_NAME, content_name
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file, write_record

BAD_GAMES = "skipped.txt"
_OUR_FILE = re.compile(rf"\.?{CONTENT_NAME}\.(zip|json)(\.tmp)?")


class DatasetWriter:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._next_save = 0.0

    @staticmethod
    def is_ours(path: Path) -> bool:
        return bool(_OUR_FILE.fullmatch(path.name))

    def _intact(self, name: str) -> bytes:
        """A file's content, or nothing if it is missing or damaged."""
        content = path.read_bytes() if (path := self.folder / name).is_file() else b""
        return content if content_name(content) == path.stem else b""

    def _problems(self, chunk: ChunkRecord) -> list[tuple[int, str, str]]:
        return list(json.loads((chunk.problems and self._intact(chunk.problems)) or "[]"))

    def is_stored(self, chunk: ChunkRecord) -> bool:
        return all(map(self._intact, filter(None, [chunk.problems, *(part.file for part in chunk.parts)])))

    def save(self) -> None:
        began = time.monotonic()
        # A folder without games stays free for any variant and format.
        if any(source.parts for source in self.manifest.current):
            write_record(self.folder / MANIFEST, self.manifest)
        self._next_save = began + 20 * (time.monotonic() - began)

    def save_soon(self) -> None:
        """Save, unless the manifest has grown so long that saving would take over a twentieth of the time."""
        if time.monotonic() >= self._next_save:
            self.save()

    def _accept(self, key: str) -> None:
        sources, new = self.manifest.sources, self.manifest.pending[key]
        old, sources[key] = sources.get(key), new
        if old is None or old.chunks == new.chunks:
            return
        digests = {chunk.digest for chunk in new.chunks}
        rest = [chunk for chunk in old.chunks if chunk.digest not in digests]
        if new.path is None and rest and new.limit == old.limit:
            # Two pipes that merely start alike. The earlier one may never come again.
            sources[self.manifest.free_key()] = old.model_copy(update={"chunks": rest})
        else:
            log.warning("%s or its settings changed: %d games replace %d.", new.name, new.games, old.games)

    def finish(self, keys: Iterable[str], accept: bool) -> None:
        """Let pending sources replace their earlier versions, or drop them. Then delete what nothing lists."""
        for key in keys:
            if accept:
                self._accept(key)
            del self.manifest.pending[key]
        self.save()
        chunks = [c for s in [*self.manifest.sources.values(), *self.manifest.pending.values()] for c in s.chunks]
        listed = {part.file for chunk in chunks for part in chunk.parts} | {chunk.problems for chunk in chunks}
        for name in (*(f"{split}/{DENSE_FOLDER}" for split in SPLITS), *SPLITS, "skipped"):
            for path in (self.folder / name).glob("*"):
                if self.is_ours(path) and f"{name}/{path.name}" not in listed:
                    path.unlink()
            with contextlib.suppress(OSError):
                (self.folder / name).rmdir()
        if listing := "".join(f"{line}\n" for line in self.bad_games(self.manifest.current)):
            write_file(self.folder / BAD_GAMES, listing.encode())
        else:
            (self.folder / BAD_GAMES).unlink(missing_ok=True)

    def bad_games(self, sources: Iterable[SourceRecord]) -> Iterator[str]:
        """One line each, as FILE:LINE: REASON: DETAIL, with no control character from the input."""
        for source in sources:
            first_line = 1
            for chunk in source.chunks:
                for line, reason, detail in self._problems(chunk):
                    text = f"{source.name}:{first_line + line}: {reason}: {detail}"
                    yield "".join(c if c.isprintable() else "?" for c in text)
                first_line += chunk.lines
