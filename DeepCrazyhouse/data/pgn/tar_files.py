"""Tar archives, read once from front to back, so that they may be compressed, huge or piped in."""

import io
import tarfile
from collections.abc import Iterator
from typing import Any

_READ_BYTES = 1 << 16


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


class BlockReader(io.RawIOBase):
    """Blocks of bytes as a file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._block.readinto(buffer)) and len(buffer):
            block = next(self._blocks, None)
            if block is None:
                break
            self._block = io.BytesIO(block)
        return count


class TarStream:
    """`cut_off` becomes true when the archive turns out to end early. Damage raises tarfile.TarError."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.cut_off = False
        self._reader = BlockReader(blocks)

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """The name and content of each file. Content that is not read before the next file is passed over."""
        try:
            archive: Any = tarfile.open(fileobj=self._reader, mode="r|")  # noqa: SIM115 (it holds no resource)
            while (member := archive.next()) is not None:
                archive.members.clear()  # it would remember millions
                if member.isfile():
                    yield member.name, self._content(archive.fileobj, member.size)
        except tarfile.ReadError:
            if self._reader.read(1):
                raise
            self.cut_off = True
            return
        # The library stops in silence at a missing or damaged header, so what follows the last file is checked here.
        self.cut_off |= archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE
        while rest := archive.fileobj.read(_READ_BYTES):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("it is a damaged tar archive")

    def _content(self, stream: Any, size: int) -> Iterator[bytes]:
        # The library's own reader of a member would throw away the last piece before a cut.
        while size > 0 and (block := stream.read(min(size, _READ_BYTES))):
            size -= len(block)
            yield block
        self.cut_off |= size > 0
