"""The learning-rate range test of Smith, "Cyclical Learning Rates for Training Neural Networks" (2017).

A throwaway network is trained while the rate rises exponentially. The loss first falls and then diverges, and a
good maximum rate lies somewhat below the rate at which the loss was lowest.
"""

import contextlib
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from matplotlib.figure import Figure

from crazyengine.errors import InputError
from DeepCrazyhouse.analysis.plots import new_figure, save_picture
from DeepCrazyhouse.training.agent import TrainerAgent
from DeepCrazyhouse.training.config import TrainConfig, TrainObjects
from DeepCrazyhouse.training.schedules import ConstantSchedule

_SMOOTHING = 0.9  # the decay of the loss's moving average
_DIVERGED_RATIO = 1.5  # The test ends when the loss is so many times its lowest value.
_SAFETY_DIVISOR = 5  # The loss turns up only well after the rate has become too high.
_MARGIN_DIVISOR = 20  # A lowest loss in the first or last twentieth of the steps is at an end of the range.


class LrRangeResult(TypedDict):
    lowest_loss_at: float
    suggested_max_lr: float | None
    rates: list[float]
    losses: list[float]
    plot: str


class _StopTrainingError(Exception):
    """The listener raises this to end the training once the curve is complete."""


class _LossCurve:
    """The smoothed training loss at each learning rate."""

    def __init__(self, steps: int) -> None:
        self.rates: list[float] = []
        self.losses: list[float] = []
        self._steps_left = steps
        self._moving_average = 0.0

    def add_step(self, metrics: Mapping[str, float]) -> None:
        loss = metrics["loss"]
        if not math.isfinite(loss + metrics["gradient_norm"]):
            raise _StopTrainingError
        # A loss of 0 means that no position of the batch had any weight, which says nothing about the rate.
        if loss != 0:
            self.rates.append(metrics["learning_rate"])
            self._moving_average += (1 - _SMOOTHING) * (loss - self._moving_average)
            bias_correction = 1 - _SMOOTHING ** len(self.rates)
            self.losses.append(self._moving_average / bias_correction)
            if self.losses[-1] > _DIVERGED_RATIO * min(self.losses):
                raise _StopTrainingError
        self._steps_left -= 1
        if self._steps_left == 0:
            raise _StopTrainingError


def _measure_curve(
    data: Path, config: TrainConfig, init: Path | None, *, low: float, high: float, steps: int
) -> _LossCurve:
    def rising_rate(step: float) -> float:
        progress = min(step / (steps - 1), 1)
        return low * math.pow(high / low, progress)

    schedules = TrainObjects(lr_schedule=rising_rate, momentum_schedule=ConstantSchedule(config.min_momentum))
    curve = _LossCurve(steps)
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(_StopTrainingError):
        throwaway_settings = {
            "minutes": None,
            "total_it": steps,
            "batch_steps": steps + 1,  # so that no validation interrupts the test
            "val_positions": 1,
            "export_dir": Path(scratch),
            "snapshots_per_doubling": 0,
            "log_metrics_to_tensorboard": False,
        }
        agent = TrainerAgent(init, data, config.model_copy(update=throwaway_settings), schedules)
        agent.listener = curve.add_step
        agent.train()
    return curve


def _curve_figure(curve: _LossCurve, suggestion: float | None) -> Figure:
    figure, (axes,) = new_figure("Learning-rate range test", scale=1.4)
    axes.plot(curve.rates, curve.losses)
    axes.set(xlabel="rate", ylabel="training loss, smoothed", xscale="log")
    if suggestion:
        axes.axvline(suggestion, color="grey", linestyle="--", label=f"suggested max_lr: {suggestion:.2g}")
        axes.legend()
    return figure


def run_lr_range_test(
    data: Path, config: TrainConfig, init: Path | None, low: float, high: float, steps: int, picture: Path
) -> LrRangeResult:
    """Train while the rate rises from `low` to `high`, until the loss diverges, and suggest `max_lr`."""
    if not 0 < low < high < math.inf:
        raise InputError("The lowest rate must be above 0 and below the highest.")
    curve = _measure_curve(data, config, init, low=low, high=high, steps=steps)
    if not curve.losses:
        raise InputError("The network's loss is not a number, even before its first step.")
    lowest = curve.losses.index(min(curve.losses))
    # If the loss was still falling at the end, or never fell, the range did not hold the turning point.
    margin = steps // _MARGIN_DIVISOR
    has_turning_point = margin < lowest < steps - 1 - margin
    suggestion = curve.rates[lowest] / _SAFETY_DIVISOR if has_turning_point else None
    return LrRangeResult(
        lowest_loss_at=curve.rates[lowest],
        suggested_max_lr=suggestion,
        rates=curve.rates,
        losses=curve.losses,
        plot=save_picture(_curve_figure(curve, suggestion), picture),
    )
