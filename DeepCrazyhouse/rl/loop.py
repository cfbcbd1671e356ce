"""The command `rl`, which improves a network one generation after another.

Generation 0 is the starting network, and at first it is also the best network. Each later generation has six stages:

1. selfplay: The best network plays against itself, and the games are added to the run's dataset.
2. train: The previous generation's network is trained on the games of the last few generations, which are called the
   replay window. The result is the contender.
3. export: The contender is saved as this generation's network, in float32 and in int8.
4. arena: The contender plays the gate match against the best network.
5. anchor: The contender plays a match against an opponent that never changes, to measure the run's progress.
6. promote: If the contender scored well enough in the gate match, it becomes the best network.

The record rl.json says which stage is next, and is saved after every stage. A stage can be done twice without harm,
so a run that was killed continues by doing that stage again.

The process that runs this loop is called the learner. Other processes, the workers, may play self-play games for it
and put them into its inbox folder.
"""

import contextlib
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from crazyengine.model_paths import MODEL_FILE
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.store.game_store import GameStore, open_store
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.contender import train_contender, update_folder
from DeepCrazyhouse.rl.game_collector import GameCollector
from DeepCrazyhouse.rl.gate import anchor_match, gate_match, passes_gate
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.model_files import publish, write_generation
from DeepCrazyhouse.rl.record import (
    GAMES_FOLDER,
    LOGS_FOLDER,
    RL_FILE,
    WORK_FOLDER,
    Generation,
    RLRecord,
    Stage,
    model_path,
    source_name,
    stage_after,
)
from DeepCrazyhouse.rl.replay_window import ReplayWindow, training_steps
from DeepCrazyhouse.rl.reporting import RLSummary, describe_generation, describe_rl, tensorboard_scalars
from DeepCrazyhouse.rl.retention import keep_within_limit
from DeepCrazyhouse.rl.run_folder import clear_update
from DeepCrazyhouse.rl.selfplay.game_record import summarize
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on
from DeepCrazyhouse.rl.setup import open_run
from DeepCrazyhouse.storage import sole_writer, write_record
from DeepCrazyhouse.tensorboard import EventLog

_CALIBRATION_POSITIONS = 512  # The ranges of the int8 model are measured on this many positions.
# Starting a training process takes seconds, but a framework never gives memory back. So a process is reused a while.
_GENERATIONS_PER_TRAINING_PROCESS = 8

# These three apply to a run that is limited by `minutes`.
_TIME_SAFETY_FACTOR = 0.9  # Only this share of the remaining time is planned with.
_MIN_LAST_GENERATION = 0.3  # A generation begins only if it can play for this share of the previous one's time.
_MIN_SELFPLAY_SECONDS = 1  # A generation that has begun may always start games for this long.


class RLResult(RLSummary):
    model: str  # the path of the best network


def run_rl(
    config: RLConfig, init: Path | None = None, variant: str | None = None, plays: bool = True, ray: str | None = None
) -> RLResult:
    """Begin or continue the run in `config.export_dir`. A new run starts from the model `init`, or random weights.

    If `plays` is False, all games come from workers. With the address `ray`, the learner's games are played on that
    cluster.
    """
    run = config.export_dir
    with sole_writer(run), ProcessPool("training", preload=train_contender.__module__) as training_process:
        record = open_run(config, init, variant)
        if record.in_progress:
            generation = record.in_progress
            log.info("Continuing %s at the stage %s of generation %d.", run, generation.stage, generation.number)
        elif record.generations:
            log.info("Continuing %s after generation %d.", run, record.generations[-1].number)
        with (
            open_store(run / GAMES_FOLDER, record.variant, config.val_share) as store,
            open_cluster(ray, config.cpu_count) as cluster,
        ):
            player = self_play_on(cluster, config, record.variant) if plays else None
            _Learner(config, record, store, training_process, player).run()
    return {**describe_rl(run), "model": str(run / MODEL_FILE)}


class _Learner:
    """Takes the generations of a run through their stages. Without a `player`, it waits for the workers' games."""

    def __init__(
        self,
        config: RLConfig,
        record: RLRecord,
        store: GameStore,
        training_process: ProcessPool,
        player: SelfPlay | None,
    ) -> None:
        self._config = config
        self._record = record
        self._store = store
        self._training_process = training_process
        self._player = player
        self._folder = config.export_dir
        self._inbox = Inbox(self._folder)
        self._latest_window: ReplayWindow | None = None
        self._time_counted_until = time.monotonic()

    def run(self) -> None:
        """Work until the run has the number of generations, or has used the minutes, that it was given."""
        record = self._record
        self._save_record()
        publish(self._folder, record)  # A crash may have interrupted a promotion.
        while len(record.done) < (self._config.generations or math.inf):
            if not record.in_progress:
                if not self._has_time_for_another_generation():
                    break
                record.generations.append(Generation(number=len(record.generations) + 1))
            generation = record.generations[-1]
            if generation.stage == "selfplay":
                self._collect_games(generation)
                if not generation.selfplay["games"]:
                    self._count_time(generation)
                    break  # The run's time has passed before any worker delivered a game.
                self._finish_stage(generation)
            self._run_stages_after_selfplay(generation)
            log.info("%s", describe_generation(generation))
        record.finished = True
        self._save_record()

    def _run_stages_after_selfplay(self, generation: Generation) -> None:
        methods: dict[Stage, Callable[[Generation], None]] = {
            "train": self._train_contender,
            "export": self._export_contender,
            "arena": self._play_gate_match,
            "anchor": self._play_anchor_match,
            "promote": self._promote_and_clean_up,
        }
        while generation.stage is not None:
            methods[generation.stage](generation)
            self._finish_stage(generation)

    def _finish_stage(self, generation: Generation) -> None:
        assert generation.stage is not None
        self._count_time(generation)
        generation.stage = stage_after(generation.stage)
        self._save_record()

    # The six stages follow, in their order.

    def _collect_games(self, generation: Generation) -> None:
        """Store games, from this process and from workers, until the generation has enough or its time is up."""
        games_wanted = self._config.games_per_generation
        source = source_name(generation.number)
        deadline = time.monotonic() + self._selfplay_seconds_left()
        self._training_process.start()  # It does its slow imports while the games are played.
        with progress_bar(f"generation {generation.number}", total=games_wanted, unit="game", leave=False) as bar:

            def record_progress(new_games: int) -> None:
                bar.update(new_games)
                self._count_time(generation)
                self._save_record()

            collector = GameCollector(
                store=self._store,
                source=source,
                inbox=self._inbox,
                games_wanted=games_wanted,
                on_new_games=record_progress,
            )
            collector.store_games()  # This also counts the games that were stored before an interruption.
            if self._player is None:
                collector.wait_for_workers(deadline)
            elif collector.games_missing > 0:
                self._play_missing_games(self._player, generation, collector, deadline)
        generation.selfplay = cast("dict[str, int]", summarize(self._store, source))

    def _play_missing_games(
        self, player: SelfPlay, generation: Generation, collector: GameCollector, deadline: float
    ) -> None:
        best = self._record.best.number
        model = read_model(model_path(self._folder, best, player.precision()))
        last_start = max(deadline, time.monotonic() + _MIN_SELFPLAY_SECONDS)
        request = GameRequest(
            name=f"generation {best}",
            # The count is in the seed, so that a continued generation does not repeat its games.
            seed=[generation.number, collector.games_missing, *self._config.extra_entropy()],
            store=collector.store_games,
            games=collector.games_missing,
            goes_on=lambda: collector.needs_more_games(last_start),
        )
        player.play_model(model, request)

    def _train_contender(self, generation: Generation) -> None:
        """Train in a child process, which leaves the contender in the generation's folder under work/."""
        config = self._config
        window = self._replay_window(generation)
        counts = generation.selfplay
        generation.steps = training_steps(config, games=counts["games"], positions=counts["positions"])
        done = self._record.done
        train_config = config.training(
            total_it=generation.steps,
            seed=config.seed + generation.number,
            k_steps_initial=done[-1].k_steps if done else 0,
            export_dir=self._update_folder(generation),
            log_metrics_to_tensorboard=False,
        )
        # Training goes on from the previous generation even if that failed the gate, so that no training is lost.
        previous_network = model_path(self._folder, generation.number - 1)
        # The window holds both the training games and the validation games.
        result = self._training_process.call(train_contender, previous_network, window, window, train_config)
        generation.k_steps = result.k_steps
        generation.samples = generation.steps * config.batch_size
        if generation.number % _GENERATIONS_PER_TRAINING_PROCESS == 0:
            self._training_process.close()

    def _export_contender(self, generation: Generation) -> None:
        contender = read_model(self._update_folder(generation))
        generation.metrics = json.loads(models.metadata(contender)["validation"])
        samples = self._replay_window(generation).sample_positions("train", _CALIBRATION_POSITIONS)
        calibration_planes = models.layout_of(contender).encode(samples.positions)
        write_generation(self._folder, generation.number, contender, calibration_planes)

    def _play_gate_match(self, generation: Generation) -> None:
        best = self._record.best
        generation.chained_elo = best.chained_elo
        if self._config.arena_games:
            generation.arena = gate_match(self._config, generation.number, best=best.number)
            generation.chained_elo += generation.arena.elo

    def _play_anchor_match(self, generation: Generation) -> None:
        if self._config.anchor_games:
            generation.anchor = anchor_match(self._config, generation.number)

    def _promote_and_clean_up(self, generation: Generation) -> None:
        if passes_gate(self._config, generation.arena):
            generation.promoted = True
        # The record is saved before the best network's files change, because every start makes them follow it.
        self._save_record()
        publish(self._folder, self._record)
        clear_update(self._folder, generation.number)
        keep_within_limit(self._folder, self._store, self._record, self._config.max_disk_gb)
        if self._config.log_metrics_to_tensorboard:
            self._log_to_tensorboard(generation)

    # The stages share the methods below.

    def _save_record(self) -> None:
        write_record(self._folder / RL_FILE, self._record)

    def _update_folder(self, generation: Generation) -> Path:
        return update_folder(self._folder / WORK_FOLDER, generation.number)

    def _replay_window(self, generation: Generation) -> ReplayWindow:
        """Two stages need the window. It is built only once, because drawing its supervised games takes time."""
        if self._latest_window is None or self._latest_window.generation != generation.number:
            self._latest_window = ReplayWindow(self._store.folder, generation.number, self._config)
        return self._latest_window

    def _log_to_tensorboard(self, generation: Generation) -> None:
        # If a generation is logged again after a crash, the new file replaces its earlier points.
        events = EventLog(self._folder / LOGS_FOLDER, generation.number, file_suffix=f".{generation.number:04d}")
        with contextlib.closing(events):
            events.add_scalars(tensorboard_scalars(generation), generation.number)

    def _count_time(self, generation: Generation) -> None:
        """Add the time since the last call to the generation's current stage."""
        assert generation.stage is not None
        now = time.monotonic()
        elapsed = now - self._time_counted_until
        generation.seconds[generation.stage] = generation.seconds.get(generation.stage, 0) + elapsed
        self._time_counted_until = now

    def _has_time_for_another_generation(self) -> bool:
        done = self._record.done
        if not done:
            return True
        # A learner that does not play cannot make a generation smaller, because the workers set the pace.
        smallest_share = _MIN_LAST_GENERATION if self._player else 1
        return self._selfplay_seconds_left() > smallest_share * done[-1].seconds["selfplay"]

    def _selfplay_seconds_left(self) -> float:
        """How long self-play may go on, so that the generation's other stages still fit into the run's minutes.

        The previous generation gives the estimate. Training takes longer with more games, so it keeps its ratio to
        self-play. The other stages take the same time as before. The first generation gives self-play half the time.
        """
        record = self._record
        previous = record.done[-1].seconds if record.done else {"selfplay": 1.0, "train": 1.0}
        selfplay_share = previous["selfplay"] / (previous["selfplay"] + previous["train"])
        other_stages = sum(seconds for stage, seconds in previous.items() if stage not in ("selfplay", "train"))
        run_seconds = 60 * (self._config.minutes or math.inf)
        used = sum(generation.total_seconds for generation in record.done)
        already_played = record.in_progress.seconds.get("selfplay", 0) if record.in_progress else 0
        return _TIME_SAFETY_FACTOR * (run_seconds - used - other_stages) * selfplay_share - already_played
