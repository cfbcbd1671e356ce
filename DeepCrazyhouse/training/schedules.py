"""Schedules of the learning rate and the momentum, and the plan that a run makes from them.

A schedule is a function of the iteration. The classes have CrazyAra's names and arguments, and can be combined freely.
`make_plan`, at the end, builds the schedules that a TrainConfig describes and decides how long the run lasts.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crazyengine.errors import InputError
from DeepCrazyhouse.backends.optimizers import OPTIMIZER_DEFAULTS
from DeepCrazyhouse.training.config import OptimizerSettings, Schedule, TrainConfig, TrainObjects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED_POINTS = 2000
_ITERATIONS_OF_A_TIMED_RUN = 10_000  # This is only the scale on which the schedules of such a run are drawn.
_RANGE_PROBES = 1000  # A user's own schedule is sampled at this many intervals to find its range.

_START_DIVISOR = 8  # Both one-cycle schedules start at the peak learning rate divided by this.
_ONE_CYCLE_RISE = 0.07  # The share of the time after the warm-up in which "one_cycle" rises to the peak.
_CRAZYARA_CYCLE = 0.3  # The share of the run in which "crazyara" rises to the peak and falls back.
_CRAZYARA_COOLDOWN = 0.6  # The share in which it then falls to min_lr.
_DECAY_STAGES = 3  # "step" divides the time after the warm-up into this many stages.


def _interpolate(start: float, finish: float, *, elapsed: float, length: float) -> float:
    """Go in a straight line from `start` to `finish` over `length` iterations, and then stay there."""
    if elapsed >= length:
        return finish
    return start + (finish - start) * elapsed / length


@dataclass
class ConstantSchedule:
    """Stays at `lr`."""

    lr: float

    def __call__(self, iteration: float) -> float:
        return self.lr


@dataclass
class TriangularSchedule:
    """Rises from `min_lr` to `max_lr` over `inc_fraction` of the cycle, and falls back over the rest."""

    min_lr: float
    max_lr: float
    cycle_length: float
    inc_fraction: float = 0.5

    def __call__(self, iteration: float) -> float:
        rise = self.cycle_length * self.inc_fraction
        if iteration <= rise:
            return _interpolate(self.min_lr, self.max_lr, elapsed=iteration, length=rise)
        return _interpolate(self.max_lr, self.min_lr, elapsed=iteration - rise, length=self.cycle_length - rise)


@dataclass
class CosineAnnealingSchedule:
    """Falls from `max_lr` to `min_lr` along half a cosine wave."""

    min_lr: float
    max_lr: float
    cycle_length: float

    def __call__(self, iteration: float) -> float:
        angle = _interpolate(0, math.pi, elapsed=iteration, length=self.cycle_length)
        height = (1 + math.cos(angle)) / 2
        return self.min_lr + (self.max_lr - self.min_lr) * height


@dataclass
class StepDecaySchedule:
    """Starts at `lr`, and is multiplied by `factor` after every `step_length` iterations."""

    lr: float
    step_length: float
    factor: float = 0.1

    def __call__(self, iteration: float) -> float:
        return self.lr * self.factor ** int(iteration // self.step_length)


@dataclass
class InverseSquareRootSchedule:
    """Falls from `lr` to half of it after three times `timescale`, to a third after eight times, and so on."""

    lr: float
    timescale: float

    def __call__(self, iteration: float) -> float:
        return self.lr / math.sqrt(1 + iteration / self.timescale)


@dataclass
class LinearWarmUp:
    """Goes in a straight line from `start_lr` to the first value of `schedule`, which is delayed by `length`."""

    schedule: Schedule
    start_lr: float
    length: float

    def __call__(self, iteration: float) -> float:
        if iteration <= self.length:
            return _interpolate(self.start_lr, self.schedule(0), elapsed=iteration, length=self.length)
        return self.schedule(iteration - self.length)


@dataclass
class LinearCoolDown:
    """Follows `schedule` until `start_idx`, and then goes in a straight line to `finish_lr`."""

    schedule: Schedule
    finish_lr: float
    start_idx: float
    length: float

    def __call__(self, iteration: float) -> float:
        if iteration <= self.start_idx:
            return self.schedule(iteration)
        start_lr = self.schedule(self.start_idx)
        return _interpolate(start_lr, self.finish_lr, elapsed=iteration - self.start_idx, length=self.length)


class OneCycleSchedule(LinearCoolDown):
    """Rises from `start_lr` to `max_lr` and falls back. An optional cool-down then goes on to `finish_lr`."""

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
        super().__init__(
            schedule=TriangularSchedule(min_lr=start_lr, max_lr=max_lr, cycle_length=cycle_length),
            finish_lr=start_lr if finish_lr is None else finish_lr,
            start_idx=cycle_length,
            length=cooldown_length,
        )


class OneCycleMomentumSchedule(OneCycleSchedule):
    """Has the shape of OneCycleSchedule, with arguments that are named for a momentum."""

    def __init__(
        self,
        start_momentum: float,
        max_momentum: float,
        cycle_length: float,
        warmup_length: float = 0,
        finish_momentum: float | None = None,
    ) -> None:
        super().__init__(
            start_lr=start_momentum,
            max_lr=max_momentum,
            cycle_length=cycle_length,
            cooldown_length=warmup_length,
            finish_lr=finish_momentum,
        )


class CyclicalSchedule:
    """Repeats `schedule_class(cycle_length=..., **kwargs)`, and scales its length and its values after each cycle."""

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
        self._make_cycle = functools.partial(schedule_class, **kwargs)
        self._first_length = cycle_length
        self._length_decay = cycle_length_decay
        self._magnitude_decay = cycle_magnitude_decay

    def __call__(self, iteration: float) -> float:
        length = self._first_length
        magnitude = 1.0
        while iteration >= length:
            iteration -= length
            length = math.ceil(length * self._length_decay)
            magnitude *= self._magnitude_decay
        cycle = self._make_cycle(cycle_length=length)
        return magnitude * cycle(iteration)


@dataclass
class MomentumSchedule:
    """Mirrors a learning-rate schedule: it gives `max_momentum` at `min_lr`, and `min_momentum` at `max_lr`."""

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
    points = range(0, iterations, max(iterations // _PLOTTED_POINTS, 1))
    axes.plot(points, [schedule_fn(iteration) for iteration in points])
    axes.set(xlabel="Iteration", ylabel=ylabel, ylim=ylim)
    return axes


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How long a run lasts, and its learning rate and momentum along the way."""

    iterations: int  # The length of the schedules.
    seconds: float | None  # The length of a timed run, or None for a run that counts its steps.
    learning_rate: Schedule
    momentum: Schedule
    max_steps: float = math.inf  # A timed run ends sooner if it takes so many.

    @property
    def last_step(self) -> float:
        """The last step that the run can reach. A run that is timed has no such limit."""
        return math.inf if self.seconds else self.iterations

    def iteration(self, step: int, seconds: float) -> float:
        """Return where a run stands on its schedules. A timed run goes by its clock, and any other by its steps."""
        if self.seconds:
            return max(self.iterations * seconds / self.seconds, self.iterations * step / self.max_steps)
        return step

    def is_over(self, step: int, seconds: float) -> bool:
        return self.iteration(step, seconds) >= self.iterations


def make_plan(config: TrainConfig, objects: TrainObjects, positions: int) -> Plan:
    """Plan a run on this many training positions. Raises InputError for settings that contradict each other."""
    config.check_phases()
    min_lr = config.min_lr
    max_lr = config.max_lr or OPTIMIZER_DEFAULTS[config.optimizer_name].max_lr
    if min_lr > max_lr or config.min_momentum > config.max_momentum:
        raise InputError("min_lr is above max_lr, or min_momentum is above max_momentum.")
    iterations = _count_iterations(config, positions)

    if objects.lr_schedule:
        learning_rate = objects.lr_schedule
        # The momentum mirrors the learning rate within its range, and the settings do not know this schedule's.
        probes = [learning_rate(iterations * i / _RANGE_PROBES) for i in range(_RANGE_PROBES + 1)]
        min_lr = min(probes)
        max_lr = max(probes)
    else:
        warmup = config.warmup_fraction * iterations
        main_schedule = _schedule_after_warmup(config, max_lr=max_lr, iterations=iterations, warmup=warmup)
        learning_rate = LinearWarmUp(main_schedule, start_lr=min_lr, length=warmup)

    mirrored_momentum = MomentumSchedule(
        learning_rate, min_lr=min_lr, max_lr=max_lr, min_momentum=config.min_momentum, max_momentum=config.max_momentum
    )
    return Plan(
        iterations=iterations,
        seconds=60 * config.minutes if config.minutes else None,
        learning_rate=learning_rate,
        momentum=objects.momentum_schedule or mirrored_momentum,
        max_steps=_steps_for(config.max_epochs, config, positions) if config.max_epochs else math.inf,
    )


def _count_iterations(config: TrainConfig, positions: int) -> int:
    """Return the length of the schedules, which for a timed run is only the scale that its time is mapped onto."""
    # `minutes` still decides when the run ends, through `Plan.seconds`. `total_it` comes first here so that a user's
    # own schedule, written for that many iterations, is stretched over the time.
    if config.total_it:
        return config.total_it
    if config.minutes:
        return _ITERATIONS_OF_A_TIMED_RUN
    return _steps_for(config.nb_training_epochs, config, positions)


def _steps_for(epochs: float, config: TrainConfig, positions: int) -> int:
    return math.ceil(epochs * positions * config.subsample / config.batch_size)


def _schedule_after_warmup(settings: OptimizerSettings, *, max_lr: float, iterations: int, warmup: float) -> Schedule:
    remaining = iterations - warmup
    match settings.schedule:
        case "one_cycle":
            # Only the rising half of the triangle is used. The cool-down takes over at its peak.
            rise = _ONE_CYCLE_RISE * remaining
            triangle = TriangularSchedule(min_lr=max_lr / _START_DIVISOR, max_lr=max_lr, cycle_length=2 * rise)
            return LinearCoolDown(triangle, finish_lr=settings.min_lr, start_idx=rise, length=remaining - rise)
        case "crazyara":
            return OneCycleSchedule(
                start_lr=max_lr / _START_DIVISOR,
                max_lr=max_lr,
                cycle_length=_CRAZYARA_CYCLE * iterations,
                cooldown_length=_CRAZYARA_COOLDOWN * iterations,
                finish_lr=settings.min_lr,
            )
        case "cosine":
            return CosineAnnealingSchedule(min_lr=settings.min_lr, max_lr=max_lr, cycle_length=remaining)
        case "step":
            return StepDecaySchedule(max_lr, step_length=remaining / _DECAY_STAGES)
        case "inverse_sqrt":
            return InverseSquareRootSchedule(max_lr, timescale=max(warmup, 1))
        case "constant":
            return ConstantSchedule(max_lr)
