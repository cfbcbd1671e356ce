"""A dataset's lists of the games that were skipped as bad.

Each chunk with bad games has a JSON file in the folder `skipped`. The list for the user, skipped.txt, is made from
those files.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pydantic

from DeepCrazyhouse.data.pgn.reasons import FAULTS
from DeepCrazyhouse.data.store.manifest import SourceRecord
from DeepCrazyhouse.data.store.parts import is_intact

BAD_GAMES_LIST = "skipped.txt"
BAD_GAMES_FOLDER = "skipped"

_LIST_LINE = re.compile(rf"(?P<source>.+?):\d+: (?:{'|'.join(FAULTS)}): .*\n")
# A chunk's file has the line, the reason and the detail of each bad game.
_CHUNK_FILE = pydantic.TypeAdapter(list[tuple[int, str, str]])


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def describe_bad_games_of(sources: Iterable[SourceRecord], read: Callable[[str], bytes | None]) -> Iterator[str]:
    """Yield a line for each bad game, as FILE:LINE: REASON: DETAIL. No control character of the input gets through.

    `read` returns the content of a chunk's list, or None if that is lost.
    """
    for source in sources:
        first_line = 1
        for chunk in source.chunks:
            listing = read(chunk.problems) if chunk.problems else None
            for line, reason, detail in json.loads(listing or "[]"):
                yield _printable(f"{source.name}:{first_line + line}: {reason}: {detail}")
            first_line += chunk.lines


def bad_game_lines(folder: Path, sources: Iterable[SourceRecord]) -> Iterator[str]:
    """Yield a line for each bad game of a dataset's sources."""

    def read(file: str) -> bytes | None:
        return (folder / file).read_bytes() if is_intact(folder / file) else None

    return describe_bad_games_of(sources, read)


def is_bad_games_list(path: Path, source_names: Iterable[str]) -> bool:
    """Return whether a file lists bad games of these sources, and holds nothing else."""
    if path.is_symlink() or not path.is_file() or not path.stat().st_size:
        return False
    printed_names = {_printable(name) for name in source_names}
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            match = _LIST_LINE.fullmatch(line)
            if not match or match["source"] not in printed_names:
                return False
    return True


def is_bad_games_of_a_chunk(path: Path) -> bool:
    """Return whether a JSON file has the place and the form of one chunk's list."""
    if path.parent.name != BAD_GAMES_FOLDER:
        return False
    try:
        return bool(_CHUNK_FILE.validate_json(path.read_bytes()))
    except pydantic.ValidationError:
        return False
