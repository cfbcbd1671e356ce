"""The command `selfplay MODEL -o DATA`, which fills a dataset with the games of one model."""

import math
import time
import zlib
from pathlib import Path
from typing import TypedDict

from crazyengine.errors import InputError
from crazyengine.model_paths import model_file
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.game_store import GameStore, open_store
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.kinds.table import kind_of_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.rl.resolution import machine_of, preset_of
from DeepCrazyhouse.rl.selfplay.config import HARDWARE_KEYS, SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.game_record import SelfPlaySummary, summarize
from DeepCrazyhouse.rl.selfplay.player import GameRequest, TimeLimit
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on

# These settings change how fast games are made, but not what kind of games they are.
_SPEED_KEYS = {*HARDWARE_KEYS, "parallel_games", "games_per_part"}
_HASH_DIGITS = 8


class Balance(TypedDict):
    """What a variant's designer wants to know of some games."""

    white_score: float  # White's share of the points.
    draw_share: float
    mean_plies: float


class DatasetResult(SelfPlaySummary, Balance):
    """The inherited counts include the games that earlier commands played with this model and these settings."""

    new_games: int
    seconds: float
    evaluations_per_second: float


def _source_name(model: Path, config: SelfPlayConfig) -> str:
    """The name under which a dataset keeps the games of this model file and these settings."""
    model_hash = content_name(model.read_bytes())[:_HASH_DIGITS]
    settings = config.model_dump_json(exclude=_SPEED_KEYS, exclude_defaults=True)
    return f"self-play of {model_hash} with {settings}"


def make_games(
    model: Path,
    data: Path,
    config: SelfPlayConfig,
    games: int | None,
    minutes: float | None,
    ray: str | None = None,
    layout: str | None = None,
) -> DatasetResult:
    """Add to the dataset `data` until it holds `games` games of this model and these settings.

    No game starts after `minutes`. With the address `ray`, the games are played on that cluster.
    """
    if "precision" in config.given():
        raise InputError("precision chooses among a run's networks. Here, name the model that is to play.")
    config.warn_of_unused(config.given())
    file = model_file(model)
    network = read_model(file, layout=layout)
    kind = kind_of_model(network)
    config = SelfPlayConfig.picked_from(preset_of(kind) | config.given() | machine_of(config, kind))
    source = _source_name(file, config)
    variant = models.layout_of(network).variant
    playable_variants(variant)  # It raises InputError for a variant that the engine cannot play.
    if models.metadata(network)["precision"] == "int8":
        if config.context not in ("auto", CPU):
            raise InputError(f"{file} is int8, which runs on the CPU. For {config.context}, name the float32 model.")
        config = config.model_copy(update={"precision": "int8"})

    with open_store(data, variant, config.val_share) as store, open_cluster(ray, config.cpu_count) as cluster:
        player = self_play_on(cluster, config, variant)
        start_time = time.monotonic()
        deadline = start_time + 60 * (minutes or math.inf)
        games_before = store.source(source).games
        with progress_bar("playing", total=games, initial=games_before, unit="game") as bar:

            def store_part(part: Games) -> None:
                store.add(source, part)
                bar.update(len(part))

            if games is None or games > games_before:
                request = GameRequest(
                    name=file.name,
                    # The count is in the seed, so that a continued dataset does not repeat its games.
                    seed=[zlib.crc32(source.encode()), games_before, *config.extra_entropy()],
                    store=store_part,
                    games=None if games is None else games - games_before,
                    goes_on=lambda: time.monotonic() < deadline,
                    time_limit=TimeLimit.of_run(minutes, deadline),
                )
                player.play_model(network, request)
        summary = summarize(store, source)
        balance = _balance(store, source)
    seconds = time.monotonic() - start_time
    return {
        **summary,
        **balance,
        "new_games": summary["games"] - games_before,
        "seconds": seconds,
        "evaluations_per_second": player.evaluations / seconds,
    }


def _balance(store: GameStore, source_name: str) -> Balance:
    source = store.source(source_name)
    games = max(source.games, 1)
    white_wins = sum(part.results["1-0"] for part in source.parts)
    draws = sum(part.results["1/2-1/2"] for part in source.parts)
    plies = sum(int(store.read(part).lengths.sum()) for part in source.parts)
    return {"white_score": (white_wins + draws / 2) / games, "draw_share": draws / games, "mean_plies": plies / games}
