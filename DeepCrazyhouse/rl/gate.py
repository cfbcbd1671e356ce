"""A contender's matches.

The gate match is played against the best network so far, and decides whether the contender is promoted. The anchor is
an opponent that never changes. Elo gains that are added up along promotions overstate progress, because lucky results
are the ones that pass the gate. The match against the anchor has no such bias.

A run that starts from a trained network has a third match, against generation 0. No contender is promoted unless that
match shows it to be no worse, so the run never hands over less than it was given.

A run that gains thousands of Elo soon wins every game against any fixed opponent. With `anchor_lead`, a generation that
is far enough ahead becomes the next anchor. The match that chose it may have been lucky, so a fresh one links the two.
"""

import functools
import math

from crazyengine.errors import InputError
from crazyengine.rules.variants import covers
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.openings import BOOK_PLIES, book_openings, has_chess960, without_repeats
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.rl.config import GateSettings
from DeepCrazyhouse.rl.record import Generation, Match, model_path
from DeepCrazyhouse.rl.resolution import RunSettings
from DeepCrazyhouse.runtimes import Runtime

_LINK_MATCH_FACTOR = 4  # Every later rating inherits the error of a link, so its match is this many times as long.
_LINK_SEED_OFFSET = 1_000_000  # It gives that match other openings.
# A contender that is 10 Elo weaker than the start passes one such test in twenty.
_NO_WORSE_THAN_THE_START = Sprt(elo0=-10, elo1=30)
_START_SEED_OFFSET = 2_000_000
# The match against the start has no more games than this share of the run's self-play, or it would crowd that out.
_START_SHARE_OF_SELFPLAY = 0.25
_LARGE_BOOK = 250  # Openings.


def _player(settings: RunSettings, player: int | str, nodes: int) -> PlayerSpec:
    """Return the network of the generation with this number, or the outside anchor with this name."""
    selfplay = settings.selfplay
    if isinstance(player, str):
        # The anchor may be an int8 model, which cannot run on a GPU. So it is never forced onto the run's GPU.
        return PlayerSpec(player, nodes, runtime=Runtime(CPU if selfplay.context == CPU else "auto"))
    model = model_path(settings.folder, player, selfplay.chosen_precision())
    return PlayerSpec(str(model), nodes, runtime=selfplay.chosen_runtime())


def _play_match(
    settings: RunSettings,
    generation: int,
    opponent: int | str,
    games: int,
    *,
    opponent_nodes: int | None = None,
    sprt: Sprt | None = None,
    seed_offset: int = 0,
    uses_book: bool = True,
) -> Match:
    match_settings = MatchSettings(
        games=games,
        chess960=settings.selfplay.chess960,
        book=settings.selfplay.book if uses_book else None,
        sprt=sprt,
        seed=generation + seed_offset,
        workers=settings.selfplay.cpu_count,
    )
    nodes = settings.loop.arena_nodes
    contender = _player(settings, generation, nodes)
    result = run_match(contender, _player(settings, opponent, opponent_nodes or nodes), match_settings)
    name = opponent if isinstance(opponent, str) else f"generation {opponent}"
    return Match.model_validate({**result, "opponent": name, "verdict": result["sprt"]["verdict"] if sprt else None})


def _gate_sprt(config: GateSettings) -> Sprt | None:
    return Sprt(elo0=config.sprt_elo0, elo1=config.sprt_elo1) if config.gate == "sprt" else None


def gate_match(settings: RunSettings, generation: int, best: int) -> Match:
    """Play a generation's network against that of the generation `best`."""
    return _play_match(settings, generation, best, settings.loop.arena_games, sprt=_gate_sprt(settings.loop))


def start_match(settings: RunSettings, variant: str, generation: int, selfplay_games: int) -> Match:
    """Play a generation's network against generation 0, until it is clear whether it is no worse."""
    games = min(settings.loop.start_games, math.ceil(_START_SHARE_OF_SELFPLAY * selfplay_games))
    uses_book = _has_large_book(settings, variant)  # The few different games from a small one could show nothing.
    sprt = _NO_WORSE_THAN_THE_START
    return _play_match(settings, generation, 0, games, sprt=sprt, seed_offset=_START_SEED_OFFSET, uses_book=uses_book)


def _has_large_book(settings: RunSettings, variant: str) -> bool:
    if not settings.selfplay.book:
        return False
    openings = book_openings(
        _LARGE_BOOK, variant, settings.selfplay.book, plies=BOOK_PLIES, seed=0, chess960=settings.selfplay.chess960
    )
    return len(without_repeats(openings)) == _LARGE_BOOK


def is_promoted(config: GateSettings, generation: Generation) -> bool:
    """Whether a contender has passed the gate, and the match against the start if the run has one."""
    is_no_worse = generation.start is not None and generation.start.verdict == "H1"
    return passes_gate(config, generation.arena) and (is_no_worse or not config.start_games)


def passes_gate(config: GateSettings, match: Match | None) -> bool:
    """Whether a contender with this result against the best network passes the gate."""
    if config.gate == "off":
        return True
    if match is None:
        return False
    if config.gate == "sprt":
        return match.verdict == "H1"
    points = match.wins + match.draws / 2
    return points >= config.gate_score * match.games


def suits_gate(config: GateSettings, generation: Generation, *, played_under: GateSettings) -> bool:
    """Return whether a promotion can be decided by the matches that were played, or skipped, under other settings."""
    if config.start_games and not generation.start and passes_gate(config, generation.arena):
        return False
    if config.gate == "off":
        return True
    if generation.arena is None:
        return False
    return config.gate == "score" or _gate_sprt(config) == _gate_sprt(played_under)


def play_anchor(settings: RunSettings, generation: Generation, latest_anchor: Generation) -> None:
    """Play a generation's network against the anchor, and note the results in `generation`."""
    loop = settings.loop
    anchor = loop.anchor or (latest_anchor.number if loop.anchor_lead else 0)
    play = functools.partial(_play_match, settings, generation.number, anchor, opponent_nodes=loop.anchor_nodes)
    generation.anchor = play(loop.anchor_games)
    if loop.anchor or not loop.anchor_lead:
        return
    if generation.anchor.elo >= loop.anchor_lead:
        generation.link = play(_LINK_MATCH_FACTOR * loop.anchor_games, seed_offset=_LINK_SEED_OFFSET)
    match = generation.link or generation.anchor
    generation.chained_elo = latest_anchor.chained_elo + match.elo
    # The matches are independent, so the squares of their margins add up.
    generation.chained_margin = math.hypot(latest_anchor.chained_margin or 0, (match.elo_high - match.elo_low) / 2)


def check_anchor(settings: RunSettings, variant: str) -> None:
    """Start the anchor once. Raises InputError if it does not start, or cannot play the run's games."""
    if not settings.loop.anchor:
        return
    anchor = _player(settings, settings.loop.anchor, nodes=1)
    chess960 = settings.selfplay.chess960
    if anchor.is_engine:
        if settings.selfplay.book:
            chess960 |= has_chess960(settings.selfplay.book.expanduser(), variant)
    elif not covers(anchor.network.layout.variant, variant):
        raise InputError(f"The anchor {anchor.name} plays {anchor.network.layout.variant}, not {variant}.")
    anchor.create_player(None, variant, chess960).close()
