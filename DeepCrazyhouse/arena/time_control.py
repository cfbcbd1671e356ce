"""The clock of a match, written as for Cute Chess: [MOVES/][MINUTES:]SECONDS[+INCREMENT]."""

import math
import re
from dataclasses import dataclass

from crazyengine.errors import InputError

_FORM = re.compile(
    r"\s*(?:(?P<moves>\d{1,9})/)?(?:(?P<minutes>\d{1,9}):)?(?P<seconds>[^-+][^+]*)(?:\+(?P<increment>.*))?"
)
_LONGEST = 1e9  # seconds


def _number(text: str | None) -> float:
    """Zero for a part that is left out, and NaN, which fails every comparison, for one that is no number."""
    try:
        return float(text or 0)
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class TimeControl:
    seconds: float
    increment: float
    moves: int | None = None  # after so many of its moves, a side gets `seconds` again

    @classmethod
    def parse(cls, text: str) -> "TimeControl":
        if parts := _FORM.fullmatch(text):
            seconds = 60 * _number(parts["minutes"]) + _number(parts["seconds"])
            increment = _number(parts["increment"])
            moves = int(parts["moves"]) if parts["moves"] else None
            if 0 < seconds < _LONGEST and 0 <= increment < _LONGEST and moves != 0:
                return cls(seconds, increment, moves)
        raise InputError(
            f"A time control is [MOVES/][MINUTES:]SECONDS[+INCREMENT], such as 10+0.1, 40/60 or 1:30+1, not {text!r}."
        )

    @property
    def tag(self) -> str:
        """The value of PGN's TimeControl tag."""
        period = f"{self.moves}/" if self.moves else ""
        increment = f"+{self.increment:.10g}" if self.increment or not self.moves else ""
        return f"{period}{self.seconds:.10g}{increment}"
