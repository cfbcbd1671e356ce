"""Lichess's database of evaluations: a JSON object a line, with a position and several searches of it."""

import operator

import msgspec

from DeepCrazyhouse.data.positions.entries import Entries
from DeepCrazyhouse.data.positions.lines import read_lines, start_of_last_line


class _Variation(msgspec.Struct, gc=False):
    line: str = ""
    # Both are for White.
    cp: int | None = None
    mate: int | None = None


class _EngineSearch(msgspec.Struct, gc=False):
    pvs: msgspec.Raw  # Only the deepest search's are worth decoding.
    depth: int = 0


class _EvaluatedPosition(msgspec.Struct, gc=False):
    fen: str
    evals: list[_EngineSearch]


_decode_position = msgspec.json.Decoder(_EvaluatedPosition).decode
_decode_variations = msgspec.json.Decoder(list[_Variation]).decode
_depth_of = operator.attrgetter("depth")


def _as_epd(line: bytes) -> str:
    """Return the position with the first line of its deepest search, or a text that is no FEN if the JSON is bad."""
    try:
        position = _decode_position(line)
        variations = _decode_variations(max(position.evals, key=_depth_of).pvs) if position.evals else []
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return "?" if line.strip() else ""
    fen = position.fen
    if not fen.isprintable() or not fen:
        return "?"
    if not variations:
        return fen
    best = variations[0]
    sign = -1 if " b " in fen else 1
    move = best.line.partition(" ")[0] or "none"
    if not move.isprintable():
        return "?"
    if best.mate is not None:
        return f"{fen} dm {sign * best.mate}; bm {move}"
    if best.cp is not None:
        return f"{fen} ce {sign * best.cp}; bm {move}"
    return f"{fen} bm {move}"


def read_lichess_evals(text: bytes, entries: Entries) -> bytes:
    """Add the entries, and return the text that their offsets refer to. It has a line for each line of JSON."""
    epd = "\n".join(map(_as_epd, text.splitlines())).encode()
    read_lines(epd, entries)
    return epd


def start_of_unfinished_object(text: bytes) -> int | None:
    start = start_of_last_line(text)
    return start if text.count(b"{", start) > text.count(b"}", start) else None
