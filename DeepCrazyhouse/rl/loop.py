"""The loop. Each stage can be done twice without harm, and the record says which is next."""

import json
import math
import time
from pathlib import Path
from typing import Any

from crazyengine.model_paths import MODEL_FILE
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.game_store import GameStore, open_store
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.rl import gate
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.contender import train_contender
from DeepCrazyhouse.rl.inbox import Inbox
from DeepCrazyhouse.rl.model_files import publish, write_generation
from DeepCrazyhouse.rl.record import GAMES, REPLAY, RL_FILE, STAGES, WORK, Generation, RLRecord, model_path, source_name
from DeepCrazyhouse.rl.replay_window import training_steps, write_replay
from DeepCrazyhouse.rl.reporting import describe_generation, describe_rl, write_scalars
from DeepCrazyhouse.rl.retention import keep_within_limit
from DeepCrazyhouse.rl.scratch import clear_replay, clear_update, remove_if_empty, update_folder
from DeepCrazyhouse.rl.selfplay.game_record import summarize
from DeepCrazyhouse.rl.selfplay.player import GameRequest, SelfPlay
from DeepCrazyhouse.rl.selfplay.ray_player import self_play_on
from DeepCrazyhouse.rl.setup import open_run
from DeepCrazyhouse.storage import sole_writer, write_record

_CALIBRATION_POSITIONS = 512
_POLL_SECONDS = 0.5
_UPDATES_PER_CHILD = 8  # starting one takes seconds, but a framework never gives memory back
_SMALLEST_LAST_GENERATION = 0.3  # of the self-play time of the one before


class _Loop:
    def __init__(
        self, config: RLConfig, record: RLRecord, store: GameStore, trainer: ProcessPool, player: SelfPlay | None
    ) -> None:
        self._config, self._record, self._store, self._trainer = config, record, store, trainer
        self._run = config.export_dir
        self._player = player
        self._inbox, self._since = Inbox(self._run), time.monotonic()

    def run(self) -> None:
        record = self._record
        stages = self._selfplay, self._train, self._export, self._arena, self._anchor, self._promote
        self._save()
        publish(self._run, record)
        while len(record.done) < (self._config.generations or math.inf):
            if len(record.done) == len(record.generations):
                if not self._has_time_for_another():
                    break
                record.generations.append(Generation(number=len(record.generations) + 1))
            g = record.generations[-1]
            place = STAGES.index(g.stage)
            stages[place](g)
            self._count_time(g)
            if not g.selfplay["games"]:
                break  # the run's time has passed without a worker
            g.stage = (*STAGES, None)[place + 1]
            self._save()
            if g.stage is None:
                log.info("%s", describe_generation(g))
        record.finished = True
        self._save()

    def _save(self) -> None:
        write_record(self._run / RL_FILE, self._record)

    def _count_time(self, g: Generation) -> None:
        since, self._since = self._since, time.monotonic()
        g.seconds[str(g.stage)] = g.seconds.get(str(g.stage), 0) + self._since - since

    def _seconds_to_play(self) -> float:
        """How long the current generation may go on with self-play, so that its other stages still fit in the run."""
        record, minutes = self._record, self._config.minutes
        last = record.done[-1].seconds if record.done else {"selfplay": 1.0, "train": 1.0}
        fixed = sum(seconds for stage, seconds in last.items() if stage not in ("selfplay", "train"))
        left = 60 * (minutes or math.inf) - sum(sum(g.seconds.values()) for g in record.done) - fixed
        played = sum(g.seconds.get("selfplay", 0) for g in record.generations if g.stage)
        return 0.9 * left * last["selfplay"] / (last["selfplay"] + last["train"]) - played

    def _has_time_for_another(self) -> bool:
        done, share = self._record.done, _SMALLEST_LAST_GENERATION if self._player else 1  # workers set their own pace
        return not done or self._seconds_to_play() > share * done[-1].seconds["selfplay"]

    def _selfplay(self, g: Generation) -> None:
        config, store, name = self._config, self._store, source_name(g.number)
        deadline = time.monotonic() + self._seconds_to_play()
        self._trainer.start()

        missing = config.games_per_generation

        def take(games: Games | None = None) -> None:
            """Store these games and the workers'."""
            nonlocal missing
            if games:
                store.add(name, games)
            self._inbox.move_to(store, name)
            if new := store.source(name).games + missing - config.games_per_generation:
                missing -= new
                bar.update(new)
                self._count_time(g)
                self._save()

        def goes_on() -> bool:
            return missing > 0 and time.monotonic() < deadline

        with progress_bar(f"generation {g.number}", total=config.games_per_generation, unit="game", leave=False) as bar:
            take()
            if self._player and missing > 0:
                best = self._record.best.number
                model = read_model(model_path(self._run, best, self._player.precision()))
                deadline = max(deadline, time.monotonic() + 1)  # a generation that has begun gets some games
                seed = [g.number, missing, *config.chance()]
                self._player.play_model(model, GameRequest(f"generation {best}", seed, take, missing, goes_on))
            while not self._player and goes_on():
                time.sleep(_POLL_SECONDS)
                take()
        g.selfplay = summarize(store, name)

    def _train(self, g: Generation) -> None:
        config = self._config
        replay = self._run / REPLAY
        write_replay(replay, self._store, g.number, config)
        g.steps = training_steps(config, g.selfplay["games"], g.selfplay["positions"])
        training = config.training(
            total_it=g.steps,
            seed=config.seed + g.number,
            k_steps_initial=self._record.done[-1].k_steps if self._record.done else 0,
            export_dir=self._update_folder(g),
            log_metrics_to_tensorboard=False,
        )
        # The learner goes on from its latest weights even if they failed the gate, so that no training is lost.
        g.k_steps, _ = self._trainer.call(
            train_contender, model_path(self._run, g.number - 1), replay, replay, training
        )
        g.samples = g.steps * config.batch_size
        if g.number % _UPDATES_PER_CHILD == 0:
            self._trainer.close()

    def _update_folder(self, g: Generation) -> Path:
        return update_folder(self._run / WORK, g.number)

    def _export(self, g: Generation) -> None:
        model = read_model(self._update_folder(g))
        replay = Dataset(self._run / REPLAY)
        g.metrics = json.loads(models.metadata(model)["validation"])
        planes = models.layout_of(model).encode(replay.sample_positions("train", _CALIBRATION_POSITIONS).positions)
        write_generation(self._run, g.number, model, planes)

    def _arena(self, g: Generation) -> None:
        best = self._record.best
        g.arena = gate.gate_match(self._config, g.number, best.number) if self._config.arena_games else None
        g.chained_elo = best.chained_elo + (g.arena.elo if g.arena else 0)

    def _anchor(self, g: Generation) -> None:
        g.anchor = gate.anchor_match(self._config, g.number) if self._config.anchor_games else None

    def _promote(self, g: Generation) -> None:
        g.promoted = g.promoted or gate.passes_gate(self._config, g.arena)
        self._save()  # before the files, which are made to follow the record at every start
        publish(self._run, self._record)
        clear_update(self._update_folder(g))
        clear_replay(self._run / REPLAY)
        remove_if_empty(self._run / WORK)
        keep_within_limit(self._run, self._store, self._record, self._config.max_disk_gb)
        if self._config.log_metrics_to_tensorboard:
            write_scalars(self._run, g)


def run_rl(
    config: RLConfig, init: Path | None = None, variant: str | None = None, plays: bool = True, ray: str | None = None
) -> dict[str, Any]:
    """Begin or continue the run in `config.export_dir`. Unless it `plays`, all games come from workers.

    With the address `ray`, its own games are played on that cluster.
    """
    run = config.export_dir
    with sole_writer(run), ProcessPool("training", preload=train_contender.__module__) as trainer:
        record = open_run(config, init, variant)
        if record.generations:
            last = record.generations[-1]
            log.info(
                "Continuing %s %s generation %d.",
                run,
                f"at the stage {last.stage} of" if last.stage else "after",
                last.number,
            )
        with (
            open_store(run / GAMES, record.variant, config.val_share) as store,
            open_cluster(ray, config.cpu_count) as cluster,
        ):
            player = self_play_on(cluster, config, record.variant) if plays else None
            _Loop(config, record, store, trainer, player).run()
    return describe_rl(run) | {"model": str(run / MODEL_FILE)}
