"""How many playing cores one sparse learner keeps up with on Ray: python benchmarks/learner.py MODEL [--cores N]

The figure is a player's CPU time for a position over the learner's, which includes talking to Ray, storing, exporting
and the matches. Both have the settings that N cores would get. But the learner is fed with quickly searched games,
because a small machine has no other way to deliver them at a cluster's pace.
"""

import argparse
import tempfile
import time
from pathlib import Path

from crazyengine.model_paths import model_file
from DeepCrazyhouse.cluster import LOCAL
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.kinds.table import read_float32_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.rl.resolution import resolve
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from measuring import show

TIMED_GAMES = 300
FEEDING_SIMULATIONS = 12


def config_for(model: Path, cores: int, folder: Path, games: int) -> RLConfig:
    request = RLConfig(generations=1, games_per_generation=games, cpu_count=1)
    return RLConfig(export_dir=folder, **resolve(request, read_float32_model(model), cores))


def played_per_second(path: Path, config: RLConfig) -> float:
    """The positions of one core that does nothing but play."""
    model = read_model(model_file(path))
    player = SelfPlay(config, models.layout_of(model).variant)
    player.play_model(model, GameRequest(name="", seed=[], store=len, games=1))  # This loads the kernels.
    parts: list[Games] = []
    began = time.process_time()
    player.play_model(model, GameRequest(name="", seed=[], store=parts.append, games=TIMED_GAMES))
    return sum(part.positions for part in parts) / (time.process_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--cores", type=int, default=30)
    parser.add_argument("--games", type=int, default=12_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run_rl(config_for(args.model, args.cores, Path(scratch, "warm-up"), games=20), args.model)
        config = config_for(args.model, args.cores, Path(scratch, "run"), args.games)
        feeding = config.model_copy(update={"simulations": FEEDING_SIMULATIONS})
        began = time.process_time()
        run_rl(feeding, args.model, ray=LOCAL)
        learnt = Dataset(config.export_dir / "games").describe()["positions"] / (time.process_time() - began)
    played = played_per_second(args.model, config)
    show("simulations", config.simulations)
    show("uses_per_position", config.uses_per_position)
    show("one playing core, positions/s", played)
    show("the learner on one core, positions/s", learnt)
    show("playing cores that the learner keeps up with", learnt / played, at_least=args.cores)


if __name__ == "__main__":
    main()
