"""The whole pipeline on the bundled engine-made games."""

import math
from pathlib import Path
from typing import Any

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.pipeline import train_and_export
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.rl.record import RL_FILE, RLRecord
from DeepCrazyhouse.rl.run_folder import claim_run
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import NETWORK_FILE

_MATCH_GAMES, _MATCH_NODES = 20, 50
_RL_PREFIX = "rl-from-step-"


def bundled_games() -> Path:
    """A compressed PGN file of 3,000 engine-made crazyhouse games."""
    return Path(__file__).with_name("crazyhouse-engine-games.pgn.zst")


def _brief_rl(folder: Path) -> RLConfig:
    return RLConfig(
        export_dir=folder,
        generations=1,
        games_per_generation=128,
        simulations=16,
        max_lr=0.001,
        arena_games=20,
        anchor_games=0,
    )


def _holds_only_bundled_games(path: Path) -> bool:
    if not is_record(path, Manifest):
        return False
    return all(Path(source.name).name == bundled_games().name for source in read_record(path, Manifest).current)


def _claim_folder(folder: Path, steps: int | None) -> None:
    """Each stage checks its own names, but a later one would refuse only after minutes of work."""
    claim([folder / "data" / MANIFEST], _holds_only_bundled_games)
    RunFiles(folder / "run").claim_all(steps or math.inf)
    for run in folder.glob(f"{_RL_PREFIX}{steps or '[0-9]*'}"):  # A timed run may end at any step.
        claim([run / RL_FILE], lambda path: is_record(path, RLRecord))
        claim_run(_brief_rl(run), read_record(run / RL_FILE, RLRecord) if (run / RL_FILE).exists() else None)


def run_demo(folder: Path, steps: int | None = None) -> dict[str, Any]:
    config = load_config("demo", [f"total_it={steps}"] if steps else [])
    config.export_dir, data = folder / "run", folder / "data"
    _claim_folder(folder, steps)
    log.info("Converting the bundled games. The first run also compiles the kernels, which takes a while.")
    converted = PGN2PlanesConverter(dataset_type="auto", pgn_dir=bundled_games(), data_dir=data).convert()
    log.info("%s holds %d games with %d positions.", data, converted.games, converted.positions)
    trained = train_and_export(data, config)
    log.info("Playing one short generation of self-play.")
    improved = run_rl(_brief_rl(folder / f"{_RL_PREFIX}{trained['steps']}"), config.export_dir / MODEL_FILE)
    log.info("Playing a match against the untrained network.")
    players = [PlayerSpec(str(config.export_dir / name), _MATCH_NODES) for name in (INT8_FILE, NETWORK_FILE)]
    match = run_arena(players, MatchSettings(games=_MATCH_GAMES))
    return {"data": str(data), "games": converted.games, **trained, "rl": improved, "match": match}
