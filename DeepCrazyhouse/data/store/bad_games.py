"""A dataset's lists of the games that were skipped as bad.

Each chunk with bad games has a JSON file in the folder `skipped`. The list for the user, skipped.txt, is made from
those files.
"""

import bisect
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from DeepCrazyhouse.data.store.manifest import SourceRecord
from DeepCrazyhouse.data.store.parts import is_intact

BAD_GAMES_LIST = "skipped.txt"
BAD_GAMES_FOLDER = "skipped"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def describe_bad_games_of(sources: Iterable[SourceRecord], read: Callable[[str], bytes | None]) -> Iterator[str]:
    """Yield a line for each bad game, as FILE:LINE: REASON: DETAIL. No control character of the input gets through.

    `read` returns the content of a chunk's list, or None if that is lost.
    """
    for source in sources:
        names = source.files or [source.name]
        file_starts = list(itertools.accumulate(source.file_lines[:-1], initial=0))[: len(names)]
        first_line = 0
        for chunk in source.chunks:
            listing = read(chunk.problems) if chunk.problems else None
            for line, reason, detail in json.loads(listing or "[]"):
                file = bisect.bisect_right(file_starts, first_line + line) - 1
                line_in_file = first_line + line - file_starts[file] + 1
                yield _printable(f"{names[file]}:{line_in_file}: {reason}: {detail}")
            first_line += chunk.lines


def bad_game_lines(folder: Path, sources: Iterable[SourceRecord]) -> Iterator[str]:
    """Yield a line for each bad game of a dataset's sources."""

    def read(file: str) -> bytes | None:
        return (folder / file).read_bytes() if is_intact(folder / file) else None

    return describe_bad_games_of(sources, read)
