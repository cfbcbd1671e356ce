"""Finding the sources of games in the files, folders and zips that the user names."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.sources import JSON_NAME, PGN_NAME, TAR_NAME, Source
from DeepCrazyhouse.storage import StrPath

STANDARD_INPUT = "-"


def _may_hold_games(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (PGN_NAME, JSON_NAME, TAR_NAME))


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _without_other_json(sources: list[Source]) -> list[Source]:
    """Leave out the JSON files that hold no games."""
    return [
        source for source in sources if not JSON_NAME.fullmatch(Path(source.name).name) or source.is_json_of_games()
    ]


def visible_files(folder: Path) -> list[Path]:
    """Return the files at any depth of a folder in order, without those that are hidden or in a hidden folder."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts) and path.is_file()
    )


def _sources_in_zip(path: Path) -> list[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}: it is a damaged or cut-off zip file.") from error
    sources = []
    for member in members:
        if _may_hold_games(Path(member.filename).name):
            source = Source(path, member.filename)
            source.size = member.file_size
            sources.append(source)
    return _without_other_json(sources)


def _sources_in(path: Path) -> list[Source]:
    """A file that the user names is a source whatever its name. In a folder, the names decide."""
    if path.is_dir():
        files = [file for file in visible_files(path) if _may_hold_games(file.name) or _is_zip(file)]
        return _without_other_json([source for file in files for source in _sources_in(file)])
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return _sources_in_zip(path) if _is_zip(path) else [Source(path)]


def find_sources(inputs: Iterable[StrPath]) -> list[Source]:
    """Return every source in some files, zips and folders, each once. "-" stands for standard input."""
    sources: dict[tuple[Path | None, str | None], Source] = {}
    for given in inputs:
        found = [Source(None)] if str(given) == STANDARD_INPUT else _sources_in(Path(given).expanduser())
        if not found:
            raise InputError(
                f"{given} holds no PGN file (.pgn, .pgn.zst, .pgn.bz2, .pgn.gz, .zip, .tar, or games in .json)."
            )
        for source in found:
            real_path = source.path.resolve() if source.path else None
            sources.setdefault((real_path, source.member), source)
    return list(sources.values())
