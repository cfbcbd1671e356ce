"""The training loop: take a step, and from time to time validate, save a checkpoint or recover from a loss spike.

A spike is a loss that is not a number, or a validation loss far above the one before. The loop then goes back to the
best checkpoint's weights and optimizer state, while the data and the schedules move on.
"""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from DeepCrazyhouse.backends.distributed import DistributedContext
from DeepCrazyhouse.data.loader.groups import Share
from DeepCrazyhouse.data.loader.records import SampleRows
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor, prepared_ahead
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.checkpoints import Checkpoint, read_checkpoint
from DeepCrazyhouse.training.interrupts import deferred_interrupts
from DeepCrazyhouse.training.logger import TrainingLogger
from DeepCrazyhouse.training.metrics import Metrics
from DeepCrazyhouse.training.network_trainer import DivergenceError, NetworkTrainer, has_diverged
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.snapshots import SnapshotWriter

# A policy loss above this is always a spike. Even guessing among the most moves that a position can have gives 6.5.
_MAX_SANE_POLICY_LOSS = 10
_VALIDATIONS_OF_A_SHORT_RUN = 10


@dataclass(kw_only=True)
class TrainingLoop:
    """Takes a trainer from its progress to the end of its plan."""

    trainer: NetworkTrainer
    stream: BatchStream
    measure_validation: Callable[[], Metrics]  # Returns the current weights' metrics on the validation set.
    snapshots: SnapshotWriter
    logger: TrainingLogger
    distributed: DistributedContext
    start_competes: bool = False  # The starting weights are validated, and stay the best unless others beat them.
    # A short run also validates between the multiples of `batch_steps`, but never after fewer steps than this.
    min_steps_between_validations: float = math.inf

    _clock_start: float = field(default=0.0, init=False)  # The reading of perf_counter at a training time of zero.
    _seconds_at_last_save: float = field(default=0.0, init=False)

    def __post_init__(self) -> None:
        self.config = self.trainer.config
        self.plan = self.trainer.plan
        self.backend = self.trainer.backend
        self.progress = self.trainer.progress

    def run(self) -> None:
        """Train to the end. An interrupt saves a checkpoint first, and a hopeless run raises DivergenceError."""
        share = Share(rank=self.distributed.rank, world_size=self.distributed.world_size)
        batch_rows = self.stream.batch_rows(self.progress.cursor, share)
        batches = prepared_ahead(batch_rows, self._prepare_batch, self.backend.feeding_threads)
        with deferred_interrupts() as interrupt, contextlib.closing(batches):
            if self.start_competes and self.progress.best is None and not self.progress.seconds:
                self._validate(is_start=True)
            self._save_checkpoint()
            batch, cursor = next(batches)
            self.backend.warm_up(batch)
            # The clock starts only now, because compiling and filling the shuffle buffer are not training time.
            self._clock_start = time.perf_counter() - self.progress.seconds

            while not self._is_over():
                self.trainer.step(batch, self.plan.iteration(self.progress.step, self.progress.seconds))
                self.progress.cursor = cursor
                interrupted = self._synchronize(interrupted=interrupt.is_set())
                self._log_validate_and_save(interrupted=interrupted)
                if interrupted:
                    raise KeyboardInterrupt
                batch, cursor = next(batches)

            self._finish()
        if self.progress.best is None:
            self._give_up("no validation gave a sane loss")

    def _prepare_batch(self, draw: tuple[list[SampleRows], Cursor]) -> tuple[Any, Cursor]:
        """Return a batch in the back end's own form, and where the stream continues after it."""
        rows, cursor = draw
        return self.trainer.prepare(rows), cursor

    def _synchronize(self, *, interrupted: bool) -> bool:
        """Agree with the other processes on the training time, and return whether any of them was interrupted."""
        own_seconds = time.perf_counter() - self._clock_start
        self.progress.seconds, any_interrupted = self.distributed.all_reduce_max(own_seconds, interrupted)
        return bool(any_interrupted)

    def _log_validate_and_save(self, *, interrupted: bool) -> None:
        """Do whatever is due after a step."""
        step = self.progress.step
        unsaved_seconds = self.progress.seconds - self._seconds_at_last_save
        validation_due = step % self.config.batch_steps == 0 or self._curve_needs_a_point()
        checkpoint_due = validation_due or interrupted or unsaved_seconds >= self.config.checkpoint_seconds
        snapshot_due = self.snapshots.is_due(step)

        # The metrics are read before any weights are written, so that a NaN is found and never saved.
        if checkpoint_due or snapshot_due or step % self.backend.steps_between_reads == 0:
            self._log_steps()
        if snapshot_due and self.distributed.is_main:
            self.snapshots.write(Checkpoint(self.backend.state(), self.progress))
        if validation_due:
            self._validate()
        if checkpoint_due:
            self._save_checkpoint()

    def _curve_needs_a_point(self) -> bool:
        progress = self.progress
        share_done = self.plan.iteration(progress.step, progress.seconds) / self.plan.iterations
        interval = max(progress.step / share_done / _VALIDATIONS_OF_A_SHORT_RUN, self.min_steps_between_validations)
        return interval < self.config.batch_steps and progress.step - progress.validated_step >= round(interval)

    def _is_over(self) -> bool:
        progress = self.progress
        patience = self.config.early_stopping
        if progress.spikes >= self.config.max_spikes:
            log.warning("Stopping after %d loss spikes. A lower max_lr should help.", progress.spikes)
            return True
        if patience and progress.validations_since_best >= patience:
            log.info("Stopping early: %d validations brought no gain.", patience)
            return True
        return self.plan.is_over(progress.step, progress.seconds)

    def _finish(self) -> None:
        if self.trainer.unread_steps:
            # Reading the metrics waits for the device to finish its steps, and that wait is training time too.
            self._log_steps()
            (self.progress.seconds,) = self.distributed.all_reduce_max(time.perf_counter() - self._clock_start)
        if self.progress.validated_step < self.progress.step:
            self._validate()
        self._save_checkpoint()

    def _log_steps(self) -> None:
        """Fetch and log the metrics of the steps since the last call, and recover if one of them is not a number."""
        steps = self.trainer.read_steps()
        self.logger.log_steps(self.progress, steps)
        if has_diverged(steps):
            self._recover("the loss is not a number")

    def _save_checkpoint(self) -> None:
        if self.distributed.is_main:
            self.trainer.save()
        self._seconds_at_last_save = self.progress.seconds

    def _validate(self, is_start: bool = False) -> None:
        progress = self.progress
        self.logger.flush(progress.step)
        validation = self.trainer.validate(lambda: self.distributed.broadcast_result(self.measure_validation))
        metrics = validation.metrics
        progress.validated_step = progress.step
        if self._is_spike(metrics):
            if not is_start:
                self._recover(f"the validation loss rose to {metrics['loss']:.3g}")
            return

        progress.last = validation
        is_best = progress.best is None or metrics["loss"] < progress.best.metrics["loss"]
        if is_best:
            progress.best = progress.last
            progress.validations_since_best = 0
        else:
            progress.validations_since_best += 1
        self.logger.log_validation(progress.last, self.backend, is_best=is_best)

    def _is_spike(self, metrics: Metrics) -> bool:
        if not math.isfinite(metrics["loss"]) or metrics["policy_loss"] > _MAX_SANE_POLICY_LOSS:
            return True
        last = self.progress.last
        # A high rate first takes a trained network far from where it started, and that is no spike.
        if last is None or last.step == 0 or not self.config.use_spike_recovery:
            return False
        return metrics["loss"] > self.config.spike_thresh * last.metrics["loss"]

    def _recover(self, cause: str) -> None:
        """Go back to the best checkpoint's weights and optimizer state."""
        progress = self.progress
        if not self.config.use_spike_recovery:
            self._give_up(f"at step {progress.step} {cause}")
        best_state = self.distributed.broadcast_result(lambda: read_checkpoint(self.trainer.checkpoints.best).arrays)
        self.backend.load_state(best_state)
        progress.spikes += 1
        progress.last = progress.best
        progress.validated_step = progress.step
        self.logger.clear_bar()
        log.warning("At step %d %s. Going back to the best checkpoint.", progress.step, cause)

    def _give_up(self, cause: str) -> NoReturn:
        if self.progress.best is None and self.distributed.is_main:
            # The run has nothing worth keeping, and its checkpoints would bar the folder to better settings.
            RunFiles(self.config.export_dir).discard()
        advice = "in another folder" if self.progress.best else "and run the command again"
        raise DivergenceError(f"Training diverged: {cause}. Lower max_lr or set max_grad_norm, {advice}.")
