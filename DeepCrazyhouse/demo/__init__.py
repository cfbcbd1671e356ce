"""The whole pipeline on the bundled engine-made games."""

from pathlib import Path
from typing import Any

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.arena.players import Entrant
from DeepCrazyhouse.arena.tournament import Conditions, run_arena
from DeepCrazyhouse.data.converter import PGN2PlanesConverter
from DeepCrazyhouse.pipeline import train_and_export
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.run import NETWORK_FILE

_MATCH_GAMES, _MATCH_NODES = 20, 50


def bundled_games() -> Path:
    """A compressed PGN file of 3,000 engine-made crazyhouse games."""
    return Path(__file__).with_name("crazyhouse-engine-games.pgn.zst")


def run_demo(folder: Path, steps: int | None = None) -> dict[str, Any]:
    config = load_config("demo", [f"total_it={steps}"] if steps else [])
    config.export_dir, data = folder / "run", folder / "data"
    log.info("Converting the bundled games. The first run also compiles the kernels, which takes a while.")
    converted = PGN2PlanesConverter(dataset_type="auto", pgn_dir=bundled_games(), data_dir=data).convert()
    log.info("%s holds %d games with %d positions.", data, converted.games, converted.positions)
    trained = train_and_export(data, config)
    log.info("Playing one short generation of self-play.")
    brief = RLConfig(
        export_dir=folder / f"rl-from-step-{trained['steps']}",
        generations=1,
        games_per_generation=128,
        simulations=16,
        max_lr=0.001,
        arena_games=20,
        anchor_games=0,
    )
    improved = run_rl(brief, config.export_dir / MODEL_FILE)
    log.info("Playing a match against the untrained network.")
    players = [Entrant(str(config.export_dir / name), _MATCH_NODES) for name in (INT8_FILE, NETWORK_FILE)]
    match = run_arena(players, Conditions(games=_MATCH_GAMES))
    return {"data": str(data), "games": converted.games, **trained, "rl": improved, "match": match}
