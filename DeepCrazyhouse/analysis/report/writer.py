"""The report on a run, and writing either kind."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE
from DeepCrazyhouse.analysis.plots import new_figure, with_intervals
from DeepCrazyhouse.analysis.report.dataset_page import data_page
from DeepCrazyhouse.analysis.report.network_sections import model_sections
from DeepCrazyhouse.analysis.report.page import Page, is_page
from DeepCrazyhouse.analysis.runs import RecordedRun, ReinforcementRun, is_run, open_run
from DeepCrazyhouse.analysis.snapshot_tournament import LadderRecord, ladder_figure, ladder_file
from DeepCrazyhouse.data.store.dataset import Dataset, NoDatasetError
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.rl.reporting import describe_rl
from DeepCrazyhouse.storage import read_record, write_file
from DeepCrazyhouse.training.config import TrainObjects
from DeepCrazyhouse.training.logger import Point, read_points
from DeepCrazyhouse.training.run_record import describe_run
from DeepCrazyhouse.training.schedules import make_plan

_CURVES = {"policy_loss": "Policy loss", "policy_acc": "Top-1 accuracy", "value_loss": "Value loss"}
_MOST_POINTS = 1000


def _draw(axes: Axes, points: Sequence[Point], name: str, **style: Any) -> None:
    known = [(point["step"], point[name]) for point in points if name in point]
    axes.plot(*np.reshape(known[:: len(known) // _MOST_POINTS + 1], (-1, 2)).T, **style)
    axes.set_xlabel("step")


def _supervised_sections(page: Page, run: RecordedRun) -> None:
    facts = describe_run(run.folder)
    page.facts({key: facts.get(key) for key in ("variant", "layout", "steps", "samples", "seconds", "spikes")})
    page.section("Curves")
    points = read_points(run.folder)
    if not any(len(point) > 1 for point in points):
        page.note("The run has no history yet.")
        return
    figure, row = new_figure(*_CURVES.values())
    for axes, name in zip(row, _CURVES, strict=True):
        _draw(axes, points, f"train/{name}", label="training", alpha=0.8)
        # Validation games without a result give a value loss of 0, which is no measurement.
        measured = [point for point in points if name != "value_loss" or point.get("val/value_loss")]
        _draw(axes, measured, f"val/{name}", label="validation", marker="o")
    row[0].legend()
    page.plot(figure)
    page.section("Schedules")
    figure, row = new_figure("Learning rate", "Momentum", "Samples per second")
    for axes, name in zip(row, ("learning_rate", "momentum", "samples_per_second"), strict=True):
        _draw(axes, points, f"train/{name}")
    row[2].set_ylim(0)
    page.plot(figure)


def _reinforcement_sections(page: Page, run: ReinforcementRun) -> None:
    facts, done = describe_rl(run.folder), run.record.done
    page.facts({key: facts[key] for key in ("variant", "layout", "generations", "best", "games", "samples", "seconds")})
    page.section("Elo by generation")
    if not done:
        page.note("No generation has finished yet.")
        return
    figure, row = new_figure(
        "Against the anchor, with 95% intervals", "Against the best so far, with 95% intervals", scale=1.3
    )
    for axes, matches in zip(row, ({g.number: g.anchor for g in done}, {g.number: g.arena for g in done}), strict=True):
        played = {number: match.model_dump() for number, match in matches.items() if match}
        with_intervals(axes, list(played), list(played.values()))
        axes.axhline(0, color="grey", linewidth=1)
        sizes = sorted({match["games"] for match in played.values()}) or [0]
        axes.set(xlabel=f"generation ({' to '.join(map(str, sorted({sizes[0], sizes[-1]})))} games each)", ylabel="Elo")
    page.plot(figure)
    page.note(f"Not promoted: {', '.join(str(g.number) for g in done if not g.promoted) or 'none'}.")
    page.section("Curves")
    figure, row = new_figure(*_CURVES.values())
    for axes, name in zip(row, _CURVES, strict=True):
        axes.plot([g.number for g in done], [g.metrics[name] for g in done], marker="o", markersize=4)
        axes.set_xlabel("generation, on its held-out games")
    page.plot(figure)
    page.section("Schedules")
    plan = make_plan(run.config.model_copy(update={"total_it": done[-1].steps}), TrainObjects(), 1)
    figure, row = new_figure("Learning rate", "Momentum")
    for axes, schedule in zip(row, (plan.learning_rate, plan.momentum), strict=True):
        axes.plot(steps := np.linspace(0, plan.iterations, 200), list(map(schedule, steps)))
        axes.set_xlabel("step of the last update")
    page.plot(figure)


def run_page(run: RecordedRun, data: Path | None) -> Page:
    page = Page(f"Run {run.folder.absolute().name}")
    if isinstance(run, ReinforcementRun):
        _reinforcement_sections(page, run)
    else:
        _supervised_sections(page, run)
    if is_record(file := ladder_file(run.folder), LadderRecord) and (ladder := read_record(file, LadderRecord)).ratings:
        page.section("Elo against compute")
        page.plot(ladder_figure(ladder))
        page.note(f"Each snapshot played at least {min(row['games'] for row in ladder.ratings):,} games.")
    shape = {}
    try:
        model, dataset = run.best(), run.dataset(data)
    except InputError as error:
        if data:
            raise
        page.note(f"The network was not tried on games. {error}")
    else:
        model_sections(page, model, run.folder / INT8_FILE, dataset, run.config.phase_definition)
        shape = json.loads(models.metadata(model).get("architecture", "{}"))
    page.section("Settings")
    page.facts(run.settings | shape)
    return page


def write_report(folder: Path, output: Path | None, data: Path | None) -> dict[str, Any]:
    """On a run or a dataset. `data` replaces a run's own games."""
    output = output or folder / "report.html"
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an .html file, which {output} is not.")
    claim([output], is_page)
    try:
        page = run_page(open_run(folder), data) if is_run(folder) else data_page(Dataset(folder))
    except NoDatasetError:
        if is_run(folder):
            raise
        raise InputError(f"{folder} is neither a dataset nor a run.") from None
    write_file(output, page.to_bytes())
    return {"file": str(output), "sections": page.sections}
