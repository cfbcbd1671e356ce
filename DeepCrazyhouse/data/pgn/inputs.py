"""Finding the files that are meant when the user names a file, a folder or an archive."""

import re
import tarfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.sources import (
    JSON_NAME,
    ONLY_GAMES,
    PGN_NAME,
    TAR_NAME,
    OtherForms,
    Source,
    is_hidden,
    name_pattern,
)
from DeepCrazyhouse.data.pgn.tar_files import TarStream, is_tar
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath

STANDARD_INPUT = "-"

_GAMES_NAME = re.compile(f"{PGN_NAME.pattern}|{JSON_NAME.pattern}|{TAR_NAME.pattern}", re.IGNORECASE)
_MAX_TAR_GIB = 2  # `find_files` holds the wanted files of a tar archive in memory.


def find_sources(inputs: Iterable[StrPath], other_forms: OtherForms = ONLY_GAMES) -> list[Source]:
    """Return every source of games in some files, zips and folders, each once. A tar archive is one source."""
    sources: dict[tuple[Path | None, str | None], Source] = {}
    wanted_name = re.compile(f"{_GAMES_NAME.pattern}|{other_forms.names.pattern}", re.IGNORECASE)
    for given in inputs:
        found = _walk(given, wanted_name)
        if Path(given).expanduser().is_dir() or _is_zip(Path(given)):
            found = [source for source in found if _is_wanted(source, other_forms)]
        if not found:
            endings = ".pgn, .pgn.zst, .pgn.bz2, .pgn.gz, .zip, .tar, or games in .json"
            raise InputError(f"{given} holds no PGN file ({endings}). {other_forms.hint}".strip())
        for source in found:
            sources.setdefault((source.real_path, source.member), source)
    return list(sources.values())


def find_files(path: Path, suffixes: Sequence[str]) -> list[Source]:
    """Return the files of a folder, a zip or a tar archive that have one of the suffixes, compressed or not."""
    wanted_name = name_pattern(suffixes)
    sources = []
    for source in _walk(path, wanted_name):
        is_plain_file = source.stamp and not source.member  # A pipe can be read only once, so it is not examined.
        if is_plain_file and is_tar(next(Source(source.path).raw_blocks(), b"")):
            sources += _tar_members(source, wanted_name)
        else:
            sources.append(source)
    if not sources:
        raise InputError(f"{path} holds no file with one of these endings: {', '.join(suffixes)}.")
    return sources


def _walk(given: StrPath, wanted_name: re.Pattern[str]) -> list[Source]:
    """Return the files with a wanted name in a folder or a zip, or else the given file whatever its name."""
    if str(given) == STANDARD_INPUT:
        return [Source(None)]
    path = Path(given).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return _zip_members(path, wanted_name) if _is_zip(path) else [Source(path)]
    sources = []
    for file in sorted(path.rglob("*")):
        is_wanted = wanted_name.fullmatch(file.name) or _is_zip(file)
        if is_wanted and file.is_file() and not is_hidden(file.relative_to(path)):
            sources += _walk(file, wanted_name)
    return sources


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _is_wanted(source: Source, other_forms: OtherForms) -> bool:
    """Return whether a file of a folder or a zip is to be read. Unless its name promises PGN, its start decides."""
    name = Path(source.name).name
    promises_pgn = PGN_NAME.fullmatch(name) or TAR_NAME.fullmatch(name)
    return bool(promises_pgn) or source.shows_content(other_forms)


def _zip_members(path: Path, wanted_name: re.Pattern[str]) -> list[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}: it is a damaged or cut-off zip file.") from error
    sources = []
    for member in members:
        if wanted_name.fullmatch(Path(member.filename).name):
            source = Source(path, member.filename)
            source.size = member.file_size
            sources.append(source)
    return sources


def _tar_members(archive: Source, wanted_name: re.Pattern[str]) -> list[Source]:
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
