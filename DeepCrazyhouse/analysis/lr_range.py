"""The learning-rate range test of Smith, "Cyclical Learning Rates for Training Neural Networks" (2017)."""

import contextlib
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crazyengine.errors import InputError
from DeepCrazyhouse.analysis.plots import new_figure, save_picture
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig, TrainObjects
from DeepCrazyhouse.training.schedules import ConstantSchedule

_SMOOTHING = 0.9
_BLOWN_UP = 1.5  # times the lowest loss
_SAFETY = 5  # the loss turns up only well after the rate has become too high


class _EnoughError(Exception):
    """Ends the training."""


class RangeCurve:
    """Listens to a run whose rate rises."""

    def __init__(self, steps: int) -> None:
        self.rates, self.losses = list[float](), list[float]()
        self._steps, self._average = steps, 0.0

    def __call__(self, figures: Mapping[str, float]) -> None:
        if not math.isfinite(figures["loss"] + figures["gradient_norm"]):
            raise _EnoughError
        if not figures["loss"]:  # No position of this batch counts, which says nothing about the rate.
            self._steps -= 1
            if len(self.rates) == self._steps:
                raise _EnoughError
            return
        self._average += (1 - _SMOOTHING) * (figures["loss"] - self._average)
        self.rates.append(figures["learning_rate"])
        self.losses.append(self._average / (1 - _SMOOTHING ** len(self.rates)))
        if len(self.rates) == self._steps or self.losses[-1] > _BLOWN_UP * min(self.losses):
            raise _EnoughError


def run_lr_range_test(
    data: Path, config: TrainConfig, init: Path | None, low: float, high: float, steps: int, picture: Path
) -> dict[str, Any]:
    """Train a throwaway network while the rate rises from `low` to `high`, until the loss blows up."""
    if not 0 < low < high < math.inf:
        raise InputError("The lowest rate must be above 0 and below the highest.")
    curve = RangeCurve(steps)
    rising = TrainObjects(
        lambda step: low * (high / low) ** min(step / (steps - 1), 1), ConstantSchedule(config.min_momentum)
    )
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(_EnoughError):
        length = {"minutes": None, "total_it": steps, "batch_steps": steps + 1, "val_positions": 1}
        output = {"export_dir": Path(scratch), "snapshots_per_doubling": 0, "log_metrics_to_tensorboard": False}
        agent = TrainerAgent(init, data, config.model_copy(update=length | output), rising)
        agent.listener = curve
        agent.train()
    if not curve.losses:
        raise InputError("The network's loss is not a number, even before its first step.")
    lowest = min(range(len(curve.losses)), key=curve.losses.__getitem__)
    # If the loss was still falling at the end, or never fell, the range did not hold the turning point.
    suggestion = curve.rates[lowest] / _SAFETY if steps // 20 < lowest < steps - 1 - steps // 20 else None
    figure, (axes,) = new_figure("Learning-rate range test", scale=1.4)
    axes.plot(curve.rates, curve.losses)
    axes.set(xlabel="rate", ylabel="training loss, smoothed", xscale="log")
    if suggestion:
        axes.axvline(suggestion, color="grey", linestyle="--", label=f"suggested max_lr: {suggestion:.2g}")
        axes.legend()
    rates = {"lowest_loss_at": curve.rates[lowest], "suggested_max_lr": suggestion}
    return {**rates, "rates": curve.rates, "losses": curve.losses, "plot": save_picture(figure, picture)}
