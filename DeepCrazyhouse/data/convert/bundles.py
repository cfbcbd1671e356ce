"""Many small PGN files as one source. Alone, each would cost a part and an entry in the manifest for its few games."""

import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.convert.source_chunks import SourceChunks, manifest_path
from DeepCrazyhouse.data.pgn.characters import END_OF_MEMBER
from DeepCrazyhouse.data.pgn.chunks import Chunk, count_lines
from DeepCrazyhouse.data.pgn.sources import PGN_NAME, Source
from DeepCrazyhouse.data.positions.chunks import read_any_chunks
from DeepCrazyhouse.data.store.manifest import ConversionSettings, SourceRecord
from DeepCrazyhouse.data.xiangqi.texts import is_xiangqi
from DeepCrazyhouse.progress import log

MIN_FILES = 100
_MAX_FILE_BYTES = 64 << 10
_RESULTS = (b"1-0", b"0-1", b"1/2-1/2", b"*")


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:24]


def _can_be_joined(chunk: Chunk) -> bool:
    """Return whether a chunk is a whole file of games that read the same between those of other files."""
    text = chunk.text.strip()
    is_whole = chunk.at_end and text.startswith(b"[") and text.endswith(_RESULTS)
    return is_whole and b"\n" in text and not is_xiangqi(text)


class BundleChunks(SourceChunks):
    """The chunks of several files. The bundle is known by their paths, and has changed if any of them has."""

    def __init__(self, members: dict[str, Source], chunk_bytes: int) -> None:
        self._members = list(members.values())
        first = self._members[0]
        source = Source(first.path, title=f"{first.name} with {len(members) - 1:,} more files")
        source.size = sum(member.size for member in self._members)
        source.stamp = _digest([str(member.stamp) for member in self._members])
        super().__init__(source, chunk_bytes, self._read)
        self.files = list(members)
        self.path = f"{self.path}{_digest(self.files)}"

    def _chunks_of_members(self, size: int) -> Iterator[Chunk]:
        """Yield each file's chunks, the last with a line end, and count the file's lines."""
        self.file_lines.clear()
        for member in self._members:
            self.file_lines.append(0)
            for chunk in read_any_chunks(member, size):
                if chunk.at_end and not chunk.text.endswith((b"\n", b"\r")):
                    ending = b"\n" if _can_be_joined(chunk) else bytes([END_OF_MEMBER]) + b"\n"
                    chunk.extend(ending)
                self.file_lines[-1] += count_lines(chunk.text) + chunk.dropped_lines
                yield chunk
            self.source.bytes_read += member.size
            if member.cut_off:
                log.warning("%s is cut off. The games before the cut were kept.", member.name)

    def _read(self, _: Source, size: int) -> Iterator[Chunk]:
        texts: list[bytes] = []
        joined_bytes = 0
        for chunk in self._chunks_of_members(size):
            is_joined = _can_be_joined(chunk)
            if texts and (joined_bytes >= size or not is_joined):
                yield Chunk(texts, at_end=False)
                texts = []
                joined_bytes = 0
            if is_joined:
                texts.append(chunk.text)
                joined_bytes += chunk.size
            else:
                chunk.at_end = False
                yield chunk
        yield Chunk(texts, at_end=True)


def _is_small_file(source: Source) -> bool:
    is_file = source.stamp is not None and source.member is None
    return is_file and source.size <= _MAX_FILE_BYTES and bool(PGN_NAME.fullmatch(Path(source.name).name))


def refuse_partial_change(sources: list[Source], known: list[SourceRecord], settings: ConversionSettings) -> None:
    """Raise InputError if only some files of a bundle are to be converted with other settings than it has."""
    named = {str(source.real_path) for source in sources}
    for record in known:
        missing = [file for file in record.files if file not in named]
        if 0 < len(missing) < len(record.files) and record.recipe != settings:
            raise InputError(
                f"The dataset has {record.name} as one source. Another filter or split needs all of these files, "
                f"but {missing[0]} is not among the inputs. Name it too, or choose another output folder."
            )


def inputs_of(sources: list[Source], known: list[SourceRecord], chunk_bytes: int) -> list[SourceChunks]:
    """Return the inputs of a conversion, in which each long row of small new files is one.

    A file that the dataset knows by itself stays so, and a known bundle is formed again if all its files are there.
    """
    small_files = {str(source.real_path): source for source in sources if _is_small_file(source)}
    inputs: list[SourceChunks] = []
    bundle_of_file: dict[str, list[str]] = {}
    for record in known:
        if all(file in small_files and file not in bundle_of_file for file in record.files):
            bundle_of_file |= dict.fromkeys(record.files, record.files)
    known_paths = {record.path for record in known}

    def is_new_and_small(source: Source) -> bool:
        file = str(source.real_path)
        return file in small_files and file not in bundle_of_file and manifest_path(source) not in known_paths

    for are_new_and_small, group in itertools.groupby(sources, is_new_and_small):
        row = list(group)
        if are_new_and_small and len(row) >= MIN_FILES:
            inputs.append(BundleChunks({str(source.real_path): source for source in row}, chunk_bytes))
            continue
        for source in row:
            files = bundle_of_file.get(str(source.real_path))
            if files is None:
                inputs.append(SourceChunks(source, chunk_bytes))
            elif files[0] == str(source.real_path):
                inputs.append(BundleChunks({file: small_files[file] for file in files}, chunk_bytes))
    return inputs
