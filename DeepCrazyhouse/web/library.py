"""The user's games: a folder of PGN files, which several tabs and servers may share.

Whoever saves a game names the version that it began from. If the file has changed since, or the page did not write
it, it stays, and the game gets a file of its own.
"""

import contextlib
import hashlib
import itertools
from pathlib import Path
from typing import TypedDict

import platformdirs

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.tags import parse_tags
from DeepCrazyhouse.ownership import OwnFiles, claim
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.storage import sole_writer_of_file
from DeepCrazyhouse.web.studies import title_of

_MAX_FILE_BYTES = 10_000_000
_HEAD_BYTES = 8192  # The list takes a game's tags from so much of its file.


class KeptFile(Settings):
    """One version of a file in the folder."""

    name: str
    version: str


class LibraryEntry(TypedDict):
    name: str
    title: str
    tags: dict[str, str]
    changed: float  # In seconds since 1970.
    is_own: bool  # Whether the page wrote it, and so may delete it.


def _version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Library:
    """A folder, by default in the user's data folder. It is made when the first game is saved."""

    def __init__(self, folder: Path | None = None) -> None:
        usual = platformdirs.user_data_path("deepcrazyhouse", appauthor=False) / "games"
        self.folder = (folder or usual).expanduser().absolute()
        claim([self.folder / "game.pgn"], lambda _: True)

    def entries(self) -> list[LibraryEntry]:
        """Describe each PGN file by its first game. The one that changed last comes first."""
        own = self._own_files()
        entries = []
        for name, path in self._files().items():
            # Another server may delete a file meanwhile, and one that cannot be read must not hide the others.
            with contextlib.suppress(OSError), path.open("rb") as file:
                head = file.read(_HEAD_BYTES).replace(b"\r\n", b"\n").lstrip()
                tags = parse_tags(head.partition(b"\n\n")[0] + b"\n")
                changed = path.stat().st_mtime
                entries.append(
                    LibraryEntry(name=name, title=title_of(tags), tags=tags, changed=changed, is_own=path in own)
                )
        return sorted(entries, key=lambda entry: -entry["changed"])

    def read(self, name: str) -> tuple[bytes, KeptFile]:
        """Return a file's content. Raises InputError if the folder has no such file, or if it is too large."""
        path = self._files().get(name)
        if path is None:
            raise InputError(f"{name} is no longer among your games.")
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{name} is over {_MAX_FILE_BYTES // 10**6} MB. Use Open a file for its first games.")
        content = path.read_bytes()
        return content, KeptFile(name=name, version=_version_of(content))

    def save(self, content: bytes, stem: str, earlier: KeptFile | None) -> KeptFile:
        """Write a game over its `earlier` version, or else to a new file. A repeated call makes no second file."""
        with self._lock():
            own = self._own_files()
            files = self._files()
            path = files.get(earlier.name) if earlier else None
            if not (earlier and path and path in own and _version_of(path.read_bytes()) == earlier.version):
                twins = (file for file in files.values() if file.stat().st_size == len(content) and file in own)
                path = next((file for file in twins if file.read_bytes() == content), None) or self._free_path(stem)
            own.write(path, content)
        return KeptFile(name=path.name, version=_version_of(content))

    def delete(self, name: str, changed: float) -> None:
        """Delete a game that was listed as `changed` then. Raises InputError if the page did not write it so."""
        with self._lock():
            path = self._files().get(name)
            if path is None:
                return
            if path not in self._own_files():
                raise InputError(f"{path} was written or edited elsewhere, so the page does not delete it.")
            if path.stat().st_mtime != changed:
                raise InputError("The game has changed in another tab, so it is not deleted. Look at it first.")
            path.unlink()

    def _files(self) -> dict[str, Path]:
        """Return the PGN files by name. A request's name is only ever looked up here, so it never becomes a path."""
        paths = self.folder.glob("[!.]*.[pP][gG][nN]")
        return {path.name: path for path in paths if path.is_file()}

    def _free_path(self, stem: str) -> Path:
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        paths = (self.folder / f"{name}.pgn" for name in names)
        return next(path for path in paths if not path.exists() and not path.is_symlink())

    def _own_files(self) -> OwnFiles:
        return OwnFiles(self.folder, "my games")

    def _lock(self) -> contextlib.AbstractContextManager[None]:
        return sole_writer_of_file(self.folder / "deepcrazyhouse-games", wait=True)
