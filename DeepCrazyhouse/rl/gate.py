"""A generation's matches: against the best network for the gate, and against a fixed anchor."""

from crazyengine.errors import InputError
from crazyengine.rules.variants import covers
from DeepCrazyhouse.arena.elo import Sprt
from DeepCrazyhouse.arena.openings import has_chess960
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.record import Match, model_path


def _entrant(config: RLConfig, generation: int, nodes: int) -> PlayerSpec:
    return PlayerSpec(
        str(model_path(config.export_dir, generation, config.chosen_precision())),
        nodes,
        runtime=config.chosen_runtime(),
    )


def _anchor(config: RLConfig, nodes: int) -> PlayerSpec:
    """It may be an int8 model, so it follows the run's device only to the CPU."""
    return PlayerSpec(config.anchor or "", nodes, runtime=Runtime(CPU if config.context == CPU else "auto"))


def _play(config: RLConfig, generation: int, rival: PlayerSpec, name: str, games: int, sprt: Sprt | None) -> Match:
    conditions = MatchSettings(
        games, chess960=config.chess960, book=config.book, sprt=sprt, seed=generation, workers=config.cpu_count
    )
    result = run_match(_entrant(config, generation, config.arena_nodes), rival, conditions)
    return Match(opponent=name, verdict=result.get("sprt", {}).get("verdict"), **result)


def gate_match(config: RLConfig, generation: int, best: int) -> Match:
    sprt = Sprt(config.sprt_elo0, config.sprt_elo1) if config.gate == "sprt" else None
    rival = _entrant(config, best, config.arena_nodes)
    return _play(config, generation, rival, f"generation {best}", config.arena_games, sprt)


def anchor_match(config: RLConfig, generation: int) -> Match:
    nodes = config.anchor_nodes or config.arena_nodes
    rival = _anchor(config, nodes) if config.anchor else _entrant(config, 0, nodes)
    return _play(config, generation, rival, config.anchor or "generation 0", config.anchor_games, None)


def check_anchor(config: RLConfig, variant: str) -> None:
    if config.anchor:
        anchor = _anchor(config, 1)
        if not anchor.is_engine and not covers(anchor.network.layout.variant, variant):
            raise InputError(f"The anchor {anchor.name} plays {anchor.network.layout.variant}, not {variant}.")
        chess960 = config.chess960
        if anchor.is_engine and config.book:
            chess960 |= has_chess960(config.book.expanduser(), variant)
        anchor.create_player(None, variant, chess960).close()


def passes_gate(config: RLConfig, match: Match | None) -> bool:
    if config.gate == "off" or match is None:
        return True
    if config.gate == "sprt":
        return match.verdict == "H1"
    return match.wins + match.draws / 2 >= config.gate_score * match.games
