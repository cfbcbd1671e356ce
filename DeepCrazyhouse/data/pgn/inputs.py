"""Finding the sources in the files, folders and zips that the user names."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from crazyengine.errors import InputError
from DeepCrazyhouse.data.pgn.sources import _JSON_NAME, _PGN_NAME, _TAR_NAME, STANDARD_INPUT, Source
from DeepCrazyhouse.storage import StrPath


def _may_hold_games(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_PGN_NAME, _JSON_NAME, _TAR_NAME))


def _without_other_json(sources: list[Source]) -> list[Source]:
    return [source for source in sources if not _JSON_NAME.fullmatch(Path(source.name).name) or source.holds_games()]


def _zip_members(path: Path) -> list[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _may_hold_games(Path(member.filename).name)]
    except zipfile.BadZipFile as error:
        raise InputError(f"Cannot read {path}: it is a damaged or cut-off zip file.") from error
    sources = [Source(path, member.filename) for member in members]
    for source, member in zip(sources, members, strict=True):
        source.size = member.file_size
    return _without_other_json(sources)


def _sources_in(path: Path) -> list[Source]:
    if path.is_dir():
        visible = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
        files = sorted(file for file in visible if file.is_file())
        wanted = [file for file in files if _may_hold_games(file.name) or file.suffix.lower() == ".zip"]
        return _without_other_json([source for file in wanted for source in _sources_in(file)])
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return _zip_members(path) if path.suffix.lower() == ".zip" else [Source(path)]


def find_sources(inputs: Iterable[StrPath]) -> list[Source]:
    """Every source in files, zips and folders, each once. "-" is standard input."""
    sources: dict[tuple[Path | None, str | None], Source] = {}
    for given in inputs:
        found = [Source(None)] if str(given) == STANDARD_INPUT else _sources_in(Path(given).expanduser())
        if not found:
            raise InputError(
                f"{given} holds no PGN file (.pgn, .pgn.zst, .pgn.bz2, .pgn.gz, .zip, .tar, or games in .json)."
            )
        for source in found:
            sources.setdefault((source.path and source.path.resolve(), source.member), source)
    return list(sources.values())
