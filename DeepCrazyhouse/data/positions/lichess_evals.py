"""Lichess's database of evaluations: a JSON object a line, with a position and several searches of it."""

import io

import msgspec

from DeepCrazyhouse.data.positions.entries import Entries
from DeepCrazyhouse.data.positions.lines import read_lines, start_of_last_line


class _Variation(msgspec.Struct, gc=False):
    line: str = ""
    # Both are for White.
    cp: int | None = None
    mate: int | None = None


class _Variations(msgspec.Struct, array_like=True, gc=False):
    """A list of variations, of which only the first is decoded."""

    best: _Variation | None = None


class _EngineSearch(msgspec.Struct, gc=False):
    pvs: _Variations
    depth: int = 0


class _EvaluatedPosition(msgspec.Struct, gc=False):
    fen: str
    evals: list[_EngineSearch]


_decode = msgspec.json.Decoder(_EvaluatedPosition, strict=False).decode
_NO_FEN = "?"
_MAX_MOVE_LETTERS = 6


def _as_epd(line: bytes) -> str:
    """Return the position with the score and the first move of its deepest search, or _NO_FEN if the JSON is bad."""
    try:
        position = _decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _NO_FEN if line.strip() else ""
    best = None
    depth = -1
    for search in position.evals:
        if search.depth > depth and search.pvs.best:
            depth = search.depth
            best = search.pvs.best
    fen = position.fen or _NO_FEN
    if best is None:
        return fen
    move = best.line[:_MAX_MOVE_LETTERS] or "none"  # Only the first word of `bm` is read.
    if best.cp is not None:
        return f"{fen} ce {-best.cp if ' b ' in fen else best.cp};bm {move}"
    if best.mate is not None:
        return f"{fen} dm {-best.mate if ' b ' in fen else best.mate};bm {move}"
    return f"{fen} bm {move}"


def read_lichess_evals(text: bytes, entries: Entries) -> bytes:
    """Add the entries, and return the text that their offsets refer to."""
    json_lines = io.BytesIO(text) if b"\n" in text else text.splitlines()  # The first is quicker.
    # A line end within a string would put the numbers of the lines out.
    lines = [_NO_FEN if "\n" in line or "\r" in line else line for line in map(_as_epd, json_lines)]
    epd = "\n".join(lines).encode()
    read_lines(epd, entries)
    return epd


def start_of_unfinished_object(text: bytes) -> int | None:
    start = start_of_last_line(text)
    return start if text.count(b"{", start) > text.count(b"}", start) else None
