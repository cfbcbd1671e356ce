"""How long a run lasts, and its rate and momentum along the way."""

import math
from dataclasses import dataclass

from crazyengine.errors import InputError
from DeepCrazyhouse.training import schedules as s
from DeepCrazyhouse.training.config import TrainConfig, TrainObjects
from DeepCrazyhouse.training.optimizers import USUAL

_ITERATIONS_OF_A_TIMED_RUN = 10_000  # only the scale on which its schedules are drawn


@dataclass(frozen=True)
class Plan:
    iterations: int
    seconds: float | None
    rate: s.Schedule
    momentum: s.Schedule

    def iteration(self, step: int, seconds: float) -> float:
        """Where a run stands on its schedules."""
        return self.iterations * seconds / self.seconds if self.seconds else step

    def is_over(self, step: int, seconds: float) -> bool:
        return self.iteration(step, seconds) >= self.iterations


def _rate_schedule(config: TrainConfig, peak: float, total: int) -> s.Schedule:
    warmup, low = config.warmup_fraction * total, config.min_lr
    rest = total - warmup
    rise = 0.07 * rest
    shapes: dict[str, s.Schedule] = {
        "one_cycle": s.LinearCoolDown(s.TriangularSchedule(peak / 8, peak, 2 * rise), low, rise, rest - rise),
        "crazyara": s.OneCycleSchedule(peak / 8, peak, 0.3 * total, 0.6 * total, low),
        "cosine": s.CosineAnnealingSchedule(low, peak, rest),
        "step": s.StepDecaySchedule(peak, rest / 3),
        "inverse_sqrt": s.InverseSquareRootSchedule(peak, max(warmup, 1)),
        "constant": s.ConstantSchedule(peak),
    }
    return s.LinearWarmUp(shapes[config.schedule], low, warmup)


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
    mirrored = s.MomentumSchedule(rate, low, peak, config.min_momentum, config.max_momentum)
    return Plan(total, config.minutes and 60 * config.minutes, rate, objects.momentum_schedule or mirrored)
