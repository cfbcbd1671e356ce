"""Xiangqi files, which are PGN or CrazyAra's CSV, as the tags and the movetext of each game."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

_SIGNS = re.compile(rb'(?:^|[\r\n])\s*\[(Red "|(Game|Variant) "(Chinese Chess|Xiangqi))', re.IGNORECASE)
_TAG = re.compile(r'\s*\[\s*(\w+)\s*"(.*)"\s*\]\s*')
_GAME_START = re.compile(rb"[^\s\]]\s*[\r\n](?=\[\w+ \")")
_TAGS_BY_COLUMN = {
    **{"red": "Red", "black": "Black", "red_elo": "RedElo", "black_elo": "BlackElo"},
    **{"result": "Result", "event": "Event"},
}


class WrittenGame(NamedTuple):
    line: int
    tags: dict[str, str]
    movetext: str


def csv_header(text: bytes) -> bytes:
    """The first line, if it names the columns of CrazyAra's CSV."""
    line = re.match(rb"\s*[^\r\n]{0,500}[\r\n]+|", text)
    return line[0] if line and {b"red", b"moves"} <= set(re.findall(rb"\w+", line[0].lower())) else b""


def is_xiangqi(head: bytes) -> bool:
    return bool(csv_header(head) or _SIGNS.search(head))


def find_cut(text: bytes, size: int) -> int | None:
    """Where a game starts after `size` bytes."""
    match = (re.compile(rb"[\r\n]+") if csv_header(text) else _GAME_START).search(text, size)
    return match and match.end()


def _lines(text: bytes) -> list[str]:
    """UTF-8 or GBK, whichever has fewer faults."""
    decoded = (text.decode(encoding, errors="replace") for encoding in ("utf-8", "gb18030"))
    return re.split(r"\r*\n|\r", min(decoded, key=lambda reading: reading.count("\ufffd")))


def _rows(lines: list[str]) -> Iterator[WrittenGame]:
    filled = [(number, line) for number, line in enumerate(lines) if line.strip(" \t;,")]
    delimiter = max(";,\t", key=filled[0][1].count)
    columns, *rows = (
        [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=delimiter))] for _, line in filled
    )
    for (number, _), row in zip(filled[1:], rows, strict=True):
        cells = dict(zip(map(str.lower, columns), row, strict=False))
        tags = {tag: cells[column] for column, tag in _TAGS_BY_COLUMN.items() if column in cells}
        yield WrittenGame(number, tags, f"{cells.get('moves', '')}\n")


def _pgn(lines: list[str]) -> Iterator[WrittenGame]:
    start, tags, moves = 0, dict[str, str](), list[str]()
    for number, line in enumerate(lines):
        tag = _TAG.fullmatch(line)
        if tag and (tag[1] in tags or any(map(str.strip, moves))):
            # Text before the first tags is a title, unless its moves are numbered.
            if tags or any(line.lstrip().startswith("1.") for line in moves):
                yield WrittenGame(start, tags, "\n".join([*moves, ""]))
            start, tags, moves = number, {}, []
        if tag:
            tags[tag[1]] = tag[2].strip()
        else:
            moves.append(line)
    if tags or any(map(str.strip, moves)):
        yield WrittenGame(start, tags, "\n".join(moves))


def written_games(text: bytes) -> Iterator[WrittenGame]:
    """A movetext ends with a line break, unless the text breaks off in it."""
    return (_rows if csv_header(text) else _pgn)(_lines(text))
