"""How a run divides up its length: the games of each generation, and the time that is left for them."""

import math

from DeepCrazyhouse.rl.config import LoopSettings
from DeepCrazyhouse.rl.record import RLRecord

_TIME_SAFETY_FACTOR = 0.9  # Only this share of the remaining time is planned with.
_MIN_LAST_GENERATION = 0.3  # A generation begins only if it can play for this share of the previous one's time.
# A continuous run ends when no more than these are left.
_NEGLIGIBLE_SECONDS = 10
_NEGLIGIBLE_SHARE = 0.03
_SHARE_OF_AN_ENDLESS_RUN = 0.5  # A run without a length stays at this point of its schedules.
_MAX_DOUBLINGS = 64


def games_of_generation(loop: LoopSettings, number: int) -> int:
    if loop.first_generation_games is None:
        return loop.games_per_generation
    return min(loop.first_generation_games << min(number - 1, _MAX_DOUBLINGS), loop.games_per_generation)


def _games_of_generations(loop: LoopSettings, count: int) -> int:
    """The games that the first so many generations need together."""
    growing = range(1, min(count, _MAX_DOUBLINGS) + 1)
    full_sized = count - len(growing)
    return sum(games_of_generation(loop, number) for number in growing) + full_sized * loop.games_per_generation


def share_of_run(loop: LoopSettings, record: RLRecord, new_games: int) -> float:
    """How far the run has come, from 0 to 1, when its latest generation has so many games."""
    shares = []
    if loop.minutes:
        shares.append(record.seconds / (60 * loop.minutes))
    if loop.generations:
        latest = len(record.generations)
        games = _games_of_generations(loop, latest - 1) + min(new_games, games_of_generation(loop, latest))
        shares.append(games / _games_of_generations(loop, loop.generations))
    return min(max(shares, default=_SHARE_OF_AN_ENDLESS_RUN), 1)


def has_time_for_another_generation(loop: LoopSettings, record: RLRecord, *, learner_plays: bool) -> bool:
    if not record.done:
        return True
    if loop.continuous and learner_plays:
        # Continuous training loses nothing by a small generation, and would miss the end of its schedule.
        negligible = min(_NEGLIGIBLE_SECONDS, _NEGLIGIBLE_SHARE * 60 * (loop.minutes or math.inf))
        return selfplay_seconds_left(loop, record) > negligible
    # A learner that does not play cannot make a generation smaller, because the workers set the pace.
    smallest_share = _MIN_LAST_GENERATION if learner_plays else 1
    return selfplay_seconds_left(loop, record) > smallest_share * record.done[-1].seconds["selfplay"]


def selfplay_seconds_left(loop: LoopSettings, record: RLRecord) -> float:
    """How long self-play may go on, so that the generation's other stages still fit into the run's minutes.

    The previous generation gives the estimate. Training takes longer with more games, so it keeps its ratio to
    self-play. The other stages take the same time as before. The first generation gives self-play half the time.
    """
    previous = record.done[-1].seconds if record.done else {"selfplay": 1.0, "train": 1.0}
    selfplay_share = previous["selfplay"] / (previous["selfplay"] + previous["train"])
    other_stages = sum(seconds for stage, seconds in previous.items() if stage not in ("selfplay", "train"))
    run_seconds = 60 * (loop.minutes or math.inf)
    used = sum(generation.total_seconds for generation in record.done)
    already_played = record.in_progress.seconds.get("selfplay", 0) if record.in_progress else 0
    return _TIME_SAFETY_FACTOR * (run_seconds - used - other_stages) * selfplay_share - already_played
