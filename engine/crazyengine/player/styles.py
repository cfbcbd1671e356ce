"""Playing other moves than the best: for variety, to be weaker, or to be like a person.

A plain style searches little, and draws its move from those that the search and the policy like. So it plays moves that
look right and overlooks what they allow. A style with a person chooses as `persons` describes.
"""

import functools
import json
from typing import Any, NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.evaluation.loading import open_bundled
from crazyengine.interfaces import Evaluator
from crazyengine.player.persons import Openings, Person
from crazyengine.search.forest import Forest
from crazyengine.search.lines import Line

STYLE_METADATA = "play"  # Under this key a model may carry its Style, as a JSON object.

_MAX_NUMBER = 2**62
_MIN_SHARE_OF_THE_FAVOURITE = 0.02  # A move that is less likely than this is never drawn.
_PRIOR_VISITS = 4  # The priors count as so many visits, so without a search the move is drawn from them.


class Style(NamedTuple):
    nodes: int = 0  # The most simulations for a move, whatever the clock allows. 0 is no limit.
    temperature: float = 0.0  # A move is drawn by its visits to the power of 1 / temperature. 0 plays the best.
    cutoff_move: int = 0  # From this move number on, the temperature is 0. With 0 it stays.
    person: Person | None = None  # A person draws by natural moves instead of visits, and the nodes are the judge's.

    def temperature_at(self, move_number: int) -> float:
        return 0.0 if 0 < self.cutoff_move <= move_number else self.temperature


def style_of_model(evaluator: Evaluator) -> Style:
    """Return the style in a model's metadata. Raises InputError if that holds something else."""
    try:
        style, manner = _read_style(evaluator.metadata.get(STYLE_METADATA, "{}"))
        if manner is None:
            return style
        return style._replace(person=Person(evaluator, open_bundled(evaluator.layout.variant), *manner))
    except (InputError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"The model's way of playing cannot be used: {error}") from error


def style_as_metadata(style: Style) -> dict[str, str]:
    """Return the metadata that gives a model this style. The model becomes the proposer of the style's person."""
    stated = style._asdict()
    if person := stated.pop("person"):
        stated["person"] = {"caution": person.caution, "openings": person.openings}
    return {STYLE_METADATA: json.dumps(stated, separators=(",", ":"))}


@functools.lru_cache(maxsize=8)  # It is asked for at every move, and the openings are long.
def _read_style(text: str) -> tuple[Style, tuple[float, Openings] | None]:
    """Return a style without its person, and that one's caution and openings."""
    stated: Any = Style(**json.loads(text))
    style = Style(int(_number(stated.nodes)), _number(stated.temperature), int(_number(stated.cutoff_move)))
    return style, None if stated.person is None else _read_person(**stated.person)


def _read_person(caution: Any, openings: Any) -> tuple[float, Openings]:
    checked = {epd: {move: _number(games) for move, games in moves.items()} for epd, moves in openings.items()}
    return _number(caution, lowest=-_MAX_NUMBER), checked


def _number(stated: Any, lowest: float = 0) -> float:
    number = float(stated)
    if not lowest <= number <= _MAX_NUMBER:
        raise ValueError(f"{stated} is out of range.")
    return number


def draw_line(forest: Forest, t: int, temperature: float, rng: np.random.Generator) -> Line:
    """Draw one of a tree's root moves. A mate that the search has seen is played, or avoided."""
    (best,) = forest.lines(t)
    if best.mate is not None:
        return best
    moves = forest.root_moves(t)
    weights = np.where(moves.is_mate, 0, moves.visits + _PRIOR_VISITS * moves.priors)
    chances = (weights / weights.max()) ** (1 / temperature)
    chances[chances < _MIN_SHARE_OF_THE_FAVOURITE] = 0
    return forest.line_of(t, int(rng.choice(len(chances), p=chances / chances.sum())))
