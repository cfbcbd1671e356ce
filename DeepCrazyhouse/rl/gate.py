"""A contender's matches.

The gate match is played against the best network so far, and decides whether the contender is promoted. The anchor is
an opponent that never changes. Elo gains that are added up along promotions overstate progress, because lucky results
are the ones that pass the gate. The match against the anchor has no such bias.

A run that starts from a trained network has a third match, against generation 0. No contender is promoted unless that
match shows it to be no worse, so the run never hands over less than it was given.

A run that gains thousands of Elo soon wins every game against any fixed opponent. With `anchor_lead`, a generation that
is far enough ahead becomes the next anchor. The match that chose it may have been lucky, so a fresh one links the two.
"""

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


def _generation_player(settings: RunSettings, generation: int, nodes: int) -> PlayerSpec:
    model = model_path(settings.folder, generation, settings.selfplay.chosen_precision())
    return PlayerSpec(str(model), nodes, runtime=settings.selfplay.chosen_runtime())


def _anchor_player(settings: RunSettings, anchor: str, nodes: int) -> PlayerSpec:
    # The anchor may be an int8 model, which cannot run on a GPU. So it is never forced onto the run's GPU.
    context = CPU if settings.selfplay.context == CPU else "auto"
    return PlayerSpec(anchor, nodes, runtime=Runtime(context))


def _play_match(
    settings: RunSettings,
    generation: int,
    opponent: PlayerSpec,
    *,
    opponent_name: str,
    games: int,
    sprt: Sprt | None = None,
    seed_offset: int = 0,
    uses_book: bool = True,
) -> Match:
    contender = _generation_player(settings, generation, settings.loop.arena_nodes)
    seed = generation + seed_offset
    book = settings.selfplay.book if uses_book else None
    match_settings = MatchSettings(
        games=games,
        chess960=settings.selfplay.chess960,
        book=book,
        sprt=sprt,
        seed=seed,
        workers=settings.selfplay.cpu_count,
    )
    result = run_match(contender, opponent, match_settings)
    # Only an interrupted match can lack an Elo.
    assert result["elo"] is not None and result["elo_low"] is not None and result["elo_high"] is not None
    return Match(
        opponent=opponent_name,
        games=result["games"],
        wins=result["wins"],
        draws=result["draws"],
        losses=result["losses"],
        elo=result["elo"],
        elo_low=result["elo_low"],
        elo_high=result["elo_high"],
        verdict=result["sprt"]["verdict"] if sprt else None,
    )


def _gate_sprt(config: GateSettings) -> Sprt | None:
    return Sprt(elo0=config.sprt_elo0, elo1=config.sprt_elo1) if config.gate == "sprt" else None


def gate_match(settings: RunSettings, generation: int, best: int) -> Match:
    """Play a generation's network against that of the generation `best`."""
    opponent = _generation_player(settings, best, settings.loop.arena_nodes)
    name = f"generation {best}"
    sprt = _gate_sprt(settings.loop)
    return _play_match(settings, generation, opponent, opponent_name=name, games=settings.loop.arena_games, sprt=sprt)


def start_match(settings: RunSettings, variant: str, generation: int, selfplay_games: int) -> Match:
    """Play a generation's network against generation 0, until it is clear whether it is no worse."""
    games = min(settings.loop.start_games, math.ceil(_START_SHARE_OF_SELFPLAY * selfplay_games))
    return _play_match(
        settings,
        generation,
        _generation_player(settings, 0, settings.loop.arena_nodes),
        opponent_name="generation 0",
        games=games,
        sprt=_NO_WORSE_THAN_THE_START,
        seed_offset=_START_SEED_OFFSET,
        # The few different games from a small book could never show anything.
        uses_book=_has_large_book(settings, variant),
    )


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


def suits_gate(config: GateSettings, match: Match | None, *, played_under: GateSettings) -> bool:
    """Whether the gate can be decided by a match that was played, or skipped, under other settings."""
    if config.gate == "off":
        return True
    if match is None:
        return False
    return config.gate == "score" or _gate_sprt(config) == _gate_sprt(played_under)


def play_anchor(settings: RunSettings, generation: Generation, latest_anchor: Generation) -> None:
    """Play a generation's network against the anchor, and note the results in `generation`."""
    nodes = settings.loop.anchor_nodes or settings.loop.arena_nodes
    games = settings.loop.anchor_games
    if settings.loop.anchor:
        opponent = _anchor_player(settings, settings.loop.anchor, nodes)
        generation.anchor = _play_match(
            settings, generation.number, opponent, opponent_name=settings.loop.anchor, games=games
        )
        return

    anchor_number = latest_anchor.number if settings.loop.anchor_lead else 0
    opponent = _generation_player(settings, anchor_number, nodes)
    name = f"generation {anchor_number}"
    generation.anchor = _play_match(settings, generation.number, opponent, opponent_name=name, games=games)
    if not settings.loop.anchor_lead:
        return
    if generation.anchor.elo >= settings.loop.anchor_lead:
        games *= _LINK_MATCH_FACTOR
        generation.link = _play_match(
            settings, generation.number, opponent, opponent_name=name, games=games, seed_offset=_LINK_SEED_OFFSET
        )
    match = generation.link or generation.anchor
    generation.chained_elo = latest_anchor.chained_elo + match.elo
    # The matches are independent, so the squares of their margins add up.
    generation.chained_margin = math.hypot(latest_anchor.chained_margin or 0, (match.elo_high - match.elo_low) / 2)


def check_anchor(settings: RunSettings, variant: str) -> None:
    """Start the anchor once. Raises InputError if it does not start, or cannot play the run's games."""
    if not settings.loop.anchor:
        return
    anchor = _anchor_player(settings, settings.loop.anchor, nodes=1)
    chess960 = settings.selfplay.chess960
    if anchor.is_engine:
        if settings.selfplay.book:
            chess960 |= has_chess960(settings.selfplay.book.expanduser(), variant)
    elif not covers(anchor.network.layout.variant, variant):
        raise InputError(f"The anchor {anchor.name} plays {anchor.network.layout.variant}, not {variant}.")
    anchor.create_player(None, variant, chess960).close()
