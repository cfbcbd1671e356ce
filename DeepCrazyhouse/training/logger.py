"""What a person sees of a run: the progress bar, its history, and TensorBoard."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.storage import name_in_errors
from DeepCrazyhouse.tensorboard import EventLog
from DeepCrazyhouse.training.backends.base import Backend
from DeepCrazyhouse.training.checkpoints import Progress, Validation
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.figures import of_steps
from DeepCrazyhouse.training.run_record import LOGS_FOLDER, NETWORK_FILE
from DeepCrazyhouse.training.schedules import Plan
from DeepCrazyhouse.training.targets import loss_factors

_STEPS_PER_POINT = 50
_VALIDATION_LINE = (
    "policy loss {policy_loss:.3f} acc {policy_acc:.1%}, value loss {value_loss:.3f} acc {value_acc_sign:.1%}"
)

Listener = Callable[[Mapping[str, float]], None]
"""Gets each step's figures."""


class Logger:
    def __init__(
        self, config: TrainConfig, plan: Plan, progress: Progress, writes: bool, listener: Listener | None
    ) -> None:
        self._config, self._plan, self._writes, self._listener = config, plan, writes, listener
        if writes:
            append_point(config.export_dir, progress.step, {})
        self._unwritten: list[Mapping[str, float]] = []
        self._since = time.perf_counter()
        self._writer = None
        if config.log_metrics_to_tensorboard and writes:
            # Points after the checkpoint that a run resumes from are dropped, since it makes them again.
            self._writer = EventLog(config.export_dir / LOGS_FOLDER, first_step=progress.step + 1)
            if (graph := config.export_dir / NETWORK_FILE).exists():
                self._writer.add_graph(graph)
        self._bar = progress_bar(
            "training",
            total=plan.iterations,
            initial=self._done(progress),
            bar_format="{l_bar}{bar}| [{elapsed}, {remaining} left{postfix}]",
            smoothing=0.05,
        )

    def _done(self, progress: Progress) -> float:
        return min(self._plan.iteration(progress.step, progress.seconds), self._plan.iterations)

    def _write(self, section: str, scalars: Mapping[str, float], step: int) -> None:
        named = {f"{section}/{name}": value for name, value in scalars.items() if np.isfinite(value)}
        if self._writes:
            append_point(self._config.export_dir, step, named)
        if self._writer:
            self._writer.add_scalars(named, step)

    def steps(self, progress: Progress, figures: Iterable[Mapping[str, float]]) -> None:
        for scalars in figures:
            if self._listener:
                self._listener(scalars)
            self._unwritten.append(scalars)
        if progress.step % (_STEPS_PER_POINT if progress.step > _STEPS_PER_POINT else 5) == 0:
            self.flush(progress.step)
        self._bar.update(self._done(progress) - self._bar.n)

    def flush(self, step: int) -> None:
        """Write the means of the steps since the last point."""
        if self._unwritten:
            now = time.perf_counter()
            samples = len(self._unwritten) * self._config.batch_size
            means = of_steps(self._unwritten, loss_factors(self._config))
            speed = means["samples_per_second"] = samples / (now - self._since)
            self._write("train", means, step)
            self._bar.set_postfix_str(f"step {step:,}, {speed:,.0f} samples/s, loss {means['loss']:.3f}", False)
            self._unwritten.clear()
            self._since = now

    def validation(self, validation: Validation, is_best: bool, backend: Backend) -> None:
        self._write("val", validation.metrics, validation.step)
        if self._writer and self._config.export_grad_histograms:
            for name, gradient in backend.gradients().items():
                self._writer.add_histogram(f"gradients/{name}", gradient, validation.step)
        figures = _VALIDATION_LINE.format_map(validation.metrics)
        with self.aside():
            log.info("step %d: %s%s", validation.step, figures, " (best)" * is_best)
        self._since = time.perf_counter()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Make room for a message."""
        self._bar.clear()
        yield

    def close(self) -> None:
        self._bar.close()
        if self._writer:
            self._writer.close()


HISTORY_FILE = "history.jsonl"
_BEGINNING = '\n{"step": '

Point = dict[str, float]


def append_point(run: Path, step: int, scalars: Mapping[str, float]) -> None:
    """A point without scalars says that the run goes on from this step."""
    point = {"step": step, **{name: value for name, value in scalars.items() if math.isfinite(value)}}
    with name_in_errors(run / HISTORY_FILE), (run / HISTORY_FILE).open("a", encoding="ascii") as file:
        file.write("\n" * (not scalars) + json.dumps(point) + "\n")  # a crash may have left half a line


def is_history(path: Path) -> bool:
    """Ours begins with an empty line and a step, of which a full disk may have left only a part."""
    if not path.is_file():
        return False
    with path.open(encoding="latin-1") as file:
        return _BEGINNING.startswith(file.read(len(_BEGINNING)))


def all_points(run: Path) -> list[Point]:
    points: list[Point] = []
    for line in (run / HISTORY_FILE).read_bytes().splitlines() if (run / HISTORY_FILE).is_file() else []:
        with contextlib.suppress(ValueError, KeyError, TypeError):
            point = json.loads(line)
            if point["step"] >= 0:
                points.append(point)
    return points


def read_points(run: Path) -> list[Point]:
    """Without those that a crash undid."""
    points: list[Point] = []
    for point in all_points(run):
        while points and points[-1]["step"] > point["step"]:
            points.pop()
        points.append(point)
    return points
