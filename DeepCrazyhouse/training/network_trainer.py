"""The training step, the validation and the checkpoint that `train` and `rl` share. Their loops decide when."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from crazyengine.errors import WorkFailedError
from crazyengine.jit import Array
from DeepCrazyhouse.backends.base import Backend
from DeepCrazyhouse.backends.step_metrics import total_loss
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.records import SampleRows
from DeepCrazyhouse.training.checkpoints import Checkpoint, Checkpoints, Progress, Validation
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.metrics import Metrics
from DeepCrazyhouse.training.schedules import Plan
from DeepCrazyhouse.training.targets import make_targets


class DivergenceError(WorkFailedError):
    """The loss blew up, and the run could not or was not allowed to recover."""


def has_diverged(steps: list[Metrics]) -> bool:
    """Return whether the loss or the gradient of any of these steps is not a number."""
    return not all(math.isfinite(metrics["loss"] + metrics["gradient_norm"]) for metrics in steps)


@dataclass(kw_only=True)
class NetworkTrainer:
    """Trains a back end's network at the rates of a plan, and keeps `progress` up to date."""

    config: TrainConfig
    plan: Plan
    backend: Backend
    maker: BatchMaker
    checkpoints: Checkpoints
    progress: Progress

    # The learning rate and momentum of each step whose metrics the back end has not handed over yet.
    unread_steps: list[Metrics] = field(default_factory=list, init=False)

    def prepare(self, rows: list[SampleRows]) -> Any:
        """Encode positions and make their targets, in the back end's own form. Other threads may call this."""
        batch = self.maker.make(rows)
        return self.backend.prepare(batch.planes, make_targets(batch, self.config))

    def step(self, batch: Any, iteration: float, share_of_rate: float = 1.0) -> None:
        """Learn from a prepared batch, at a point of the plan's schedules."""
        learning_rate = share_of_rate * float(self.plan.learning_rate(iteration))
        momentum = float(self.plan.momentum(iteration))
        self.backend.step(batch, learning_rate, momentum, self.progress.step)
        self.unread_steps.append({"learning_rate": learning_rate, "momentum": momentum})
        self.progress.step += 1

    def read_steps(self) -> list[Metrics]:
        """Return the metrics of each step since the last call. This waits for the device."""
        steps = []
        for metrics, schedule in zip(self.backend.read_metrics(), self.unread_steps, strict=True):
            if not self.maker.lists_legal_moves:
                metrics.pop("policy_acc", None)  # Accuracy is measured among the legal moves, which this batch lacks.
            steps.append(metrics | schedule)
        self.unread_steps.clear()
        return steps

    def validate(self, measure: Callable[[], Metrics]) -> Validation:
        """Return the validation of the current step, with the metrics that `measure` finds and their total loss."""
        metrics = measure()
        metrics["loss"] = total_loss(metrics, self.config.loss_factors())
        k_steps = self.config.k_steps_initial + math.ceil(self.progress.step / self.config.batch_steps)
        return Validation(step=self.progress.step, k_steps=k_steps, metrics=metrics)

    def save(self, more_arrays: Mapping[str, Array] | None = None) -> None:
        """Write a checkpoint of the back end's state and the progress."""
        arrays = {**self.backend.state(), **(more_arrays or {})}
        self.checkpoints.save(Checkpoint(arrays, self.progress), self.maker.layout)
