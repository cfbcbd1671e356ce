"""The files of a book or of puzzles, which may come in a folder, a zip or a tar archive."""

import re
import tarfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.pgn.tar_files import TarStream, is_tar
from DeepCrazyhouse.progress import log

_MOST_TAR_BYTES = 2 << 30  # of the wanted files, which are held in memory


def _tar_members(archive: Source, wanted: re.Pattern[str]) -> list[Source]:
    stream = TarStream(archive.raw_blocks())
    members = []
    size = 0
    try:
        for name, blocks in stream.files():
            if not wanted.fullmatch(Path(name).name):
                continue
            content = bytearray()
            for block in blocks:
                content += block
                size += len(block)
                if size > _MOST_TAR_BYTES:
                    raise InputError(f"{archive.name} holds over {_MOST_TAR_BYTES >> 30} GiB. Unpack it first.")
            members.append(Source(archive.path, name.lstrip("/"), cut_off=stream.cut_off, content=bytes(content)))
    except tarfile.TarError as error:
        raise InputError(f"Cannot read {archive.name}: {error}.") from error
    if stream.cut_off:
        log.warning("%s is cut off.", archive.name)
    return members


def _members(path: Path, wanted: re.Pattern[str]) -> list[Source]:
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = [file for file in sorted(visible) if wanted.fullmatch(file.name) or file.suffix.lower() == ".zip"]
        return [member for file in files if file.is_file() for member in _members(file, wanted)]
    if not path.is_file():
        return find_sources([path])  # a pipe, which can be read only once, or nothing
    if path.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                return [Source(path, name) for name in archive.namelist() if wanted.fullmatch(Path(name).name)]
        except zipfile.BadZipFile as error:
            raise InputError(f"Cannot read {path}: it is a damaged or cut-off zip file.") from error
    if is_tar(next(Source(path).raw_blocks(), b"")):
        return _tar_members(Source(path), wanted)
    return [Source(path)]


def find_members(path: Path, suffixes: Sequence[str]) -> list[Source]:
    """A single file whatever its name, or those of an archive or folder with one of the suffixes, compressed or not."""
    packed = r"\.(zst|bz2|gz|xz)"
    wanted = re.compile(rf"[^.].*({'|'.join(map(re.escape, suffixes))})({packed})?|[^.]+{packed}", re.IGNORECASE)
    members = _members(path.expanduser(), wanted)
    if not members:
        raise InputError(f"{path} holds no file with one of these endings: {', '.join(suffixes)}.")
    return members
