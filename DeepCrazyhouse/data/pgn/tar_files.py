"""Tar archives, read once from front to back, so that they may be compressed, huge or piped in."""

import tarfile
from collections.abc import Iterator
from typing import Any

from DeepCrazyhouse.data.pgn.compression import BlockReader

_READ_BYTES = 1 << 16
_MAGIC_OFFSET = 257


def is_tar(head: bytes) -> bool:
    """Return whether the bytes start with a tar header. Text may hold the magic word too, but no zeros before it."""
    return head.startswith((b"ustar\0", b"ustar "), _MAGIC_OFFSET) and b"\0" in head[:_MAGIC_OFFSET]


class TarStream:
    """A tar archive that arrives in blocks. `cut_off` becomes true when the archive turns out to end early."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.cut_off = False
        self._reader = BlockReader(blocks)

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield the name and the content of each file. Raise tarfile.TarError if the archive is damaged.

        Content that the caller has not read when it asks for the next file is passed over.
        """
        try:
            archive: Any = tarfile.open(fileobj=self._reader, mode="r|")  # noqa: SIM115 (it holds no resource)
            for member in iter(archive.next, None):
                archive.members.clear()  # The library would keep every header, and there may be millions.
                if member.isfile():
                    yield member.name, self._content(archive.fileobj, member.size)
        except tarfile.ReadError:
            if self._reader.read(1):
                raise
            self.cut_off = True
            return
        self._check_end(archive)

    def _check_end(self, archive: Any) -> None:
        """Check that the archive ends in zeros, since tarfile stops silently at a missing or damaged header."""
        self.cut_off |= archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE
        while rest := archive.fileobj.read(_READ_BYTES):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("it is a damaged tar archive")

    def _content(self, stream: Any, size: int) -> Iterator[bytes]:
        """Yield a member's bytes. The reader of tarfile would discard the last block of a member that is cut off."""
        remaining = size
        while remaining > 0:
            block = stream.read(min(remaining, _READ_BYTES))
            if not block:
                self.cut_off = True
                return
            remaining -= len(block)
            yield block
