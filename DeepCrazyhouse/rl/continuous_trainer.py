"""Continuous training: one optimizer for the whole run, which takes a few steps after every hundred games or so.

A sparse network plays thousands of positions a second, and would outgrow its own games long before a generation ends.
What plays is a moving average of the weights, which is steadier than the weights themselves. A generation is then only
the interval at which that average is saved and measured.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import onnx

from crazyengine.errors import InputError
from crazyengine.interfaces import POLICY
from crazyengine.jit import Array, kernel
from DeepCrazyhouse.backends.base import WEIGHTS_PREFIX
from DeepCrazyhouse.backends.step_metrics import mean_over_steps
from DeepCrazyhouse.data.games import Games
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.stream import prepared_ahead
from DeepCrazyhouse.data.store.game_store import GameStore
from DeepCrazyhouse.kinds.base import LiveNetwork
from DeepCrazyhouse.kinds.table import kind_of_model
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.rl.record import WORK_FOLDER, Generation, RLRecord, model_path, source_name
from DeepCrazyhouse.rl.replay_buffer import Replay
from DeepCrazyhouse.rl.replay_window import CALIBRATION_POSITIONS, training_steps
from DeepCrazyhouse.rl.resolution import RunSettings
from DeepCrazyhouse.rl.run_folder import AVERAGE_PREFIX, claim_checkpoints
from DeepCrazyhouse.rl.timing import share_of_run
from DeepCrazyhouse.training.backend_choice import choose_machine, open_backend
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress
from DeepCrazyhouse.training.config import TrainObjects
from DeepCrazyhouse.training.interrupts import deferred_interrupts
from DeepCrazyhouse.training.metrics import Metrics, PositionGroups, measure
from DeepCrazyhouse.training.network_trainer import DivergenceError, NetworkTrainer, has_diverged
from DeepCrazyhouse.training.schedules import make_plan
from DeepCrazyhouse.training.snapshots import trained_model

_CORES_PER_TRAINING_THREAD = 4
_AVERAGED_SHARE = 0.05  # The average spans no more than this share of all steps, or it would hold a young run back.

ScalarLog = Callable[[Mapping[str, float], int], None]  # It takes scalars by their tags, and their step.


@kernel
def _move_towards(average: Array, weights: Array, share: float) -> None:
    for i in range(len(average)):
        average[i] += share * (weights[i] - average[i])


class ContinuousTrainer:
    """Trains in the learner's own process, with a back end that `stack` closes.

    It continues from the checkpoint in work/, or else from the latest network with a new optimizer.
    If it `shares_cores` with the players, it takes only as many as it needs to keep up with them.
    """

    def __init__(
        self,
        settings: RunSettings,
        record: RLRecord,
        store: GameStore,
        log_scalars: ScalarLog,
        stack: ExitStack,
        *,
        shares_cores: bool,
    ) -> None:
        self._settings = settings
        self._record = record
        self._store = store
        self._log_scalars = log_scalars
        latest = sum(generation.is_exported for generation in record.generations)
        self._graph = read_model(model_path(settings.folder, latest))
        self._layout = models.layout_of(self._graph)
        machine = choose_machine(settings.training)
        if shares_cores:
            machine = dataclasses.replace(machine, threads=math.ceil(machine.threads / _CORES_PER_TRAINING_THREAD))
        self._prepares_ahead = machine.threads > 1
        self._backend = stack.enter_context(open_backend(self._graph, self._layout, settings.training, machine))
        self._replay = Replay(settings, store)
        self._games = 0  # These two count what the generation has got so far.
        self._positions = 0
        self._checkpoint_due = time.monotonic() + settings.training.checkpoint_seconds
        self._average = {name: weights.copy(order="C") for name, weights in self._backend.weights().items()}
        self._trainer = NetworkTrainer(
            config=settings.training,
            # As in a timed run, the schedules follow the share of the run and not the steps.
            plan=make_plan(settings.training.model_copy(update={"minutes": 1}), TrainObjects(), positions=1),
            backend=self._backend,
            maker=BatchMaker(self._layout, self._layout.policy_of_size(self._backend.output_widths[POLICY])),
            checkpoints=Checkpoints(settings.folder / WORK_FOLDER, keeps_best=False),
            progress=Progress(step=sum(each.steps for each in record.generations if each.is_exported)),
        )
        self._restore(self._trainer.checkpoints.newest())
        self._progress = self._trainer.progress
        self._live_play = kind_of_model(self._graph).live_play
        self._live_network: LiveNetwork | None = None
        if self._live_play and settings.loop.gate == "off":
            self._live_network = self._live_play.open_network(self._layout, self._playing_arrays())

    def begin(self, generation: Generation) -> None:
        """Get ready for a generation, which may be one that was interrupted."""
        source = self._store.source(source_name(generation.number))
        self._games = source.games
        self._positions = sum(part.positions for part in source.parts)
        self._replay.draw_supervised_games(generation.number)
        if not generation.is_exported:
            self._count_steps(generation)

    def live_network(self) -> LiveNetwork | None:
        """Return a network that follows the training while it plays, if there is one."""
        return self._live_network

    def learn(self, generation: Generation, games: Games) -> None:
        """Train on new games, which need not be stored yet."""
        self._replay.add(games)
        self._games += len(games)
        self._positions += games.positions
        self._take_due_steps(generation)

    def train(self, generation: Generation) -> None:
        """Finish the training, now that the generation has all its games. Its result survives a crash."""
        self._take_due_steps(generation)
        self._progress.last = self._trainer.validate(self._measure_average)
        generation.k_steps = self._progress.last.k_steps
        self._save_checkpoint()

    def contender(self, generation: Generation) -> tuple[onnx.ModelProto, Array]:
        """Return the trained network with its validation in the metadata, and inputs to calibrate int8 on."""
        if self._progress.last is None or self._progress.last.step != self._progress.step:
            self.train(generation)  # The checkpoint of the finished training was lost.
        arrays = {WEIGHTS_PREFIX + name: weights for name, weights in self._average.items()}
        model = trained_model(self._graph, Checkpoint(arrays, self._progress), self._settings.training.batch_size)
        return model, self._layout.encode(self._replay.training.newest(CALIBRATION_POSITIONS).positions)

    def clean_up(self, generation: Generation) -> None:
        """Keep the checkpoint, since the next generation goes on from it."""

    def _take_due_steps(self, generation: Generation) -> None:
        due = training_steps(self._settings, games=self._games, positions=self._positions)
        while generation.steps < due and self._replay.training.size:
            # Many games may come at once from workers, and the average and the checkpoint must not wait for them all.
            steps = min(due - generation.steps, self._settings.loop.average_steps // 4 + 1)
            with deferred_interrupts() as interrupt:
                self._take_steps(steps, share_of_run(self._settings.loop, self._record, self._games))
            if interrupt.is_set():
                raise KeyboardInterrupt
            self._update_average(steps)
            self._count_steps(generation)
            if time.monotonic() >= self._checkpoint_due:
                began = time.monotonic()
                self._save_checkpoint()
                generation.add_work_during_selfplay("checkpoint", time.monotonic() - began)
        if self._live_network:
            self._live_network.set_arrays(self._playing_arrays())

    def _take_steps(self, steps: int, share: float) -> None:
        """Train at the rate that the schedule has after this share of the run."""
        training = self._settings.training
        trainer = self._trainer
        began = time.perf_counter()
        rng = np.random.default_rng([training.seed, self._progress.step])
        with closing(self._batches(rng)) as batches:
            for batch in itertools.islice(batches, steps):
                warmup = min((self._progress.step + 1) / self._settings.loop.warmup_steps, 1)
                trainer.step(batch, share * trainer.plan.iterations, warmup)
        metrics = trainer.read_steps()
        if has_diverged(metrics):
            raise DivergenceError("Training diverged. Lower max_lr or set max_grad_norm, and run the command again.")
        means = mean_over_steps(metrics, training.loss_factors())
        means["samples_per_second"] = steps * training.batch_size / (time.perf_counter() - began)
        self._log_scalars({f"train/{name}": value for name, value in means.items()}, self._progress.step)

    def _batches(self, rng: np.random.Generator) -> Generator[Any]:
        draws = map(self._replay.draw_batch, itertools.repeat(rng))
        if self._prepares_ahead:
            return prepared_ahead(draws, self._trainer.prepare, self._backend.feeding_threads)
        return (self._trainer.prepare(rows) for rows in draws)

    def _update_average(self, steps: int) -> None:
        span = min(self._settings.loop.average_steps, _AVERAGED_SHARE * self._progress.step)
        share_of_new: Any = np.float32(1 - math.exp(-steps / span))
        for name, weights in self._backend.weights().items():
            _move_towards(self._average[name].ravel(), weights.ravel(), share_of_new)

    def _playing_arrays(self) -> Mapping[str, Array]:
        assert self._live_play
        return self._live_play.playing_arrays(self._average, self._settings.selfplay.chosen_precision())

    def _measure_average(self) -> Metrics:
        samples = self._replay.validation_samples()
        state = self._backend.state()
        self._backend.load_state(state | {WEIGHTS_PREFIX + name: weights for name, weights in self._average.items()})
        groups = PositionGroups(self._record.variant, self._settings.training.phase_definition)
        metrics = measure(self._backend.predict, self._trainer.maker.in_order(samples), groups)
        self._backend.load_state(state)
        return metrics

    def _count_steps(self, generation: Generation) -> None:
        generation.steps = self._progress.step - sum(earlier.steps for earlier in self._record.done)
        generation.samples = generation.steps * self._settings.training.batch_size

    def _save_checkpoint(self) -> None:
        claim_checkpoints(self._settings.folder, is_new_run=False)
        self._trainer.save({AVERAGE_PREFIX + name: weights for name, weights in self._average.items()})
        self._checkpoint_due = time.monotonic() + self._settings.training.checkpoint_seconds

    def _restore(self, checkpoint: Checkpoint | None) -> None:
        """Go on from a checkpoint, unless it is older than the latest generation's network."""
        if checkpoint is None or checkpoint.progress.step < self._trainer.progress.step:
            return
        stored = checkpoint.arrays
        self._average = {name: stored[AVERAGE_PREFIX + name].copy() for name in self._average}
        state = {key: array for key, array in stored.items() if not key.startswith(AVERAGE_PREFIX)}
        fresh_state = self._backend.state()
        try:
            self._backend.load_state(state)
        except InputError:  # The run has changed to an optimizer with another state.
            weights = {key: array for key, array in state.items() if key.startswith(WEIGHTS_PREFIX)}
            self._backend.load_state(fresh_state | weights)
        self._trainer.progress = checkpoint.progress
