"""Splitting xiangqi files, which are PGN or CrazyAra's CSV, into the tags and the movetext of each game."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from DeepCrazyhouse.text import decode_chinese

_XIANGQI_TAG = re.compile(rb'(?:^|[\r\n])[ \t]*\[(Red "|(Game|Variant) "(Chinese Chess|Xiangqi))', re.IGNORECASE)
_TAG_LINE = re.compile(r'\s*\[\s*(?P<name>\w+)\s*"(?P<value>.*)"\s*\]\s*')
_BEFORE_PGN_GAME = re.compile(rb"[^\s\]]\s*[\r\n](?=\[\w+ \")")
_BEFORE_CSV_ROW = re.compile(rb"[\r\n]+")
_FIRST_LINE = re.compile(rb"\s*[^\r\n]{0,500}[\r\n]+")
_MAX_ROW_LENGTH = 100_000  # The csv module refuses cells that are much longer.
_TAGS_BY_COLUMN = {
    "red": "Red",
    "black": "Black",
    "red_elo": "RedElo",
    "black_elo": "BlackElo",
    "result": "Result",
    "event": "Event",
}


class WrittenGame(NamedTuple):
    line: int  # where the game starts, counted from 0
    tags: dict[str, str]
    movetext: str  # It ends with a line break, unless the file breaks off within it.


def csv_header(text: bytes) -> bytes:
    """Return the first line if it names the columns of CrazyAra's CSV, and otherwise no bytes."""
    first_line = _FIRST_LINE.match(text)
    if first_line and {b"red", b"moves"} <= set(re.findall(rb"\w+", first_line[0].lower())):
        return first_line[0]
    return b""


def is_xiangqi(head: bytes) -> bool:
    return bool(csv_header(head) or _XIANGQI_TAG.search(head))


def find_cut(text: bytes, size: int) -> int | None:
    """Return where the first game after `size` bytes starts."""
    before_game = _BEFORE_CSV_ROW if csv_header(text) else _BEFORE_PGN_GAME
    match = before_game.search(text, size)
    return match.end() if match else None


def _cells(line: str, delimiter: str) -> list[str]:
    # Each line is parsed alone, so that a stray quote cannot swallow the rows after it.
    (cells,) = csv.reader([line[:_MAX_ROW_LENGTH]], delimiter=delimiter)
    return [cell.strip() for cell in cells]


def _csv_games(lines: list[str]) -> Iterator[WrittenGame]:
    rows = ((number, line) for number, line in enumerate(lines) if line.strip(" \t;,"))
    _, header = next(rows)
    delimiter = max(";,\t", key=header.count)
    columns = [name.lower() for name in _cells(header, delimiter)]
    for number, line in rows:
        cells = dict(zip(columns, _cells(line, delimiter), strict=False))
        tags = {tag: cells[column] for column, tag in _TAGS_BY_COLUMN.items() if column in cells}
        yield WrittenGame(line=number, tags=tags, movetext=cells.get("moves", "") + "\n")


def _has_text(lines: list[str]) -> bool:
    return any(line.strip() for line in lines)


def _pgn_games(lines: list[str]) -> Iterator[WrittenGame]:
    start = 0
    tags: dict[str, str] = {}
    move_lines: list[str] = []
    for number, line in enumerate(lines):
        tag = _TAG_LINE.fullmatch(line)
        if not tag:
            move_lines.append(line)
            continue
        starts_next_game = tag["name"] in tags or _has_text(move_lines)
        if starts_next_game:
            # Text before the first tags is a title, unless it has numbered moves.
            if tags or any(text.lstrip().startswith("1.") for text in move_lines):
                yield WrittenGame(line=start, tags=tags, movetext="\n".join([*move_lines, ""]))
            start = number
            tags = {}
            move_lines = []
        tags[tag["name"]] = tag["value"].strip()
    if tags or _has_text(move_lines):
        yield WrittenGame(line=start, tags=tags, movetext="\n".join(move_lines))


def written_games(text: bytes) -> Iterator[WrittenGame]:
    lines = re.split(r"\r*\n|\r", decode_chinese(text))
    return _csv_games(lines) if csv_header(text) else _pgn_games(lines)
