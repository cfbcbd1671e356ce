"""The clock of a match, written as for Cute Chess: [MOVES/][MINUTES:]SECONDS[+INCREMENT]."""

import math
import re
from dataclasses import dataclass

from crazyengine.errors import InputError

_TIME_CONTROL = re.compile(
    r"""
    \s*
    (?: (?P<moves>\d{1,9}) / )?
    (?: (?P<minutes>\d{1,9}) : )?
    (?P<seconds>[^-+][^+]*)
    (?: \+ (?P<increment>.*) )?
    """,
    re.VERBOSE,
)
_MAX_SECONDS = 1e9


def _parse_number(text: str | None) -> float:
    """Return the number, 0 for a part that is left out, and else NaN, which fails every range check."""
    try:
        return float(text or 0)
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class TimeControl:
    """Each side starts with `seconds`, and gains `increment` seconds with every move."""

    seconds: float
    increment: float
    moves: int | None = None  # A side gets `seconds` again whenever it has made this many moves.

    @classmethod
    def parse(cls, text: str) -> "TimeControl":
        """Read text such as 10+0.1, 40/60 or 1:30+1. Raises InputError for anything else."""
        parts = _TIME_CONTROL.fullmatch(text)
        if parts:
            seconds = 60 * _parse_number(parts["minutes"]) + _parse_number(parts["seconds"])
            increment = _parse_number(parts["increment"])
            moves = int(parts["moves"]) if parts["moves"] else None
            if 0 < seconds < _MAX_SECONDS and 0 <= increment < _MAX_SECONDS and moves != 0:
                return cls(seconds=seconds, increment=increment, moves=moves)
        raise InputError(
            f"A time control is [MOVES/][MINUTES:]SECONDS[+INCREMENT], such as 10+0.1, 40/60 or 1:30+1, not {text!r}."
        )

    @property
    def tag(self) -> str:
        """The value of PGN's TimeControl tag."""
        period = f"{self.moves}/" if self.moves else ""
        increment = f"+{self.increment:.10g}" if self.increment or not self.moves else ""
        return f"{period}{self.seconds:.10g}{increment}"
