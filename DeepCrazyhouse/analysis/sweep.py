"""A sweep trains once for each combination of some settings' values, and compares the results.

Each trial has its own folder and its own process, so that a crash costs only that trial. The outcomes are recorded
in sweep.json, from which the same command continues.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from matplotlib.figure import Figure
from pydantic import BaseModel

from crazyengine.errors import InputError, WorkFailedError
from crazyengine.model_paths import INT8_FILE
from crazyengine.rules.lookup import playable_variants
from DeepCrazyhouse.analysis.csv_tables import csv_text
from DeepCrazyhouse.analysis.plots import adopt_picture, check_picture, new_figure, save_picture
from DeepCrazyhouse.analysis.sweep_ranking import SEED, TrialRow, best_trial, means_over_seeds, ranking_metric
from DeepCrazyhouse.analysis.sweep_trials import Trial, TrialOutcome, list_trials, run_trial
from DeepCrazyhouse.arena.strength import Challenger
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.overlap import warn_of_flaws
from DeepCrazyhouse.ownership import OwnFiles, claim_record
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.storage import sole_writer, write_record
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.presets import load_config
from DeepCrazyhouse.training.run_files import RunFiles

_RECORD_FILE = "sweep.json"
_TABLE_FILE = "sweep.csv"
_PICTURE_FILE = "sweep.png"
_AXIS_LABELS = {"elo": "Elo at equal time", "policy_acc": "top-1, %", "value_loss": "value loss"}
_AXIS_VALUE = re.compile(r"\[[^]]*\]|[^,\s][^,]*")  # a list in brackets, or the text up to the next comma


class SweepResult(TypedDict):
    trials: list[TrialRow]
    means: list[TrialRow]  # over the seeds, the best first. It is empty unless the seed is varied.
    ranked_by: str  # the column that decides: "elo", "policy_acc", or without moves "value_loss"
    level: int | None  # the level of the bundled network that the trials have played
    best: str  # the folder of the best trial
    csv: str
    plot: str


class SweepRecord(BaseModel):
    """The content of sweep.json."""

    format_version: int = 1
    trials: dict[str, TrialOutcome]  # by the trial's name

    def must_run(self, trial: Trial, *, retry: bool) -> bool:
        if trial.name not in self.trials:
            return True
        return retry and "error" in self.trials[trial.name]

    def rows(self, trials: Sequence[Trial]) -> list[TrialRow]:
        """Return a row for each of these trials that has an outcome."""
        done = [trial for trial in trials if trial.name in self.trials]
        return [{"trial": trial.name, **trial.varied, **self.trials[trial.name]} for trial in done]


def read_axes(texts: Sequence[str]) -> dict[str, list[str]]:
    """Return each setting's values, from texts of the form KEY=A,B,C. A value that has commas stands in brackets."""
    axes = {}
    for text in texts:
        key, _, values_text = text.partition("=")
        key = key.strip()
        if key not in TrainConfig.model_fields:
            raise TrainConfig.unknown_key(key)
        values = [value.strip() for value in _AXIS_VALUE.findall(values_text)]
        if not values:
            raise InputError(f"An axis is written KEY=A,B,C, not {text!r}.")
        axes[key] = list(dict.fromkeys(values))
    return axes


def _read_sweep(folder: Path) -> SweepRecord:
    return claim_record(folder / _RECORD_FILE, SweepRecord) or SweepRecord(trials={})


def _table(rows: Sequence[TrialRow]) -> bytes:
    return csv_text(rows).encode(errors="replace")


def _claim_folder(folder: Path, trials: Sequence[Trial], *, retry: bool) -> None:
    """Raise InputError if a name is taken that the sweep or one of its coming trials needs."""
    record = _read_sweep(folder)
    own_tables = OwnFiles(folder, "table")
    if record.trials:
        own_tables.adopt([folder / _TABLE_FILE], lambda path: path.read_bytes() == _table(record.rows(trials)))
        own_tables.save()
        adopt_picture(folder / _PICTURE_FILE)
    own_tables.claim([folder / _TABLE_FILE])
    check_picture(folder / _PICTURE_FILE)
    for trial in trials:
        if record.must_run(trial, retry=retry):
            RunFiles(folder / trial.name).claim_all()


def _warn_of_dataset(dataset: Dataset) -> set[str]:
    """Give the warnings about the dataset that every trial would repeat, and return their texts."""
    warnings = set()

    def remember(record: logging.LogRecord) -> bool:
        warnings.add(record.getMessage())
        return True

    log.addFilter(remember)
    try:
        warn_of_flaws(dataset, dataset, "val")
    finally:
        log.removeFilter(remember)
    return warnings


def _run_in_child(trial: Trial, data: Path, init: Path | None, folder: Path, known_warnings: set[str]) -> TrialOutcome:
    log.info("%s: %s", trial.name, ", ".join(f"{key}={value}" for key, value in trial.varied.items()))
    try:
        with ProcessPool("trial's") as pool:
            return pool.call(run_trial, trial, data, init, folder / trial.name, known_warnings)
    except (InputError, MemoryError) as error:
        message = str(error) or "Out of memory."
        log.warning("%s failed: %s", trial.name, message)
        return {"error": message}


def _play_matches(record: SweepRecord, trials: Sequence[Trial], folder: Path, games: int) -> None:
    """Add the result of a match to each finished trial's outcome, unless it has that already.

    All play one level, so that the errors in the levels' ratings do not count. It is a fair one for the likely winner.
    """
    finished = [row for row in record.rows(trials) if "error" not in row]
    if not finished:
        return
    favourite = best_trial([{key: row[key] for key in row if key != "elo"} for row in finished], ["trial"])
    level = favourite.get("level") or Challenger(folder / favourite["trial"] / INT8_FILE).even_level()
    for row in finished:
        if (row.get("level"), row.get("games")) != (level, games):
            lead = Challenger(folder / row["trial"] / INT8_FILE).lead_over(level, games)
            record.trials[row["trial"]].update(lead._asdict(), level=level, games=games)
            write_record(folder / _RECORD_FILE, record)
            OwnFiles(folder, "table").write(folder / _TABLE_FILE, _table(record.rows(trials)))


def _with_seeds(axes: Mapping[str, Sequence[str]], first_seed: int, seeds: int) -> dict[str, Sequence[str]]:
    if SEED in axes:
        raise InputError("Give --seeds or --over seed=A,B, not both.")
    return {**axes, SEED: [str(first_seed + i) for i in range(seeds)]}


def _sweep_figure(rows: Sequence[TrialRow], varied_keys: Sequence[str]) -> Figure:
    metric = ranking_metric(rows)
    figure, (axes,) = new_figure(f"{'Strength' if metric == 'elo' else 'Accuracy'} against inference speed", scale=1.6)
    for row in rows:
        speed = row["int8_positions_per_second"]
        height = 100 * row[metric] if metric == "policy_acc" else row[metric]
        axes.plot(speed, height, "o", color="C0")
        label = " ".join(f"{key}={row[key]}" for key in varied_keys)
        axes.annotate(
            label, (speed, height), (0, 6), textcoords="offset points", ha="center", fontsize=8, parse_math=False
        )
    axes.set(xlabel="int8 positions/s on one thread", ylabel=_AXIS_LABELS[metric])
    axes.margins(0.2)
    return figure


def run_sweep(
    data: Path,
    folder: Path,
    preset: str | None,
    overrides: Sequence[str],
    axes: Mapping[str, Sequence[str]],
    alphas: Sequence[float] = (),
    init: Path | None = None,
    retry: bool = False,
    *,
    seeds: int | None = None,
    games: int | None = None,
) -> SweepResult:
    """Run the trials that have no outcome yet, and write the table and the plot. `retry` also runs the failed ones.

    With `seeds`, each combination is trained so many times. With `games`, a match of that length ranks the trials.
    """
    if seeds:
        axes = _with_seeds(axes, load_config(preset, overrides).seed, seeds)
    if games:
        playable_variants(Dataset(data).variant)  # This refuses xiangqi.
        games += games % 2  # Games are played in pairs.
    if not axes and not alphas:
        raise InputError("A sweep needs something to vary: give --over KEY=A,B or --alpha.")
    trials = list_trials(data, preset, overrides, axes, alphas, init)
    _claim_folder(folder, trials, retry=retry)
    known_warnings = _warn_of_dataset(Dataset(data))
    with sole_writer(folder), progress_bar("sweeping", total=len(trials), unit="trial") as bar:
        record = _read_sweep(folder)  # Another sweep may have added to it before the lock was taken.
        for trial in trials:
            if record.must_run(trial, retry=retry):
                record.trials[trial.name] = _run_in_child(trial, data, init, folder, known_warnings)
                write_record(folder / _RECORD_FILE, record)
            OwnFiles(folder, "table").write(folder / _TABLE_FILE, _table(record.rows(trials)))
            bar.update()
        if games:
            _play_matches(record, trials, folder, games)
        rows = record.rows(trials)
        finished = [row for row in rows if "error" not in row]
        if not finished:
            raise WorkFailedError(f"Every trial failed. The first: {rows[0]['error']}")
        varied_keys = list(trials[0].varied)
        plot = save_picture(_sweep_figure(finished, varied_keys), folder / _PICTURE_FILE)
    return SweepResult(
        trials=rows,
        means=means_over_seeds(finished, varied_keys) if SEED in axes else [],
        ranked_by=ranking_metric(finished),
        level=finished[0].get("level"),
        best=str(folder / best_trial(finished, varied_keys)["trial"]),
        csv=str(folder / _TABLE_FILE),
        plot=plot,
    )
