"""Making a dataset by self-play."""

import math
import time
import zlib
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError
from crazyengine.model_paths import model_file
from crazyengine.rules.variants import playable_variants
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.rl.config import MACHINE_KEYS
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import summarize
from DeepCrazyhouse.rl.selfplay.player import GameRequest
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on

_PACE_KEYS = {*MACHINE_KEYS, "parallel_games", "games_per_part"}
_POLL_SECONDS = 1.0
_PATIENCE_SECONDS = 180  # for a learner that is started at the same time, and may have to compile first


def _deadline(minutes: float | None) -> float:
    return time.monotonic() + 60 * (minutes or math.inf)


def make_games(
    model: Path,
    data: Path,
    config: SelfPlayConfig,
    games: int | None,
    minutes: float | None,
    ray: str | None = None,
    layout: str | None = None,
) -> dict[str, Any]:
    """Add to a dataset until it holds `games` of this model and these settings."""
    if "precision" in config.model_fields_set:
        raise InputError("precision chooses among a run's networks. Here, name the model that is to play.")
    file, settings = model_file(model), config.model_dump_json(exclude=_PACE_KEYS, exclude_defaults=True)
    network, mark = read_model(file, layout=layout), content_name(file.read_bytes())[:8]
    name, variant = f"self-play of {mark} with {settings}", models.layout_of(network).variant
    playable_variants(variant)
    if models.metadata(network)["precision"] == "int8":
        if config.context not in ("auto", CPU):
            raise InputError(f"{file} is int8, which runs on the CPU. For {config.context}, name the float32 model.")
        config = config.model_copy(update={"precision": "int8"})
    with open_store(data, variant, config.val_share) as store, open_cluster(ray, config.cpu_count) as cluster:
        player, began, deadline = self_play_on(cluster, config, variant), time.monotonic(), _deadline(minutes)
        before = store.source(name).games
        with progress_bar("playing", total=games, initial=before, unit="game") as bar:

            def keep(part: Games) -> None:
                store.add(name, part)
                bar.update(len(part))

            if games is None or games > before:
                seed = [zlib.crc32(name.encode()), before, *config.chance()]
                count = games and games - before
                player.play_model(
                    network, GameRequest(file.name, seed, keep, count, lambda: time.monotonic() < deadline)
                )
        summary = summarize(store, name)
    return summary | {"new_games": summary["games"] - before, **_speed(player.evaluations, began)}


def _speed(evaluations: int, began: float) -> dict[str, float]:
    seconds = time.monotonic() - began
    return {"seconds": seconds, "evaluations_per_second": evaluations / seconds}
