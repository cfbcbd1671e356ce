"""Learning-rate and momentum schedules: functions of the iteration, under CrazyAra's names."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crazyengine.errors import InputError
from DeepCrazyhouse.training.config import Schedule, TrainConfig, TrainObjects
from DeepCrazyhouse.training.optimizers import USUAL

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _between(start: float, finish: float, done: float, length: float) -> float:
    return finish if done >= length else start + (finish - start) * done / length


@dataclass
class ConstantSchedule:
    lr: float

    def __call__(self, iteration: float) -> float:
        return self.lr


@dataclass
class TriangularSchedule:
    """From `min_lr` up to `max_lr` over `inc_fraction` of the cycle, and back down."""

    min_lr: float
    max_lr: float
    cycle_length: float
    inc_fraction: float = 0.5

    def __call__(self, iteration: float) -> float:
        peak = self.cycle_length * self.inc_fraction
        if iteration <= peak:
            return _between(self.min_lr, self.max_lr, iteration, peak)
        return _between(self.max_lr, self.min_lr, iteration - peak, self.cycle_length - peak)


@dataclass
class CosineAnnealingSchedule:
    """Half a cosine wave from `max_lr` down to `min_lr`."""

    min_lr: float
    max_lr: float
    cycle_length: float

    def __call__(self, iteration: float) -> float:
        height = (1 + math.cos(_between(0, math.pi, iteration, self.cycle_length))) / 2
        return self.min_lr + (self.max_lr - self.min_lr) * height


@dataclass
class StepDecaySchedule:
    """`lr`, multiplied by `factor` after every `step_length` iterations."""

    lr: float
    step_length: float
    factor: float = 0.1

    def __call__(self, iteration: float) -> float:
        return self.lr * self.factor ** int(iteration // self.step_length)


@dataclass
class InverseSquareRootSchedule:
    """From `lr` down to half of it after three times `timescale`, a third after eight times, and so on."""

    lr: float
    timescale: float

    def __call__(self, iteration: float) -> float:
        return self.lr / math.sqrt(1 + iteration / self.timescale)


@dataclass
class LinearWarmUp:
    """A straight line from `start_lr` to the beginning of `schedule`, which is delayed by `length`."""

    schedule: Schedule
    start_lr: float
    length: float

    def __call__(self, iteration: float) -> float:
        if iteration <= self.length:
            return _between(self.start_lr, self.schedule(0), iteration, self.length)
        return self.schedule(iteration - self.length)


@dataclass
class LinearCoolDown:
    """`schedule` until `start_idx`, then a straight line to `finish_lr`."""

    schedule: Schedule
    finish_lr: float
    start_idx: float
    length: float

    def __call__(self, iteration: float) -> float:
        if iteration <= self.start_idx:
            return self.schedule(iteration)
        return _between(self.schedule(self.start_idx), self.finish_lr, iteration - self.start_idx, self.length)


class OneCycleSchedule(LinearCoolDown):
    """Up from `start_lr` to `max_lr` and back, then optionally on down to `finish_lr`."""

    def __init__(
        self,
        start_lr: float,
        max_lr: float,
        cycle_length: float,
        cooldown_length: float = 0,
        finish_lr: float | None = None,
    ) -> None:
        if (cooldown_length > 0) != (finish_lr is not None):
            raise InputError("A one-cycle schedule's last phase needs both its length and its final value.")
        cycle = TriangularSchedule(start_lr, max_lr, cycle_length)
        super().__init__(cycle, start_lr if finish_lr is None else finish_lr, cycle_length, cooldown_length)


class OneCycleMomentumSchedule(OneCycleSchedule):
    """The same shape under the names of a momentum."""

    def __init__(
        self,
        start_momentum: float,
        max_momentum: float,
        cycle_length: float,
        warmup_length: float = 0,
        finish_momentum: float | None = None,
    ) -> None:
        super().__init__(start_momentum, max_momentum, cycle_length, warmup_length, finish_momentum)


class CyclicalSchedule:
    """Restarts `schedule_class(cycle_length=..., **kwargs)`, scaling its length and its values each time."""

    def __init__(
        self,
        schedule_class: Callable[..., Schedule],
        cycle_length: float,
        cycle_length_decay: float = 1,
        cycle_magnitude_decay: float = 1,
        **kwargs: Any,
    ) -> None:
        if cycle_length <= 0 or cycle_length_decay <= 0:
            raise InputError("cycle_length and cycle_length_decay must be above zero.")
        self._make = functools.partial(schedule_class, **kwargs)
        self._length, self._length_decay, self._magnitude_decay = (
            cycle_length,
            cycle_length_decay,
            cycle_magnitude_decay,
        )

    def __call__(self, iteration: float) -> float:
        length, magnitude = self._length, 1.0
        while iteration >= length:
            iteration -= length
            length, magnitude = math.ceil(length * self._length_decay), magnitude * self._magnitude_decay
        return magnitude * self._make(cycle_length=length)(iteration)


@dataclass
class MomentumSchedule:
    """The mirror image of a rate schedule: `max_momentum` at `min_lr`, `min_momentum` at `max_lr`."""

    lr_schedule: Schedule
    min_lr: float
    max_lr: float
    min_momentum: float
    max_momentum: float

    def __call__(self, iteration: float) -> float:
        span = self.max_lr - self.min_lr
        height = (self.lr_schedule(iteration) - self.min_lr) / span if span else 0
        return self.max_momentum - (self.max_momentum - self.min_momentum) * height


def plot_schedule(
    schedule_fn: Schedule,
    iterations: int = 1500,
    ylabel: str = "Learning rate",
    ylim: tuple[float, float] | None = None,
) -> "Axes":
    """Draw a schedule in a new pyplot figure. A notebook shows it; a script calls `pyplot.show()` or saves it."""
    from matplotlib import pyplot

    _, axes = pyplot.subplots()
    points = range(0, iterations, max(iterations // 2000, 1))
    axes.plot(points, [schedule_fn(iteration) for iteration in points])
    axes.set(xlabel="Iteration", ylabel=ylabel, ylim=ylim)
    return axes


_ITERATIONS_OF_A_TIMED_RUN = 10_000  # only the scale on which its schedules are drawn


@dataclass(frozen=True)
class Plan:
    iterations: int
    seconds: float | None
    learning_rate: Schedule
    momentum: Schedule

    def iteration(self, step: int, seconds: float) -> float:
        """Where a run stands on its schedules."""
        return self.iterations * seconds / self.seconds if self.seconds else step

    def is_over(self, step: int, seconds: float) -> bool:
        return self.iteration(step, seconds) >= self.iterations


def _rate_schedule(config: TrainConfig, peak: float, total: int) -> Schedule:
    warmup, low = config.warmup_fraction * total, config.min_lr
    rest = total - warmup
    rise = 0.07 * rest
    shapes: dict[str, Schedule] = {
        "one_cycle": LinearCoolDown(TriangularSchedule(peak / 8, peak, 2 * rise), low, rise, rest - rise),
        "crazyara": OneCycleSchedule(peak / 8, peak, 0.3 * total, 0.6 * total, low),
        "cosine": CosineAnnealingSchedule(low, peak, rest),
        "step": StepDecaySchedule(peak, rest / 3),
        "inverse_sqrt": InverseSquareRootSchedule(peak, max(warmup, 1)),
        "constant": ConstantSchedule(peak),
    }
    return LinearWarmUp(shapes[config.schedule], low, warmup)


def make_plan(config: TrainConfig, objects: TrainObjects, positions: int) -> Plan:
    config.check_phases()
    peak = config.max_lr or USUAL[config.optimizer_name].max_lr
    if config.min_lr > peak or config.min_momentum > config.max_momentum:
        raise InputError("min_lr is above max_lr, or min_momentum is above max_momentum.")
    by_epochs = math.ceil(config.nb_training_epochs * positions * config.subsample / config.batch_size)
    total = config.total_it or (_ITERATIONS_OF_A_TIMED_RUN if config.minutes else by_epochs)
    rate, low = objects.lr_schedule or _rate_schedule(config, peak, total), config.min_lr
    if objects.lr_schedule:  # its range is not in the settings
        rates = [rate(total * i / 1000) for i in range(1001)]
        low, peak = min(rates), max(rates)
    mirrored = MomentumSchedule(rate, low, peak, config.min_momentum, config.max_momentum)
    return Plan(total, config.minutes and 60 * config.minutes, rate, objects.momentum_schedule or mirrored)
