"""The command `rl`, which improves a network one generation after another.

Generation 0 is the starting network, and at first it is also the best network. Each later generation has six stages:

1. selfplay: The best network plays against itself, and the games are added to the run's dataset.
2. train: The previous generation's network is trained on the games of the last few generations, which are called the
   replay window. The result is the contender.
3. export: The contender is saved as this generation's network, in float32 and in int8.
4. arena: The contender plays the gate match against the best network, and one against a trained start.
5. anchor: The contender plays a match against an opponent that never changes, to measure the run's progress.
6. promote: If the contender scored well enough in those matches, it becomes the best network.

With the setting `continuous`, which a sparse network has by default, nearly all training happens during the first
stage. `UpdateTrainer` and `ContinuousTrainer` have the same methods, one for each point at which either has work.

The record rl.json says which stage is next, and is saved after every stage. A stage can be done twice without harm,
so a run that was killed continues by doing that stage again.

The process that runs this loop is called the learner. Other processes, the workers, may play self-play games for it
and put them into its inbox folder.
"""

import contextlib
import json
import math
import time
from pathlib import Path
from typing import cast

from crazyengine.cores import usable_cores
from crazyengine.model_paths import MODEL_FILE
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.game_store import open_store
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.continuous_trainer import ContinuousTrainer, ScalarLog
from DeepCrazyhouse.rl.game_collector import GameCollector
from DeepCrazyhouse.rl.gate import gate_match, is_promoted, passes_gate, play_anchor, start_match
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.model_files import publish, write_generation
from DeepCrazyhouse.rl.record import (
    GAMES_FOLDER,
    LOGS_FOLDER,
    RL_FILE,
    Generation,
    RLRecord,
    model_path,
    read_rl_record,
    source_name,
)
from DeepCrazyhouse.rl.reporting import RLSummary, describe_generation, describe_rl, tensorboard_scalars
from DeepCrazyhouse.rl.resolution import RunSettings, with_stored_settings
from DeepCrazyhouse.rl.retention import keep_within_limit
from DeepCrazyhouse.rl.selfplay.game_record import summarize
from DeepCrazyhouse.rl.selfplay.player import (
    CONTINUOUS_DELIVERY_GAMES,
    CONTINUOUS_DELIVERY_SECONDS,
    GameRequest,
    SelfPlay,
    TimeLimit,
)
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on
from DeepCrazyhouse.rl.setup import open_run
from DeepCrazyhouse.rl.timing import games_of_generation, has_time_for_another_generation, selfplay_seconds_left
from DeepCrazyhouse.rl.update_trainer import UpdateTrainer
from DeepCrazyhouse.storage import RecordFile, sole_writer
from DeepCrazyhouse.tensorboard import EventLog

_MIN_SELFPLAY_SECONDS = 1  # A generation that has begun may always start games for this long.


class RLResult(RLSummary):
    model: str  # the path of the best network


def run_rl(
    request: RLConfig, init: Path | None = None, variant: str | None = None, plays: bool = True, ray: str | None = None
) -> RLResult:
    """Begin or continue the run in `request.export_dir`. A new run starts from the model `init`, or random weights.

    If `plays` is False, all games come from workers. With the address `ray`, the learner's games are played on that
    cluster.
    """
    run = request.export_dir
    with contextlib.ExitStack() as stack:
        stack.enter_context(sole_writer(run))
        if is_record(run / RL_FILE, RLRecord):
            request = with_stored_settings(request, read_rl_record(run))
        cluster = stack.enter_context(open_cluster(ray, request.cpu_count))
        cores = cluster.cores() if cluster else request.cpu_count or usable_cores()
        cluster_has_gpu = cluster is not None and any(node.gpus for node in cluster.nodes())
        record = open_run(request, init, variant, cores if plays else 1, cluster_has_gpu)
        settings = RunSettings.of(record.settings, run)
        if record.in_progress:
            generation = record.in_progress
            log.info("Continuing %s at the stage %s of generation %d.", run, generation.stage, generation.number)
        elif record.generations:
            log.info("Continuing %s after generation %d.", run, record.generations[-1].number)

        player = self_play_on(cluster, settings.selfplay, record.variant) if plays else None
        _Learner(settings, record, player, stack).run()
    return {**describe_rl(run), "model": str(run / MODEL_FILE)}


def _open_scalar_log(settings: RunSettings, record: RLRecord, stack: contextlib.ExitStack) -> ScalarLog:
    """Return the function that writes to TensorBoard. Points that a crash has undone are hidden there."""
    if not settings.training.log_metrics_to_tensorboard:
        return lambda _scalars, _step: None
    # Continuous training also logs by its steps, which outnumber the generations.
    logged = sum(each.steps for each in record.generations) if settings.loop.continuous else len(record.done)
    events = EventLog(settings.folder / LOGS_FOLDER, logged + 1, file_suffix=f".{len(record.done) + 1:04d}")
    stack.callback(events.close)
    return events.add_scalars


class _Learner:
    """Takes the generations of a run through their stages. Without a `player`, it waits for the workers' games.

    What it opens is closed by `stack`.
    """

    def __init__(
        self, settings: RunSettings, record: RLRecord, player: SelfPlay | None, stack: contextlib.ExitStack
    ) -> None:
        self._settings = settings
        self._loop = settings.loop
        self._record = record
        self._player = player
        self._folder = settings.folder
        store = open_store(self._folder / GAMES_FOLDER, record.variant, settings.selfplay.val_share)
        self._store = stack.enter_context(store)
        self._log_scalars = _open_scalar_log(settings, record, stack)
        self._trainer: ContinuousTrainer | UpdateTrainer
        if settings.loop.continuous:
            self._trainer = ContinuousTrainer(
                settings, record, self._store, self._log_scalars, stack, shares_cores=bool(player and player.is_local)
            )
        else:
            self._trainer = UpdateTrainer(settings, record, stack)
        self._record_file = RecordFile(self._folder / RL_FILE)
        self._inbox = Inbox(self._folder)
        self._time_counted_until = time.monotonic()

    def run(self) -> None:
        """Work until the run has the number of generations, or has used the minutes, that it was given."""
        record = self._record
        self._save_record()
        publish(self._folder, record)  # A crash may have interrupted a promotion.
        done_before = len(record.done)
        while len(record.done) < (self._loop.generations or math.inf):
            if not record.in_progress:
                if not has_time_for_another_generation(self._loop, record, learner_plays=self._player is not None):
                    break
                record.generations.append(Generation(number=len(record.generations) + 1))
                self._save_record()
            generation = record.generations[-1]
            self._trainer.begin(generation)
            if generation.stage == "selfplay":
                self._collect_games(generation)
                if not generation.selfplay["games"]:
                    self._count_time(generation)
                    break  # The run's time has passed before any worker delivered a game.
                self._finish_stage(generation)
            self._run_stages_after_selfplay(generation)
            log.info("%s", describe_generation(generation))
        if len(record.done) == done_before and not record.in_progress:
            log.warning("The run has the length that it was given. Raise --minutes or --generations to go on.")
        record.finished = True
        self._save_record()

    def _run_stages_after_selfplay(self, generation: Generation) -> None:
        methods = {
            "train": self._trainer.train,
            "export": self._export_contender,
            "arena": self._play_gate_match,
            "anchor": self._play_anchor_match,
            "promote": self._promote_and_clean_up,
        }
        while generation.stage is not None:
            methods[generation.stage](generation)
            self._finish_stage(generation)

    def _finish_stage(self, generation: Generation) -> None:
        self._count_time(generation)
        generation.finish_stage()
        self._save_record()

    # The stages follow, in their order. The second is the trainer's.

    def _collect_games(self, generation: Generation) -> None:
        """Store games, from this process and from workers, until the generation has enough or its time is up."""
        settings = self._settings
        games_wanted = games_of_generation(settings.loop, generation.number)
        source = source_name(generation.number)
        deadline = time.monotonic() + selfplay_seconds_left(settings.loop, self._record)
        with progress_bar(f"generation {generation.number}", total=games_wanted, unit="game", leave=False) as bar:

            def learn(games: Games) -> None:
                bar.update(len(games))
                self._count_time(generation)
                began = time.monotonic()
                self._trainer.learn(generation, games)
                generation.add_work_during_selfplay("train", time.monotonic() - began)

            def record_progress(storing_seconds: float) -> None:
                generation.add_work_during_selfplay("store", storing_seconds)
                self._count_time(generation)
                if self._record_file.is_due:
                    self._save_record()

            collector = GameCollector(
                store=self._store,
                source=source,
                inbox=self._inbox,
                games_wanted=games_wanted,
                games_per_part=settings.selfplay.games_per_part,
                hold_seconds=settings.training.checkpoint_seconds if settings.loop.continuous else 0,
                on_games=learn,
                on_stored=record_progress,
            )
            bar.update(collector.games)
            collector.take_workers_games()
            if self._player is None:
                collector.wait_for_workers(deadline)
            elif collector.games_missing > 0:
                try:
                    self._play_missing_games(self._player, generation, collector, deadline)
                finally:
                    collector.store_held_games()
        generation.selfplay = cast("dict[str, int]", summarize(self._store, source))

    def _play_missing_games(
        self, player: SelfPlay, generation: Generation, collector: GameCollector, deadline: float
    ) -> None:
        best = self._record.best.number
        last_start = max(deadline, time.monotonic() + _MIN_SELFPLAY_SECONDS)
        request = GameRequest(
            name=f"generation {best}",
            # The count is in the seed, so that a continued generation does not repeat its games.
            seed=[generation.number, collector.games_missing, *self._settings.selfplay.extra_entropy()],
            store=collector.take_own_games,
            games=collector.games_missing,
            goes_on=lambda: collector.needs_more_games(last_start),
            rescue=collector.hold,
            time_limit=TimeLimit.of_run(self._loop.minutes, last_start),
        )
        if self._loop.continuous:
            # A delivery changes the weights that play, so the clock must not cut one short in a repeatable run.
            is_repeatable = self._settings.selfplay.is_seeded and self._settings.selfplay.cpu_count == 1
            seconds = math.inf if is_repeatable else CONTINUOUS_DELIVERY_SECONDS
            request = request._replace(delivery_games=CONTINUOUS_DELIVERY_GAMES, delivery_seconds=seconds)
        live_network = self._trainer.live_network()
        if live_network:
            player.play_live(live_network, request._replace(name=f"generation {generation.number} in training"))
        else:
            player.play_model(read_model(model_path(self._folder, best, player.precision())), request)

    def _export_contender(self, generation: Generation) -> None:
        contender, calibration_inputs = self._trainer.contender(generation)
        generation.metrics = json.loads(models.metadata(contender)["validation"])
        write_generation(self._folder, generation.number, contender, calibration_inputs)

    def _play_gate_match(self, generation: Generation) -> None:
        best = self._record.best
        generation.chained_elo = best.chained_elo
        if self._loop.arena_games:
            generation.arena = gate_match(self._settings, generation.number, best=best.number)
            generation.chained_elo += generation.arena.elo
        if self._loop.start_games and passes_gate(self._loop, generation.arena):
            selfplay_games = sum(each.selfplay["games"] for each in self._record.generations)
            generation.start = start_match(self._settings, self._record.variant, generation.number, selfplay_games)

    def _play_anchor_match(self, generation: Generation) -> None:
        if self._loop.anchor_games:
            play_anchor(self._settings, generation, self._record.latest_anchor)

    def _promote_and_clean_up(self, generation: Generation) -> None:
        if is_promoted(self._loop, generation):
            generation.promoted = True
        # The record is saved before the best network's files change, because every start makes them follow it.
        self._save_record()
        publish(self._folder, self._record)
        self._trainer.clean_up(generation)
        keep_within_limit(self._folder, self._store, self._record, self._loop.max_disk_gb, self._loop.anchor)
        self._log_scalars(tensorboard_scalars(generation), generation.number)

    # The stages share the methods below.

    def _save_record(self) -> None:
        self._record_file.save(self._record)

    def _count_time(self, generation: Generation) -> None:
        """Add the time since the last call to the generation's current stage."""
        assert generation.stage is not None
        now = time.monotonic()
        elapsed = now - self._time_counted_until
        generation.seconds[generation.stage] = generation.seconds.get(generation.stage, 0) + elapsed
        self._time_counted_until = now
