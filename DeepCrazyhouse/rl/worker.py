"""The command `selfplay RUN`, which plays games for a run of `rl`.

The process that runs `rl` is called the learner. A worker shares only the run's folder with it: the worker reads the
settings in rl.json and the best network in model.onnx, and puts its games into the inbox. It looks at the folder every
second. When anything has changed, it finishes the games in progress and goes on with the new network and settings.
"""

import math
import secrets
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from crazyengine.errors import InputError
from crazyengine.kinds import find_layout
from crazyengine.model_paths import BUNDLED, BUNDLED_PREFIX, MODEL_FILE
from DeepCrazyhouse.cluster import Cluster, open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.kinds.table import kind_of_layout
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.rl.config import BYTES_PER_GB, LoopSettings
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.record import BEST_MODEL_FILES, RL_FILE, read_rl_record
from DeepCrazyhouse.rl.resolution import machine_of
from DeepCrazyhouse.rl.selfplay.config import HARDWARE_KEYS, SelfPlayConfig
from DeepCrazyhouse.rl.selfplay.player import CONTINUOUS_DELIVERY_SECONDS, GameRequest, SelfPlay, TimeLimit
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on

_POLL_SECONDS = 1.0
_LEARNER_START_SECONDS = 180  # A learner that is started with its workers may have to compile its kernels first.


class WorkerResult(TypedDict):
    games: int
    seconds: float
    evaluations_per_second: float


class _RunStatus(NamedTuple):
    """What a worker sees when it looks at the run's folder."""

    model_version: tuple[int, int]  # The inode and the time of model.onnx change with each promotion.
    settings: dict[str, Any]
    should_stop: bool  # The learner has finished, or the worker's time is up.
    inbox_is_full: bool


class _SelfPlayWorker:
    def __init__(self, run: Path, overrides: Mapping[str, Any], minutes: float | None, cluster: Cluster | None) -> None:
        self._run = run
        self._cluster = cluster
        self._inbox = Inbox(run)
        self._deadline = time.monotonic() + 60 * (minutes or math.inf)
        self._time_limit = TimeLimit.of_run(minutes, self._deadline)
        record = read_rl_record(run)
        self._variant = record.variant
        kind = kind_of_layout(find_layout(record.layout, record.variant))
        self._overrides = {**overrides, **machine_of(SelfPlayConfig(**overrides), kind)}
        self._status_time = time.monotonic()
        self._status = self._read_status()
        self._player: SelfPlay | None = None
        self.games = 0
        self.evaluations = 0

    def work(self, max_games: int | None) -> None:
        """Play until the learner has finished, the time is up, or `max_games` have been delivered."""
        with progress_bar("playing", total=max_games, unit="game") as bar:

            def deliver(part: Games) -> None:
                self._inbox.put(part)
                self.games += len(part)
                bar.update(len(part))

            while self.games < (max_games or math.inf):
                status = self._recent_status()
                if status.should_stop:
                    break
                if status.inbox_is_full:
                    bar.set_postfix_str("waiting for the learner to take the games")
                    time.sleep(_POLL_SECONDS)
                else:
                    bar.set_postfix_str("", refresh=False)
                    games_left = max_games - self.games if max_games else None
                    self._play_until_status_changes(status, games_left, deliver)

    def _read_status(self) -> _RunStatus:
        record = read_rl_record(self._run)
        model = (self._run / MODEL_FILE).stat()
        max_inbox_bytes = LoopSettings.picked_from(record.settings).max_disk_gb * BYTES_PER_GB
        return _RunStatus(
            model_version=(model.st_ino, model.st_mtime_ns),
            settings=record.settings,
            should_stop=record.finished or time.monotonic() >= self._deadline,
            inbox_is_full=self._inbox.size() > max_inbox_bytes,
        )

    def _recent_status(self) -> _RunStatus:
        """Return the run's status. The threads ask before every game, so the folder is read only now and then."""
        if time.monotonic() - self._status_time >= _POLL_SECONDS:
            self._status_time = time.monotonic()
            self._status = self._read_status()
        return self._status

    def _player_for(self, run_settings: Mapping[str, Any]) -> SelfPlay:
        """Return a player with the run's settings. It is kept, with its threshold of resigning, until they change."""
        of_the_run = {key: value for key, value in run_settings.items() if key not in HARDWARE_KEYS}
        config = SelfPlayConfig.picked_from(of_the_run | self._overrides)
        if self._player is None or self._player.config != config:
            self._player = self_play_on(self._cluster, config, self._variant)
        return self._player

    def _play_until_status_changes(
        self, status: _RunStatus, max_games: int | None, deliver: Callable[[Games], None]
    ) -> None:
        player = self._player_for(status.settings)
        model = read_model(self._run / BEST_MODEL_FILES[player.precision()])
        request = GameRequest(
            name=f"generation {models.metadata(model)['generation']}",
            # Workers do not know of each other, so only a random seed keeps them from playing the same games.
            seed=[secrets.randbits(64)],
            store=deliver,
            games=max_games,
            goes_on=lambda: self._recent_status() == status,
            delivery_seconds=CONTINUOUS_DELIVERY_SECONDS if status.settings.get("continuous") else None,
            time_limit=self._time_limit,
        )
        evaluations_before = player.evaluations
        player.play_model(model, request)
        self.evaluations += player.evaluations - evaluations_before


def _refuse_a_model(run: Path) -> None:
    """Raises InputError if the user named a model and forgot -o. The worker would otherwise wait for a learner."""
    is_bundled = run == Path(BUNDLED.name) or str(run).startswith(BUNDLED_PREFIX)
    is_model_file = run.suffix in (".onnx", ".params") or run.is_file() or is_bundled
    has_model = (run / MODEL_FILE).exists()
    if (is_model_file or has_model) and not (run / RL_FILE).exists():
        raise InputError(f"{run} is not a run of `rl`. To make a dataset with a model, give -o DATA.")


def _has_started(run: Path) -> bool:
    """Whether the run has begun and not finished. This stays true if its learner crashes, since it may come back."""
    return (run / MODEL_FILE).exists() and not read_rl_record(run).finished


def _wait_for_learner(run: Path) -> None:
    deadline = time.monotonic() + _LEARNER_START_SECONDS
    if not _has_started(run):
        log.warning("Waiting for `rl -o %s` to start.", run)
    while not _has_started(run):
        if time.monotonic() > deadline:
            raise InputError(f"No `rl` has started in {run}.")
        time.sleep(_POLL_SECONDS)


def work_for_run(
    run: Path, overrides: Mapping[str, Any], games: int | None, minutes: float | None, ray: str | None = None
) -> WorkerResult:
    """Play with the run's best network until the learner has finished, or `games` or `minutes` is reached.

    The settings are the run's, with `overrides` on top. With the address `ray`, the games are played on that cluster.
    """
    cores = SelfPlayConfig(**overrides).cpu_count
    _refuse_a_model(run)
    claim([Inbox(run).folder], Path.is_dir)
    _wait_for_learner(run)
    with open_cluster(ray, cores) as cluster:
        start_time = time.monotonic()
        worker = _SelfPlayWorker(run, overrides, minutes, cluster)
        worker.work(games)
    seconds = time.monotonic() - start_time
    return WorkerResult(games=worker.games, seconds=seconds, evaluations_per_second=worker.evaluations / seconds)
