"""What `selfplay` does: play for a learner, or make a dataset with one model."""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from crazyengine.errors import InputError
from crazyengine.model_paths import BUNDLED, INT8_FILE, MODEL_FILE
from DeepCrazyhouse.cluster import Cluster, open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.rl.config import MACHINE_KEYS, RLConfig
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.record import RL_FILE, RLRecord
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on
from DeepCrazyhouse.rl.selfplay.to_dataset import _deadline, _speed
from DeepCrazyhouse.storage import read_record

_PACE_KEYS = {*MACHINE_KEYS, "parallel_games", "games_per_part"}
_POLL_SECONDS = 1.0
_PATIENCE_SECONDS = 180  # for a learner that is started at the same time, and may have to compile first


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
