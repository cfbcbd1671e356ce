"""How workers hand games to the learner: one part at a time, in a folder that needs no lock."""

import contextlib
import time
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.parts import PartWriter, content_name, read_games
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store import GameStore
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import write_file

_ABANDONED_SECONDS = 3600


class Inbox:
    def __init__(self, run: Path) -> None:
        self.folder = run / "inbox"

    def put(self, games: Games) -> None:
        content = PartWriter(games, {}).to_bytes()
        write_file(self.folder / f"{content_name(content)}.zip", content)

    def size(self) -> int:
        total = 0
        for path in self.folder.glob("*.zip"):
            with contextlib.suppress(FileNotFoundError):  # the learner has just taken it
                total += path.stat().st_size
        return total

    def move_to(self, store: GameStore, name: str) -> None:
        """A part that is still here after it was stored, since the learner died, is not stored again."""
        for path in sorted(self.folder.glob("*.zip")):
            if not store.has(path.stem):
                try:
                    samples_of(games := read_games(path, store.manifest.variant, with_tags=True))
                except InputError:
                    log.warning("%s is damaged or of another variant, and is set aside.", path)
                    path.replace(path.with_suffix(".damaged"))
                    continue
                store.add(name, games, path.stem)
            path.unlink()
        for draft in self.folder.glob(".*.tmp"):
            with contextlib.suppress(FileNotFoundError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()
