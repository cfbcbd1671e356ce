"""The folder through which workers hand their games to the learner.

A worker writes each part of games as a file that is named after the hash of its content, so workers never clash.
The learner adds the part to the run's dataset, notes the hash there, and only then deletes the file. If the learner
dies between these steps, the hash shows that the part is already stored.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.data.store.part_reader import open_part, read_games
from DeepCrazyhouse.data.store.parts import CONTENT_NAME, PartWriter, content_name
from DeepCrazyhouse.data.store.read_errors import UnreadableError
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import TEMPORARY_SUFFIX, write_file

_PART = re.compile(rf"{CONTENT_NAME}\.zip")
_TEMPORARY_PART = re.compile(rf"\.{CONTENT_NAME}\.zip{TEMPORARY_SUFFIX}")
_ABANDONED_SECONDS = 3600  # A temporary file of this age was left by a worker that died.


def _is_from_a_dataset(path: Path) -> bool:
    """Return whether a part names its source, unlike a worker's. A user may have copied it here from a dataset."""
    try:
        return "source" in open_part(path).attrs
    except InputError:
        return False


class Inbox:
    """The inbox of a run. Files that no worker wrote are left alone, and do not count towards its size."""

    def __init__(self, run: Path) -> None:
        self.folder = run / "inbox"
        self._is_ignored: dict[Path, bool] = {}  # The folder is polled, but each file is opened only once.

    def put(self, games: Games) -> None:
        content = PartWriter(games, {}).to_bytes()
        write_file(self.folder / f"{content_name(content)}.zip", content)

    def size(self) -> int:
        """The bytes that are waiting for the learner."""
        total = 0
        for path in self._delivered_parts():
            with contextlib.suppress(FileNotFoundError):  # The learner may just have taken the part.
                total += path.stat().st_size
        return total

    def move_to(self, store: GameStore, source_name: str, on_stored: Callable[[Games], None] = lambda _: None) -> None:
        """Move every waiting part into a dataset. No part is stored twice, and a damaged part is set aside."""
        for path in self._delivered_parts():
            content_hash = path.stem
            if not store.has(content_hash):
                try:
                    games = read_games(path, store.manifest.variant, with_tags=True)
                    samples_of(games)  # Replaying the games shows whether their moves are legal.
                except UnreadableError:
                    raise  # The system could not read the file, whose content may well be sound.
                except InputError:
                    self._set_aside(path)
                    continue
                store.add(source_name, games, content_hash)
                on_stored(games)
            path.unlink()
        self._delete_abandoned_files()

    def _files_matching(self, pattern: re.Pattern[str]) -> list[Path]:
        return sorted(path for path in self.folder.glob("*") if pattern.fullmatch(path.name) and path.is_file())

    def _delivered_parts(self) -> list[Path]:
        known = self._is_ignored
        is_ignored = {}
        for path in self._files_matching(_PART):
            is_ignored[path] = known[path] if path in known else _is_from_a_dataset(path)
        self._is_ignored = is_ignored
        return [path for path, ignored in is_ignored.items() if not ignored]

    def _set_aside(self, path: Path) -> None:
        log.warning("%s is damaged or of another variant, and is set aside.", path)
        new_path = path.with_suffix(".damaged")
        if os.path.lexists(new_path):
            self._is_ignored[path] = True
        else:
            path.rename(new_path)

    def _delete_abandoned_files(self) -> None:
        for path in self._files_matching(_TEMPORARY_PART):
            with contextlib.suppress(FileNotFoundError):  # Its worker may just have renamed it.
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
