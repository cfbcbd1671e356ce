"""The training loop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from DeepCrazyhouse.data.loader.records import SampleRows
from DeepCrazyhouse.data.loader.stream import BatchStream, Cursor, prepared_ahead
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.backends.base import Backend
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress, Validation, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.distributed import DistributedContext
from DeepCrazyhouse.training.logger import Logger
from DeepCrazyhouse.training.metrics import Metrics
from DeepCrazyhouse.training.run_files import RunFiles
from DeepCrazyhouse.training.schedules import Plan
from DeepCrazyhouse.training.snapshots import SnapshotWriter
from DeepCrazyhouse.training.targets import loss_factors, make_targets

_INSANE_LOSS = 10  # guessing among the most moves that a position can have gives 6.5


@contextlib.contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request, so that a step is never left half done."""
    request = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: request.set()) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@dataclass
class Loop:
    config: TrainConfig
    plan: Plan
    layout: Layout
    backend: Backend
    stream: BatchStream
    validate: Callable[[], Metrics]
    checkpoints: Checkpoints
    snapshots: SnapshotWriter
    logger: Logger
    progress: Progress
    team: DistributedContext
    _unread: list[dict[str, float]] = field(default_factory=list)  # the schedules at steps without figures yet

    def run(self) -> None:
        """Train to the plan's end. An interrupt saves a checkpoint and raises KeyboardInterrupt."""
        config, progress, backend = self.config, self.progress, self.backend
        draws = self.stream.draws(progress.cursor, self.team.share(config.batch_size))
        batches = prepared_ahead(draws, self._prepare, backend.feeding_threads)
        with _deferred_interrupts() as interrupt, contextlib.closing(batches):
            self._save()
            batch, cursor = next(batches)
            backend.warm_up(batch)  # compiling and filling the buffer are not training time
            began, saved = time.perf_counter() - progress.seconds, progress.seconds
            while not self._is_over():
                iteration = self.plan.iteration(progress.step, progress.seconds)
                rate, momentum = float(self.plan.learning_rate(iteration)), float(self.plan.momentum(iteration))
                backend.step(batch, rate, momentum, progress.step)
                self._unread.append({"learning_rate": rate, "momentum": momentum})
                progress.step, progress.cursor = progress.step + 1, cursor
                progress.seconds, stops = self.team.highest(time.perf_counter() - began, interrupt.is_set())
                validates = progress.step % config.batch_steps == 0
                saves = validates or stops or progress.seconds - saved >= config.checkpoint_seconds
                snaps = self.snapshots.is_due(progress.step)
                if saves or snaps or progress.step % backend.steps_per_reading == 0:
                    self._read_figures()
                if snaps and self.team.leads:
                    self.snapshots.write(Checkpoint(backend.state(), progress))
                if validates:
                    self._validate()
                if saves:
                    self._save()
                    saved = progress.seconds
                if stops:
                    raise KeyboardInterrupt
                batch, cursor = next(batches)
            if self._unread:  # the device was still at work
                self._read_figures()
                (progress.seconds,) = self.team.highest(time.perf_counter() - began)
            if progress.validated_step < progress.step:
                self._validate()
            self._save()
        if progress.best is None:
            self._give_up("no validation gave a sane loss")

    def _prepare(self, item: tuple[list[SampleRows], Cursor]) -> tuple[Any, Cursor]:
        batch = self.stream.maker.make(item[0])
        return self.backend.prepare(batch.planes, make_targets(batch, self.config)), item[1]

    def _read_figures(self) -> None:
        steps = [figures | known for figures, known in zip(self.backend.read_metrics(), self._unread, strict=True)]
        self._unread.clear()
        for figures in () if self.stream.maker.masks else steps:
            figures.pop("policy_acc", None)  # it is among the legal moves, which are unknown
        self.logger.steps(self.progress, steps)
        if not all(math.isfinite(figures["loss"] + figures["gradient_norm"]) for figures in steps):
            self._recover("the loss is not a number")

    def _give_up(self, cause: str) -> NoReturn:
        advice = "in another folder" if self.progress.best else "and run the command again"
        if self.progress.best is None and self.team.leads:
            RunFiles(self.config.export_dir).discard()  # It holds nothing of worth, and would bar other settings.
        raise InputError(f"Training diverged: {cause}. Lower max_lr or set max_grad_norm, {advice}.")

    def _is_over(self) -> bool:
        progress, patience = self.progress, self.config.early_stopping
        if progress.spikes >= self.config.max_spikes:
            log.warning("Stopping after %d loss spikes. A lower max_lr should help.", progress.spikes)
        elif 0 < patience <= progress.validations_since_best:
            log.info("Stopping early: %d validations brought no gain.", patience)
        else:
            return self.plan.is_over(progress.step, progress.seconds)
        return True

    def _save(self) -> None:
        if self.team.leads:
            self.checkpoints.save(Checkpoint(self.backend.state(), self.progress), self.layout)

    def _validate(self) -> None:
        config, progress = self.config, self.progress
        self.logger.flush(progress.step)
        metrics = self.team.led(self.validate)
        progress.validated_step = progress.step
        loss = metrics["loss"] = sum(factor * metrics.get(name, 0) for name, factor in loss_factors(config).items())
        before = progress.last.metrics["loss"] if progress.last and config.use_spike_recovery else math.inf
        if not math.isfinite(loss) or loss > config.spike_thresh * before or metrics["policy_loss"] > _INSANE_LOSS:
            self._recover(f"the validation loss rose to {loss:.3g}")
            return
        k_steps = config.k_steps_initial + math.ceil(progress.step / config.batch_steps)
        progress.last = Validation(step=progress.step, k_steps=k_steps, metrics=metrics)
        progress.validations_since_best += 1
        if progress.best is None or loss < progress.best.metrics["loss"]:
            progress.best, progress.validations_since_best = progress.last, 0
        self.logger.validation(progress.last, progress.best is progress.last, self.backend)

    def _recover(self, cause: str) -> None:
        """Go back to the best weights and their optimizer state. The data and the schedule move on."""
        progress = self.progress
        if not self.config.use_spike_recovery:
            self._give_up(f"at step {progress.step} {cause}")
        self.backend.load_state(self.team.led(lambda: read_checkpoint(self.checkpoints.best).arrays))
        progress.spikes, progress.last, progress.validated_step = progress.spikes + 1, progress.best, progress.step
        with self.logger.aside():
            log.warning("At step %d %s. Going back to the best checkpoint.", progress.step, cause)
