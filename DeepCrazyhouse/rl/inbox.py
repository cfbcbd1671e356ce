"""How workers hand games to the learner: one part at a time, in a folder that needs no lock."""

import contextlib
import os
import re
import time
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.data.store.part_reader import open_part, read_games
from DeepCrazyhouse.data.store.parts import CONTENT_NAME, PartWriter, content_name
from DeepCrazyhouse.data.store.read_errors import UnreadableError
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file

_ABANDONED_SECONDS = 3600
_PART = re.compile(rf"{CONTENT_NAME}\.zip")
_DRAFT = re.compile(rf"\.{CONTENT_NAME}\.zip\.tmp")


def _is_from_a_dataset(path: Path) -> bool:
    """A dataset's parts are named like a worker's, but say which source they are of."""
    try:
        return "source" in open_part(path).attrs
    except InputError:
        return False


class Inbox:
    """Files that no worker wrote are left alone, and do not count."""

    def __init__(self, run: Path) -> None:
        self.folder = run / "inbox"
        self._is_foreign: dict[Path, bool] = {}  # so that a file is opened once, and not at every look

    def _named(self, pattern: re.Pattern[str]) -> list[Path]:
        return sorted(path for path in self.folder.glob("*") if pattern.fullmatch(path.name) and path.is_file())

    def _parts(self) -> list[Path]:
        known = self._is_foreign
        self._is_foreign = {
            path: known[path] if path in known else _is_from_a_dataset(path) for path in self._named(_PART)
        }
        return [path for path, is_foreign in self._is_foreign.items() if not is_foreign]

    def put(self, games: Games) -> None:
        content = PartWriter(games, {}).to_bytes()
        write_file(self.folder / f"{content_name(content)}.zip", content)

    def size(self) -> int:
        total = 0
        for path in self._parts():
            with contextlib.suppress(FileNotFoundError):  # the learner has just taken it
                total += path.stat().st_size
        return total

    def _set_aside(self, path: Path) -> None:
        log.warning("%s is damaged or of another variant, and is set aside.", path)
        aside = path.with_suffix(".damaged")
        if os.path.lexists(aside):
            self._is_foreign[path] = True
        else:
            path.rename(aside)

    def move_to(self, store: GameStore, name: str) -> None:
        """A part that is still here after it was stored, since the learner died, is not stored again."""
        for path in self._parts():
            if not store.has(path.stem):
                try:
                    samples_of(games := read_games(path, store.manifest.variant, with_tags=True))
                except UnreadableError:  # the part may be sound
                    raise
                except InputError:
                    self._set_aside(path)
                    continue
                store.add(name, games, path.stem)
            path.unlink()
        for draft in self._named(_DRAFT):
            with contextlib.suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()
