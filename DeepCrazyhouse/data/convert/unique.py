"""What `--unique` remembers: the games that the dataset holds ahead of the chunk that is being converted."""

from collections.abc import Iterable

from DeepCrazyhouse.data.store.game_keys import KeySet
from DeepCrazyhouse.data.store.key_index import KeyIndex
from DeepCrazyhouse.data.store.manifest import ChunkRecord, PartRecord
from DeepCrazyhouse.data.store.overlap import readable_keys


class SeenGames(KeySet):
    """It starts with the parts of other sources than the command's, so a repeated command skips the same games."""

    def __init__(self, index: KeyIndex, parts: list[PartRecord]) -> None:
        super().__init__()
        self._index = index
        for _, keys in readable_keys(index, parts):
            self.add(keys)

    def admit(self, chunks: Iterable[ChunkRecord]) -> bool:
        """Add the games of stored chunks, if converting them again would keep and skip the very same games."""
        own = KeySet()
        for chunk in chunks:
            for keys in map(self._index.of_part, chunk.parts):
                if self.holds(keys).any() or own.sift(keys).any():
                    return False
            if chunk.repeats:
                repeats = self._index.get(chunk.repeats)
                if repeats is None or not (self.holds(repeats) | own.holds(repeats)).all():
                    return False
        self.absorb(own)
        return True
