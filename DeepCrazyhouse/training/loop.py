"""The training loop."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from DeepCrazyhouse.data.stream import BatchStream, prepared_ahead
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.training.backends.base import Backend
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress, Validation, read_checkpoint
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.logbook import Logbook
from DeepCrazyhouse.training.metrics import Metrics
from DeepCrazyhouse.training.plan import Plan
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
    logbook: Logbook
    progress: Progress

    def run(self) -> None:
        """Train to the plan's end. An interrupt saves a checkpoint and raises KeyboardInterrupt."""
        config, progress = self.config, self.progress
        items = ((b.planes, make_targets(b, config), cursor) for b, cursor in self.stream.batches(progress.cursor))
        with _deferred_interrupts() as interrupt, contextlib.closing(prepared_ahead(items)) as batches:
            self._save()
            batch = next(batches)  # compiling and filling the buffer are not training time
            began, saved = time.perf_counter() - progress.seconds, progress.seconds
            while not self._is_over():
                planes, targets, progress.cursor = batch
                iteration = self.plan.iteration(progress.step, progress.seconds)
                rate, momentum = float(self.plan.rate(iteration)), float(self.plan.momentum(iteration))
                scalars = self.backend.step(planes, targets, rate, momentum, progress.step)
                progress.step, progress.seconds = progress.step + 1, time.perf_counter() - began
                self.logbook.step(progress, scalars | {"learning_rate": rate, "momentum": momentum})
                if not math.isfinite(scalars["loss"] + scalars["gradient_norm"]):
                    self._recover("the loss is not a number")
                due = progress.step % config.batch_steps == 0
                if due:
                    self._validate()
                if due or interrupt.is_set() or progress.seconds - saved >= config.checkpoint_seconds:
                    self._save()
                    saved = progress.seconds
                if interrupt.is_set():
                    raise KeyboardInterrupt
                batch = next(batches)
            if progress.validated_step < progress.step:
                self._validate()
            self._save()
        if progress.best is None:
            self._give_up("no validation gave a sane loss")

    def _give_up(self, cause: str) -> NoReturn:
        advice = "in another folder" if self.progress.best else "and run the command again"
        if self.progress.best is None:
            self.checkpoints.discard()  # they hold nothing of worth, and would bar other settings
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
        self.checkpoints.save(Checkpoint(self.backend.state(), self.progress), self.layout)

    def _validate(self) -> None:
        config, progress = self.config, self.progress
        self.logbook.flush(progress.step)
        metrics = self.validate()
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
        self.logbook.validation(progress.last, progress.best is progress.last, self.backend)

    def _recover(self, cause: str) -> None:
        """Go back to the best weights and their optimizer state. The data and the schedule move on."""
        progress = self.progress
        if not self.config.use_spike_recovery:
            self._give_up(f"at step {progress.step} {cause}")
        self.backend.load_state(read_checkpoint(self.checkpoints.best).arrays)
        progress.spikes, progress.last, progress.validated_step = progress.spikes + 1, progress.best, progress.step
        with self.logbook.aside():
            log.warning("At step %d %s. Going back to the best checkpoint.", progress.step, cause)
