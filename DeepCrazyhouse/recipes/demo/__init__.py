"""The whole pipeline: a network learns from the bundled engine-made games, and a sparse one then teaches itself."""

import math
from pathlib import Path

from crazyengine.model_paths import INT8_FILE
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.results import MatchResult
from DeepCrazyhouse.arena.tournament import MatchSettings, run_match
from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.recipes.train import TrainResult, train_and_export
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import RLResult, run_rl
from DeepCrazyhouse.rl.run_folder import claim_checkpoints, claim_run
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.run_record import NETWORK_FILE

_MATCH_GAMES = 20
_MATCH_NODES = 50
_RL_FOLDER = "rl-sparse"
_RL_GENERATIONS = 4


class DemoResult(TrainResult):
    """The result of training, and those of the stages before and after it."""

    data: str
    games: int
    rl: RLResult
    match: MatchResult


def bundled_games() -> Path:
    """A compressed PGN file of 3,000 engine-made crazyhouse games."""
    return Path(__file__).with_name("crazyhouse-engine-games.pgn.zst")


def _short_rl_config(folder: Path) -> RLConfig:
    return RLConfig(export_dir=folder, model_type="sparse", generations=_RL_GENERATIONS, anchor_games=16)


def _holds_only_bundled_games(manifest_file: Path) -> bool:
    if not is_record(manifest_file, Manifest):
        return False
    sources = read_record(manifest_file, Manifest).current
    return all(Path(source.name).name == bundled_games().name for source in sources)


def _claim_folder(folder: Path, steps: int | None) -> None:
    """Claim the names of all stages at once. A later stage would otherwise refuse only after minutes of work."""
    claim([folder / "data" / MANIFEST], _holds_only_bundled_games)
    RunFiles(folder / "run").claim_all(steps or math.inf)
    record = claim_run(folder / _RL_FOLDER, _RL_GENERATIONS, writes_logs=True)
    claim_checkpoints(folder / _RL_FOLDER, is_new_run=record is None)


def run_demo(folder: Path, steps: int | None = None) -> DemoResult:
    """Run every stage in `folder`. Training takes `steps` steps, or else the time that the preset `demo` gives it."""
    data = folder / "data"
    run = folder / "run"
    config = load_config("demo", [f"total_it={steps}"] if steps else [])
    config.export_dir = run
    _claim_folder(folder, steps)

    log.info("Converting the bundled games. The first run also compiles the kernels, which takes a while.")
    converted = PGN2PlanesConverter(dataset_type="auto", pgn_dir=bundled_games(), data_dir=data).convert()
    log.info("%s holds %d games with %d positions.", data, converted.games, converted.positions)
    trained = train_and_export(data, config)

    log.info("Playing a match against the untrained network.")
    trained_player = PlayerSpec(str(run / INT8_FILE), nodes=_MATCH_NODES)
    untrained_player = PlayerSpec(str(run / NETWORK_FILE), nodes=_MATCH_NODES)
    match = run_match(trained_player, untrained_player, MatchSettings(games=_MATCH_GAMES))

    log.info("A sparse network now learns from nothing, by playing itself.")
    rl_result = run_rl(_short_rl_config(folder / _RL_FOLDER))
    return {"data": str(data), "games": converted.games, **trained, "rl": rl_result, "match": match}
