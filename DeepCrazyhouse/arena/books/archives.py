"""Finding the files of a book or of puzzles, which may come in a folder, a zip or a tar archive."""

import re
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.inputs import find_sources, visible_files
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.tar_files import TarStream, is_tar
from DeepCrazyhouse.progress import log

_MAX_TAR_GIB = 2  # The wanted files of a tar archive are held in memory.
_COMPRESSION_SUFFIX = r"\.(zst|bz2|gz|xz)"


def find_files(path: Path, suffixes: Sequence[str]) -> list[Source]:
    """The files of a folder or an archive that have one of the suffixes, compressed or not.

    A single file is returned whatever its name. Raises InputError if nothing is found.
    """
    any_suffix = "|".join(re.escape(suffix) for suffix in suffixes)
    visible_name_with_suffix = rf"[^.].*({any_suffix})({_COMPRESSION_SUFFIX})?"
    bare_compressed_name = rf"[^.]+{_COMPRESSION_SUFFIX}"
    wanted_name = re.compile(f"{visible_name_with_suffix}|{bare_compressed_name}", re.IGNORECASE)
    sources = _files_at(path.expanduser(), wanted_name)
    if not sources:
        raise InputError(f"{path} holds no file with one of these endings: {', '.join(suffixes)}.")
    return sources


def _files_at(path: Path, wanted_name: re.Pattern[str]) -> list[Source]:
    if path.is_dir():
        return _files_in_folder(path, wanted_name)
    if not path.is_file():
        # A pipe can be read only once, so it is not examined. For a missing file this raises InputError.
        return find_sources([path])
    if path.suffix.lower() == ".zip":
        return _files_in_zip(path, wanted_name)
    first_block = next(Source(path).raw_blocks(), b"")
    if is_tar(first_block):
        return _files_in_tar(Source(path), wanted_name)
    return [Source(path)]


def _files_in_folder(folder: Path, wanted_name: re.Pattern[str]) -> list[Source]:
    sources = []
    for path in visible_files(folder):
        if wanted_name.fullmatch(path.name) or path.suffix.lower() == ".zip":
            sources += _files_at(path, wanted_name)
    return sources


def _files_in_zip(path: Path, wanted_name: re.Pattern[str]) -> list[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [Source(path, name) for name in archive.namelist() if wanted_name.fullmatch(Path(name).name)]
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}: it is a damaged or cut-off zip file.") from error


def _files_in_tar(archive: Source, wanted_name: re.Pattern[str]) -> list[Source]:
    stream = TarStream(archive.raw_blocks())
    sources = []
    total_bytes = 0
    try:
        for name, blocks in stream.files():
            if not wanted_name.fullmatch(Path(name).name):
                continue
            content = bytearray()
            for block in blocks:
                content += block
                total_bytes += len(block)
                if total_bytes > _MAX_TAR_GIB << 30:
                    raise InputError(f"{archive.name} holds over {_MAX_TAR_GIB} GiB. Unpack it first.")
            sources.append(Source(archive.path, name.lstrip("/"), cut_off=stream.cut_off, content=bytes(content)))
    except tarfile.TarError as error:
        raise InputError(f"Cannot read {archive.name}: {error}.") from error
    if stream.cut_off:
        log.warning("%s is cut off.", archive.name)
    return sources
