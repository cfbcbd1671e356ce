"""What `selfplay` does: play for a learner, or make a dataset with one model."""

import math
import secrets
import time
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crazyengine.errors import InputError
from crazyengine.model_paths import BUNDLED, INT8_FILE, MODEL_FILE, model_file
from crazyengine.rules.variants import playable
from DeepCrazyhouse.cluster import Cluster, open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.devices import CPU
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.files import read_model
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.rl.config import MACHINE_KEYS, RLConfig, SelfPlayConfig
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.record import RL_FILE, RLRecord
from DeepCrazyhouse.rl.selfplay.game_record import summarize
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on
from DeepCrazyhouse.storage import read_record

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
    playable(variant)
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


class _News(NamedTuple):
    """What a worker knows of its run."""

    model: tuple[int, int]  # changes with each promotion
    settings: dict[str, Any]
    is_over: bool
    is_full: bool


class _Worker:
    def __init__(self, run: Path, overrides: Mapping[str, Any], minutes: float | None, cluster: Cluster | None) -> None:
        self._cluster = cluster
        self._run, self._overrides, self._inbox, self._deadline = run, overrides, Inbox(run), _deadline(minutes)
        self._variant = read_record(run / RL_FILE, RLRecord).variant
        self._looked, self._latest = time.monotonic(), self._look()
        self._player: SelfPlay | None = None
        self.games = self.evaluations = 0

    def _look(self) -> _News:
        record, model = read_record(self._run / RL_FILE, RLRecord), (self._run / MODEL_FILE).stat()
        return _News(
            (model.st_ino, model.st_mtime_ns),
            record.settings,
            record.finished or time.monotonic() >= self._deadline,
            self._inbox.size() > 1e9 * RLConfig(**record.settings).max_disk_gb,
        )

    def _news(self) -> _News:
        if time.monotonic() - self._looked >= _POLL_SECONDS:
            self._looked, self._latest = time.monotonic(), self._look()
        return self._latest

    def _play_until_news(self, news: _News, count: int | None, keep: Callable[[Games], None]) -> None:
        keys = news.settings.keys() & SelfPlayConfig.model_fields.keys() - MACHINE_KEYS
        config = SelfPlayConfig(**{**{key: news.settings[key] for key in keys}, **self._overrides})
        if self._player is None or self._player.config != config:
            self._player = self_play_on(self._cluster, config, self._variant)
        model = read_model(self._run / (INT8_FILE if self._player.precision() == "int8" else MODEL_FILE))
        name, before = f"generation {models.metadata(model)['generation']}", self._player.evaluations
        # Workers do not know of each other, so only chance can keep their games apart.
        self._player.play_model(
            model, GameRequest(name, [secrets.randbits(64)], keep, count, lambda: self._news() == news)
        )
        self.evaluations += self._player.evaluations - before

    def work(self, games: int | None) -> None:
        with progress_bar("playing", total=games, unit="game") as bar:

            def keep(part: Games) -> None:
                self._inbox.put(part)
                self.games += len(part)
                bar.update(len(part))

            while self.games < (games or math.inf) and not (news := self._news()).is_over:
                bar.set_postfix_str("waiting for the learner to take the games" * news.is_full, False)
                if news.is_full:
                    bar.refresh()
                    time.sleep(_POLL_SECONDS)
                else:
                    self._play_until_news(news, games and games - self.games, keep)


def _has_learner(run: Path) -> bool:
    """Or had one that crashed, and is expected back."""
    return (run / MODEL_FILE).exists() and not read_record(run / RL_FILE, RLRecord).finished


def work_for_run(
    run: Path, overrides: Mapping[str, Any], games: int | None, minutes: float | None, ray: str | None = None
) -> dict[str, Any]:
    """Play with the run's best network and settings, until the learner has finished or a limit is reached."""
    cores = SelfPlayConfig(**overrides).cpu_count
    is_model = run.suffix in (".onnx", ".params") or run.is_file() or (run / MODEL_FILE).exists()
    is_model |= run == Path(BUNDLED.name)
    if is_model and not (run / RL_FILE).exists():
        raise InputError(f"{run} is not a run of `rl`. To make a dataset with a model, give -o DATA.")
    claim([Inbox(run).folder], Path.is_dir)
    patience = time.monotonic() + _PATIENCE_SECONDS
    if not _has_learner(run):
        log.warning("Waiting for `rl -o %s` to start.", run)
    while not _has_learner(run):
        if time.monotonic() > patience:
            raise InputError(f"No `rl` has started in {run}.")
        time.sleep(_POLL_SECONDS)
    with open_cluster(ray, cores) as cluster:
        began, worker = time.monotonic(), _Worker(run, overrides, minutes, cluster)
        worker.work(games)
    return {"games": worker.games, **_speed(worker.evaluations, began)}
