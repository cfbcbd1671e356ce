"""Training once for each of many settings."""

import csv
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from crazyengine.errors import InputError
from DeepCrazyhouse.analysis.csv_tables import csv_text
from DeepCrazyhouse.analysis.plots import check_picture, new_figure, save_picture
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.nets.architectures import FAMILIES
from DeepCrazyhouse.nets.model_files import read_model
from DeepCrazyhouse.nets.models import fingerprint
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.pipeline import train_and_export
from DeepCrazyhouse.process_pool import ProcessPool
from DeepCrazyhouse.progress import log, progress_bar
from DeepCrazyhouse.storage import read_record, sole_writer, write_file, write_record
from DeepCrazyhouse.training.config import TrainConfig
from DeepCrazyhouse.training.metrics import MAIN_METRICS
from DeepCrazyhouse.training.presets import read_settings
from DeepCrazyhouse.training.run_files import RunFiles

_RECORD = "sweep.json"
_TABLE = "sweep.csv"
_PICTURE = "sweep.png"


class SweepRecord(BaseModel):
    format_version: int = 1
    trials: dict[str, dict[str, Any]]  # figures or an `error`, by folder, which is named after all settings

    def needs(self, trial: str, retry: bool) -> bool:
        return trial not in self.trials or (retry and "error" in self.trials[trial])


class _Trial(NamedTuple):
    name: str
    varied: dict[str, Any]
    settings: dict[str, Any]
    alpha: float | None


def read_axes(texts: Sequence[str]) -> dict[str, list[str]]:
    """From KEY=A,B,C. A value with commas of its own stands in brackets."""
    axes = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if key not in TrainConfig.model_fields:
            raise TrainConfig.unknown_key(key)
        axes[key] = list(dict.fromkeys(value.strip() for value in re.findall(r"\[[^]]*\]|[^,\s][^,]*", values)))
        if not axes[key]:
            raise InputError(f"An axis is written KEY=A,B,C, not {text!r}.")
    return axes


def reshaped(config: TrainConfig, alpha: float) -> dict[str, int]:
    """Blocks times channels squared, and so the trunk's cost, is twice that of `config` for every alpha."""
    family = FAMILIES[config.model_type]
    blocks, channels = (
        (config.blocks or family.blocks) * alpha,
        (config.channels or family.channels) * math.sqrt(2 / alpha),
    )
    return {"blocks": max(round(blocks), 1), "channels": max(round(channels), 1)}


def _trial(
    data: Path, settings: dict[str, Any], alpha: float | None, init: Path | None, folder: Path
) -> dict[str, Any]:
    settings = {**settings, "export_dir": folder, "export_weights": True}
    shape = reshaped(TrainConfig(**settings), alpha) if alpha else {}
    settings |= shape
    result = train_and_export(data, TrainConfig(**settings), init)
    speeds = {
        f"{kind}_positions_per_second": result["quantized"][kind]["positions_per_second"]
        for kind in ("float32", "int8")
    }
    return shape | {name: result[name] for name in (*MAIN_METRICS, "steps", "samples_per_second")} | speeds


def _trials(
    preset: str, overrides: Sequence[str], axes: Mapping[str, Sequence[str]], alphas: Sequence[float], origin: object
) -> Iterator[_Trial]:
    """`origin` stands for the games and the starting network in a trial's name."""
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        settings = read_settings(preset, [*overrides, *(f"{key}={value}" for key, value in chosen.items())])
        for alpha in dict.fromkeys(alphas) or [None]:
            mark = content_name(json.dumps([settings, alpha, origin], sort_keys=True, default=str).encode())
            yield _Trial(f"trial-{mark[:8]}", {**chosen, **({"alpha": alpha} if alpha else {})}, settings, alpha)


def _is_our_table(path: Path, record: SweepRecord) -> bool:
    """Ours has a row for each of some recorded trials, and no column that someone has added."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        try:
            rows = list(csv.DictReader(file))
        except csv.Error:
            return False
    columns = {"trial", "alpha", "error", *TrainConfig.model_fields}.union(*record.trials.values())
    return bool(rows) and all(row.get("trial") in record.trials and row.keys() <= columns for row in rows)


def _read_sweep(folder: Path) -> SweepRecord:
    file = folder / _RECORD
    claim([file], Path.is_file)
    return read_record(file, SweepRecord) if file.exists() else SweepRecord(trials={})


def _claim_folder(folder: Path, trials: Sequence[_Trial], retry: bool) -> None:
    """Raises InputError if a name is taken that the sweep or any of its coming trials needs."""
    record = _read_sweep(folder)
    claim([folder / _TABLE], lambda path: _is_our_table(path, record))
    check_picture(folder / _PICTURE)
    for trial in trials:
        if record.needs(trial.name, retry):
            RunFiles(folder / trial.name).claim_all()


def _plot(rows: Sequence[Mapping[str, Any]], varied: Sequence[str], picture: Path) -> str:
    figure, (axes,) = new_figure("Accuracy against inference speed", scale=1.6)
    for row in rows:
        point = row["int8_positions_per_second"], 100 * row["policy_acc"]
        axes.plot(*point, "o", color="C0")
        name = " ".join(f"{key}={row[key]}" for key in varied)
        axes.annotate(name, point, (0, 6), textcoords="offset points", ha="center", fontsize=8, parse_math=False)
    axes.set(xlabel="int8 positions/s on one thread", ylabel="top-1, %")
    axes.margins(0.2)
    return save_picture(figure, picture)


def run_sweep(
    data: Path,
    folder: Path,
    preset: str,
    overrides: Sequence[str],
    axes: Mapping[str, Sequence[str]],
    alphas: Sequence[float] = (),
    init: Path | None = None,
    retry: bool = False,
) -> dict[str, Any]:
    """One trial for each combination, in its own process. Only with `retry` is a failed one run again."""
    if not axes and not alphas:
        raise InputError("A sweep needs something to vary: give --over KEY=A,B or --alpha.")
    base = TrainConfig(**read_settings(preset, overrides))
    games = [Dataset(data).fingerprint(split) for split in ("train", "val")]
    origin = games, init and fingerprint(read_model(init, "float32", base.layout))
    trials = list(_trials(preset, overrides, axes, alphas, origin))
    _claim_folder(folder, trials, retry)
    rows: list[dict[str, Any]] = []
    with sole_writer(folder), progress_bar("sweeping", total=len(trials), unit="trial") as bar:
        record = _read_sweep(folder)  # Another sweep may have added to it before the lock was taken.
        for name, varied, settings, alpha in trials:
            if record.needs(name, retry):
                log.info("%s: %s", name, ", ".join(f"{key}={value}" for key, value in varied.items()))
                try:
                    with ProcessPool("trial's") as child:
                        record.trials[name] = child.call(_trial, data, settings, alpha, init, folder / name)
                except (InputError, MemoryError) as error:
                    record.trials[name] = {"error": str(error) or "Out of memory."}
                    log.warning("%s failed: %s", name, record.trials[name]["error"])
                write_record(folder / _RECORD, record)
            rows.append({"trial": name, **varied, **record.trials[name]})
            write_file(folder / _TABLE, csv_text(rows).encode(errors="replace"))
            bar.update()
        if not (finished := [row for row in rows if "error" not in row]):
            raise InputError(f"Every trial failed. The first: {rows[0]['error']}")
        picture = _plot(finished, list(trials[0].varied), folder / _PICTURE)
    best = max(finished, key=lambda row: row["policy_acc"])["trial"]
    return {"trials": rows, "best": str(folder / best), "csv": str(folder / _TABLE), "plot": picture}
