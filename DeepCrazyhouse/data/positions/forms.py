"""The formats of scored positions, and telling them from a file's first bytes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from DeepCrazyhouse.data.positions import binpack, lichess_evals, lines, plain
from DeepCrazyhouse.data.positions.entries import Entries

_CENTIPAWNS_PER_STOCKFISH_UNIT = 100 / 208  # Its pawn was worth 208 when these formats were made.
_FEN = rb"(?:[\w~]+/){7}[^\r\n]* [wb] "
_START_OF_LINE = rb"(?:\A|[\r\n])[ \t]*"
_PGN_TAG = re.compile(_START_OF_LINE + rb'\[\w+ "')
_BARE_POSITIONS = re.compile(rb"\s*" + _FEN)


@dataclass(frozen=True, kw_only=True)
class PositionForm:
    """One format. Its functions take a piece of a file that starts between two entries."""

    name: str
    suffixes: tuple[str, ...]  # In a folder or an archive, files with these are examined.
    sign: re.Pattern[bytes]  # The start of such a file has this.
    read: Callable[[bytes, Entries], bytes | None]  # It may return another text, to which the offsets then refer.
    # Two functions of text, which give an offset between entries: one near the start, and that of a cut-off last entry.
    find_cut: Callable[[bytes], int | None] = lines.end_of_a_line
    find_unfinished: Callable[[bytes], int | None] = lambda text: None
    usual_factor: float = 1.0  # The centipawns for a unit of score, unless the file's results say otherwise.
    min_positions_to_fit: int | None = None  # That takes so many with a score and a result. None means never.


BINPACK = PositionForm(
    name="binpack",
    suffixes=(".binpack",),
    sign=re.compile(rb"\A" + binpack.MAGIC),
    read=binpack.read_binpack,
    usual_factor=_CENTIPAWNS_PER_STOCKFISH_UNIT,
    min_positions_to_fit=1000,
)
_TEXT_FORMS = (
    PositionForm(
        name="lichess",
        suffixes=(".jsonl",),
        sign=re.compile(_START_OF_LINE + rb'\{(?=[^\r\n]*"fen"\s*:)(?=[^\r\n]*"evals"\s*:)'),
        read=lichess_evals.read_lichess_evals,
        find_unfinished=lichess_evals.start_of_unfinished_object,
    ),
    PositionForm(
        name="plain",
        suffixes=(".plain",),
        sign=re.compile(_START_OF_LINE + rb"fen[ \t][^\r\n]*\s+(?:move|score|ply|result)[ \t]", re.IGNORECASE),
        read=plain.read_plain,
        find_cut=plain.end_of_a_game,
        find_unfinished=plain.start_of_unfinished_entry,
        usual_factor=_CENTIPAWNS_PER_STOCKFISH_UNIT,
        min_positions_to_fit=1000,
    ),
    PositionForm(
        name="lines",
        suffixes=(".epd", ".txt"),
        sign=re.compile(_START_OF_LINE + _FEN + rb"[^\r\n]*(?:\||[ \t;](?:ce|bm|sm|pv|dm|c9)[ \t])", re.IGNORECASE),
        read=lines.read_lines,
        find_unfinished=lines.start_of_unfinished_line,
        min_positions_to_fit=20_000,  # These formats promise centipawns, so it takes more to overrule them.
    ),
)
FORMS = {form.name: form for form in (BINPACK, *_TEXT_FORMS)}


def form_of(head: bytes) -> str | None:
    """Return the name of the format that a file's first bytes show, or None if they may be games."""
    if BINPACK.sign.match(head):
        return BINPACK.name
    if _PGN_TAG.search(head):
        return None
    return next((form.name for form in _TEXT_FORMS if form.sign.search(head)), None)


def has_bare_positions(head: bytes) -> bool:
    """Return whether a text that has none of the formats starts with a FEN, as an opening book does."""
    return bool(_BARE_POSITIONS.match(head)) and not _PGN_TAG.search(head)
