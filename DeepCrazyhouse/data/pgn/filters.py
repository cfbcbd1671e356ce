"""Which games a conversion keeps."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, NonNegativeInt, PositiveInt, model_validator

from crazyengine.errors import unknown_name
from crazyengine.jit import Array
from DeepCrazyhouse.settings import Settings

TagTest = Callable[[str, Callable[[str], bool]], Array]
"""Given a tag's name and a test of its value, says for each game whether it passes. A missing tag is ""."""

SPEEDS = {"ultrabullet": 30, "bullet": 180, "blitz": 480, "rapid": 1500, "classical": float("inf")}
"""Lichess's classes, by the seconds that a game of 40 moves stays under."""
_CLOCK = re.compile(r"(?:\d{1,9}/)?(\d{1,9}(?:\.\d+)?)(?:\+(\d{1,9}(?:\.\d+)?))?(?::.*)?")
_DATE = re.compile(r"(\d{4})(?:[-./]([\d?]{1,2})(?:[-./]([\d?]{1,2}))?)?")


def _day_range(date: str) -> tuple[int, int] | None:
    """The first and last day, as YYYYMMDD, that a full or partial date may mean."""
    match = _DATE.fullmatch(date)
    if not match:
        return None
    year, month, day = (int(part) if part and part.isdecimal() else 0 for part in match.groups())
    if month > 12 or day > 31:
        return None
    return year * 10_000 + (month or 1) * 100 + (day or 1), year * 10_000 + (month or 12) * 100 + (day or 31)


def _check_date(date: str) -> str:
    if not _day_range(date):
        raise ValueError("it should be YYYY, YYYY-MM or YYYY-MM-DD")
    return date


def _check_time_control(wanted: str) -> str:
    if wanted.lower() not in [*SPEEDS, "correspondence"] and not _CLOCK.fullmatch(wanted):
        raise unknown_name("time control", wanted, [*SPEEDS, "correspondence", "180+2"])
    return wanted.lower()


def _time_control_names(tag: str) -> set[str]:
    match = _CLOCK.fullmatch(tag)
    if tag == "-" or re.fullmatch(r"1/\d{5,}", tag):
        return {"correspondence"}
    if not match:
        return set()
    seconds = float(match[1]) + 40 * float(match[2] or 0)
    speed = next(name for name, limit in SPEEDS.items() if seconds < limit)
    return {speed, tag, tag.removesuffix("+0") if match[2] else f"{tag}+0"}


class Filters(Settings):
    """The default keeps every finished game. docs/data.md describes each filter."""

    keep_unfinished: bool = False
    min_elo: NonNegativeInt | None = None
    max_elo: PositiveInt | None = None
    terminations: tuple[str, ...] = ()
    min_plies: NonNegativeInt | None = None
    max_plies: PositiveInt | None = None
    time_controls: tuple[Annotated[str, AfterValidator(_check_time_control)], ...] = ()
    since: Annotated[str, AfterValidator(_check_date)] | None = None
    until: Annotated[str, AfterValidator(_check_date)] | None = None
    players: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for low, high in (("min_elo", "max_elo"), ("min_plies", "max_plies")):
            if getattr(self, high) is not None and (getattr(self, low) or 0) > getattr(self, high):
                raise ValueError(f"{low} is above {high}")
        return self

    def _rating_fits(self, tag: str) -> bool:
        match = re.match(r"\d{1,5}(?!\d)", tag)
        return bool(match and (self.min_elo or 0) <= int(match[0]) <= (self.max_elo or np.inf))

    def _date_fits(self, tag: str) -> bool:
        days, since, until = _day_range(tag), _day_range(self.since or "0000"), _day_range(self.until or "9999")
        return bool(days and since and until and since[0] <= days[0] and days[1] <= until[1])

    def _termination_fits(self, tag: str) -> bool:
        return any(wanted.casefold() in (tag or "normal").casefold() for wanted in self.terminations)

    def verdicts(self, passes: TagTest, plies: Array) -> Iterator[tuple[str, Array]]:
        """For each filter in use, its skip reason and which games pass."""
        if self.min_elo or self.max_elo:
            yield "elo", passes("WhiteElo", self._rating_fits) & passes("BlackElo", self._rating_fits)
        if self.terminations:
            yield "termination", passes("Termination", self._termination_fits)
        if self.min_plies or self.max_plies:
            yield "length", (plies >= (self.min_plies or 0)) & (plies <= (self.max_plies or np.inf))
        if self.time_controls:
            wanted = set(self.time_controls)
            yield "time_control", passes("TimeControl", lambda tag: bool(wanted & _time_control_names(tag)))
        if self.since or self.until:
            undated = passes("Date", lambda tag: not _day_range(tag))
            yield "date", passes("Date", self._date_fits) | (undated & passes("UTCDate", self._date_fits))
        if self.players:
            names = {name.strip().casefold() for name in self.players}
            white, black = (passes(side, lambda tag: tag.casefold() in names) for side in ("White", "Black"))
            yield "player", white | black
