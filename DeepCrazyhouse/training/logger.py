"""What a person sees of a run: the progress bar, TensorBoard's events, and the history that reports are drawn from.

The history is the file history.jsonl. Each line is a point: a JSON object with a step and the scalars logged at it,
such as `train/loss` or `val/policy_acc`. The file is only ever appended to. Each start of the run adds a point without
scalars, which says that the run goes on from that step, and so cancels the later points that a crash undid.
"""

import contextlib
import json
import math
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from DeepCrazyhouse.backends.base import Backend
from DeepCrazyhouse.backends.step_metrics import mean_over_steps
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.storage import name_in_errors
from DeepCrazyhouse.tensorboard import EventLog
from DeepCrazyhouse.training.checkpoints import Progress, Validation
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.run_record import LOGS_FOLDER, NETWORK_FILE
from DeepCrazyhouse.training.schedules import Plan

HISTORY_FILE = "history.jsonl"
_HISTORY_START = '\n{"step": '

_STEPS_PER_POINT = 50
_STEPS_PER_EARLY_POINT = 5  # Until step 50 the points are denser, so that a short run has a curve too.
_VALIDATION_TEXTS = {
    "policy_loss": "policy loss {policy_loss:.3f} acc {policy_acc:.1%}",
    "value_loss": "value loss {value_loss:.3f} acc {value_acc_sign:.1%}",
}

Point = dict[str, float]

Listener = Callable[[Mapping[str, float]], None]
"""A listener is called with the metrics of every training step."""


class TrainingLogger:
    """Shows a run's progress. With `writes_files` it also writes the history and TensorBoard's events."""

    def __init__(
        self, config: TrainConfig, plan: Plan, progress: Progress, *, writes_files: bool, listener: Listener | None
    ) -> None:
        self._config = config
        self._plan = plan
        self._writes_files = writes_files
        self._listener = listener
        self._unwritten_steps: list[Mapping[str, float]] = []
        self._interval_start = time.perf_counter()  # When the first of those steps began.

        self._events: EventLog | None = None
        if writes_files:
            append_point(config.export_dir, progress.step, {})
            if config.log_metrics_to_tensorboard:
                # TensorBoard hides the earlier events after this step, since the run repeats them.
                self._events = EventLog(config.export_dir / LOGS_FOLDER, first_step=progress.step + 1)
                if (config.export_dir / NETWORK_FILE).exists():
                    self._events.add_graph(config.export_dir / NETWORK_FILE)

        self._bar = progress_bar(
            "training",
            total=plan.iterations,
            initial=self._iterations_done(progress),
            bar_format="{l_bar}{bar}| [{elapsed}, {remaining} left{postfix}]",
            smoothing=0.05,
        )

    def log_steps(self, progress: Progress, steps: Iterable[Mapping[str, float]]) -> None:
        """Take the metrics of the steps up to `progress`, and write a point if one is due."""
        for metrics in steps:
            if self._listener:
                self._listener(metrics)
            self._unwritten_steps.append(metrics)
        interval = _STEPS_PER_POINT if progress.step > _STEPS_PER_POINT else _STEPS_PER_EARLY_POINT
        if progress.step % interval == 0:
            self.flush(progress.step)
        self._bar.update(self._iterations_done(progress) - self._bar.n)

    def flush(self, step: int) -> None:
        """Write the mean metrics of the steps since the last point."""
        if not self._unwritten_steps:
            return
        now = time.perf_counter()
        samples = len(self._unwritten_steps) * self._config.batch_size
        speed = samples / (now - self._interval_start)
        means = mean_over_steps(self._unwritten_steps, self._config.loss_factors())
        means["samples_per_second"] = speed
        self._write("train", means, step)
        self._bar.set_postfix_str(f"step {step:,}, {speed:,.0f} samples/s, loss {means['loss']:.3f}", refresh=False)
        self._unwritten_steps.clear()
        self._interval_start = now

    def log_validation(self, validation: Validation, backend: Backend, *, is_best: bool) -> None:
        self._write("val", validation.metrics, validation.step)
        if self._events and self._config.export_grad_histograms:
            for name, gradient in backend.gradients().items():
                self._events.add_histogram(f"gradients/{name}", gradient, validation.step)
        # A loss of exactly 0 means that no position had a target for that head.
        texts = [text for loss, text in _VALIDATION_TEXTS.items() if validation.metrics[loss]]
        line = ", ".join(texts).format_map(validation.metrics) or "nothing to measure"
        if is_best:
            line += " (best)"
        self.clear_bar()
        log.info("step %d: %s", validation.step, line)
        self._interval_start = time.perf_counter()  # The validation's time does not count against the speed.

    def clear_bar(self) -> None:
        """Free the terminal's line for a message. The bar returns with its next update."""
        self._bar.clear()

    def close(self) -> None:
        self._bar.close()
        if self._events:
            self._events.close()

    def _iterations_done(self, progress: Progress) -> float:
        return min(self._plan.iteration(progress.step, progress.seconds), self._plan.iterations)

    def _write(self, section: str, metrics: Mapping[str, float], step: int) -> None:
        scalars = {f"{section}/{name}": value for name, value in metrics.items() if math.isfinite(value)}
        if self._writes_files:
            append_point(self._config.export_dir, step, scalars)
        if self._events:
            self._events.add_scalars(scalars, step)


def append_point(run: Path, step: int, scalars: Mapping[str, float]) -> None:
    """Add a point to a run's history. JSON has no NaN or infinity, so such scalars are left out."""
    finite_scalars = {name: value for name, value in scalars.items() if math.isfinite(value)}
    line = json.dumps({"step": step, **finite_scalars}) + "\n"
    if not scalars:
        line = "\n" + line  # The run starts here, and a crash before it may have left half a line.
    path = run / HISTORY_FILE
    with name_in_errors(path), path.open("a", encoding="ascii") as file:
        file.write(line)


def is_history(path: Path) -> bool:
    """Return whether a file begins as our histories do, even if a full disk left only a part of that beginning."""
    if not path.is_file():
        return False
    with path.open(encoding="latin-1") as file:
        return _HISTORY_START.startswith(file.read(len(_HISTORY_START)))


def read_points(run: Path) -> list[Point]:
    """Return the readable points of a run's history in the order of their steps, without those that a crash undid."""
    path = run / HISTORY_FILE
    if not path.is_file():
        return []
    points: list[Point] = []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            point = json.loads(line)
            if point["step"] >= 0:
                while points and points[-1]["step"] > point["step"]:
                    points.pop()
                points.append(point)
    return points
