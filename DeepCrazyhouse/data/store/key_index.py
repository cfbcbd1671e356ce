"""The keys of each part's games, kept beside the parts so that finding duplicates need not read those again."""

import contextlib
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from crazyengine.jit import Array
from DeepCrazyhouse.data.store.game_keys import game_keys
from DeepCrazyhouse.data.store.manifest import PartRecord
from DeepCrazyhouse.data.store.part_reader import read_moves
from DeepCrazyhouse.data.store.parts import CONTENT_NAME_PATTERN

KEYS_FOLDER = ".keys"
_CHECKSUM_BYTES = 4


def _checksum(name: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_CHECKSUM_BYTES, "little")


class KeyIndex:
    """It is only a cache: an entry that is missing or torn is made again, so none is flushed to the disk.

    It is written to only if `writable`, for which the caller holds the dataset's lock.
    """

    def __init__(self, folder: Path, variant: str, writable: bool = False) -> None:
        self._folder = folder
        self._variant = variant
        self._writable = writable

    def get(self, name: str) -> Array | None:
        try:
            stored = (self._folder / KEYS_FOLDER / name).read_bytes()
        except OSError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        return np.frombuffer(content, "<i8") if stored[-_CHECKSUM_BYTES:] == _checksum(name, content) else None

    def put(self, name: str, keys: Array) -> None:
        content = keys.astype("<i8").tobytes()
        with contextlib.suppress(OSError):
            (self._folder / KEYS_FOLDER).mkdir(exist_ok=True)
            (self._folder / KEYS_FOLDER / name).write_bytes(content + _checksum(name, content))

    def of_part(self, part: PartRecord) -> Array:
        """Raises InputError if there is no entry, and the part cannot be read."""
        keys = self.get(part.stem)
        if keys is None:
            keys = game_keys(read_moves(self._folder / part.file, self._variant))
            if self._writable:
                self.put(part.stem, keys)
        return keys

    def keep_only(self, names: Collection[str]) -> None:
        """An entry's checksum shows that it is ours to delete."""
        for path in (self._folder / KEYS_FOLDER).glob("*"):
            if path.name not in names and CONTENT_NAME_PATTERN.fullmatch(path.name) and self.get(path.name) is not None:
                path.unlink()
