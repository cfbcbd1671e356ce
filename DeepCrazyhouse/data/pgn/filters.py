"""The filters that choose which games a conversion keeps, among those that are not bad."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, NonNegativeInt, PositiveInt, model_validator

from crazyengine.errors import unknown_name
from crazyengine.jit import Array
from DeepCrazyhouse.settings import Settings
from DeepCrazyhouse.text import fold

TagTest = Callable[[str, Callable[[str], bool]], Array]
"""A function that applies a test to the named tag of each game, and returns which games pass. A missing tag is ""."""

SPEEDS = {"ultrabullet": 30, "bullet": 180, "blitz": 480, "rapid": 1500, "classical": math.inf}
"""Lichess's classes of time control. A game is in the first class whose seconds exceed base + 40 * increment."""
_MOVES_OF_TYPICAL_GAME = 40
_TIME_CONTROL = re.compile(r"(?:\d{1,9}/)?(?P<base>\d{1,9}(?:\.\d+)?)(?:\+(?P<increment>\d{1,9}(?:\.\d+)?))?(?::.*)?")
_CORRESPONDENCE = re.compile(r"-|1/\d{5,}")  # There is no clock, or many hours for each move.
_DATE = re.compile(r"(\d{4})(?:[-./]([\d?]{1,2})(?:[-./]([\d?]{1,2}))?)?")


class _DayRange(NamedTuple):
    """Each day is a year, a month and a day of the month."""

    first: tuple[int, int, int]
    last: tuple[int, int, int]


def _day_range(date: str) -> _DayRange | None:
    """Return the days that a full or partial date may mean, or None if the text is no date."""
    match = _DATE.fullmatch(date)
    if not match:
        return None
    year, month, day = (int(part) if part and part.isdecimal() else 0 for part in match.groups())
    if month > 12 or day > 31:
        return None
    return _DayRange(first=(year, month or 1, day or 1), last=(year, month or 12, day or 31))


def _check_date(date: str) -> str:
    if not _day_range(date):
        raise ValueError("it should be YYYY, YYYY-MM or YYYY-MM-DD")
    return date


def _check_time_control(wanted: str) -> str:
    classes = [*SPEEDS, "correspondence"]
    if wanted.lower() not in classes and not _TIME_CONTROL.fullmatch(wanted):
        raise unknown_name("time control", wanted, [*classes, "180+2"])
    return wanted.lower()


def _time_control_names(tag: str) -> set[str]:
    """Return each name by which a filter may ask for this TimeControl tag."""
    if _CORRESPONDENCE.fullmatch(tag):
        return {"correspondence"}
    match = _TIME_CONTROL.fullmatch(tag)
    if not match:
        return set()
    seconds = float(match["base"]) + _MOVES_OF_TYPICAL_GAME * float(match["increment"] or 0)
    speed = next(name for name, limit in SPEEDS.items() if seconds < limit)
    other_spelling = tag.removesuffix("+0") if match["increment"] else f"{tag}+0"
    return {speed, tag, other_spelling}


class Filters(Settings):
    """The filters of a conversion, which by default keep every finished game. `convert --help` describes each."""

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
    own_moves: bool = False

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.min_elo and self.max_elo and self.min_elo > self.max_elo:
            raise ValueError("min_elo is above max_elo")
        if self.min_plies and self.max_plies and self.min_plies > self.max_plies:
            raise ValueError("min_plies is above max_plies")
        if self.own_moves and not (self.players or self.min_elo or self.max_elo):
            raise ValueError("own_moves needs a player or a rating band, to tell whose moves are meant")
        return self

    def _rating_fits(self, tag: str) -> bool:
        match = re.match(r"\d{1,5}(?!\d)", tag)
        if not match:
            return False
        return (self.min_elo or 0) <= int(match[0]) <= (self.max_elo or math.inf)

    def _date_fits(self, tag: str) -> bool:
        days = _day_range(tag)
        since = _day_range(self.since or "0000")
        until = _day_range(self.until or "9999")
        if not (days and since and until):
            return False
        return since.first <= days.first and days.last <= until.last

    def _termination_fits(self, tag: str) -> bool:
        termination = fold(tag or "normal")
        return any(fold(wanted) in termination for wanted in self.terminations)

    def _time_control_fits(self, tag: str) -> bool:
        return not _time_control_names(tag).isdisjoint(self.time_controls)

    def _name_fits(self, tag: str) -> bool:
        return any(fold(name.strip()) == fold(tag) for name in self.players)

    def side_fits(self, test_tag: TagTest, side: str) -> Array:
        """Return in which games "White" or "Black" is one of the players and within the rating band."""
        fits = test_tag(side, self._name_fits) if self.players else test_tag(side, lambda _: True)
        if self.min_elo or self.max_elo:
            fits = fits & test_tag(f"{side}Elo", self._rating_fits)
        return fits

    def verdicts(self, test_tag: TagTest, plies: Array) -> Iterator[tuple[str, Array]]:
        """Yield the skip reason of each filter in use, and whether each game passes."""
        if self.min_elo or self.max_elo:
            white_fits = test_tag("WhiteElo", self._rating_fits)
            black_fits = test_tag("BlackElo", self._rating_fits)
            yield "elo", white_fits | black_fits if self.own_moves else white_fits & black_fits
        if self.terminations:
            yield "termination", test_tag("Termination", self._termination_fits)
        if self.min_plies or self.max_plies:
            is_long_enough = plies >= (self.min_plies or 0)
            is_short_enough = plies <= (self.max_plies or math.inf)
            yield "length", is_long_enough & is_short_enough
        if self.time_controls:
            yield "time_control", test_tag("TimeControl", self._time_control_fits)
        if self.since or self.until:
            is_undated = test_tag("Date", lambda tag: _day_range(tag) is None)
            date_fits = test_tag("Date", self._date_fits)
            utc_date_fits = test_tag("UTCDate", self._date_fits)
            yield "date", date_fits | (is_undated & utc_date_fits)
        if self.players:
            yield "player", self.side_fits(test_tag, "White") | self.side_fits(test_tag, "Black")
