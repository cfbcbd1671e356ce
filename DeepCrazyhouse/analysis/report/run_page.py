"""The report on a run of `train` or `rl`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE
from DeepCrazyhouse.analysis.plots import new_figure, plot_elo
from DeepCrazyhouse.analysis.report.network_sections import add_network_sections
from DeepCrazyhouse.analysis.report.page import Page
from DeepCrazyhouse.analysis.runs import RecordedRun, ReinforcementRun
from DeepCrazyhouse.analysis.snapshot_tournament import TournamentRecord, tournament_figure, tournament_file
from DeepCrazyhouse.arena.elo import Elo
from DeepCrazyhouse.arena.strength import Strength, describe_strength
from DeepCrazyhouse.nets import models
from DeepCrazyhouse.ownership import is_record
from DeepCrazyhouse.rl.record import Generation, Match
from DeepCrazyhouse.rl.reporting import describe_rl
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.config import TrainObjects
from DeepCrazyhouse.training.logger import Point, read_points
from DeepCrazyhouse.training.run_record import describe_run
from DeepCrazyhouse.training.schedules import make_plan

# The title of each plot, by the metric that it shows.
_CURVE_TITLES = {"policy_loss": "Policy loss", "policy_acc": "Top-1 accuracy", "value_loss": "Value loss"}
_SCHEDULE_TITLES = {
    "learning_rate": "Learning rate",
    "momentum": "Momentum",
    "samples_per_second": "Samples per second",
}
_SUPERVISED_FACTS = ("variant", "layout", "steps", "samples", "seconds", "spikes")
_REINFORCEMENT_FACTS = ("variant", "layout", "generations", "best", "games", "samples", "seconds")
_MAX_CURVE_POINTS = 1000
_SCHEDULE_POINTS = 200


def _plot_history(axes: Axes, history: Sequence[Point], metric: str, **style: Any) -> None:
    """Draw one metric against the step, from evenly spaced points if there are too many."""
    points = [point for point in history if metric in point]
    stride = len(points) // _MAX_CURVE_POINTS + 1
    shown = points[::stride]
    axes.plot([point["step"] for point in shown], [point[metric] for point in shown], **style)
    axes.set_xlabel("step")


def _add_supervised_sections(page: Page, run: RecordedRun) -> None:
    page.facts_from(describe_run(run.folder), _SUPERVISED_FACTS)
    page.section("Curves")
    history = read_points(run.folder)
    if all(point.keys() <= {"step"} for point in history):
        page.note("The run has no history yet.")
        return
    # Validation games without a result give a value loss of 0, which is no measurement.
    with_value_loss = [point for point in history if point.get("val/value_loss")]
    figure, all_axes = new_figure(*_CURVE_TITLES.values())
    for axes, metric in zip(all_axes, _CURVE_TITLES, strict=True):
        _plot_history(axes, history, f"train/{metric}", label="training", alpha=0.8)
        measured = with_value_loss if metric == "value_loss" else history
        _plot_history(axes, measured, f"val/{metric}", label="validation", marker="o")
    all_axes[0].legend()
    page.plot(figure)

    page.section("Schedules")
    figure, all_axes = new_figure(*_SCHEDULE_TITLES.values())
    for axes, metric in zip(all_axes, _SCHEDULE_TITLES, strict=True):
        _plot_history(axes, history, f"train/{metric}")
        if metric == "samples_per_second":
            axes.set_ylim(bottom=0)
    page.plot(figure)


def _label_generations(axes: Axes, label: str) -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _plot_matches(axes: Axes, matches: Mapping[int, Match | None]) -> None:
    """Draw the Elo of each generation that played such a match."""
    played = {number: match for number, match in matches.items() if match}
    plot_elo(axes, [(number, Elo(match.elo, match.elo_low, match.elo_high)) for number, match in played.items()])
    axes.axhline(0, color="grey", linewidth=1)
    min_games = min((match.games for match in played.values()), default=0)
    max_games = max((match.games for match in played.values()), default=0)
    games = str(max_games) if min_games == max_games else f"{min_games} to {max_games}"
    _label_generations(axes, f"generation ({games} games each)")
    axes.set_ylabel("Elo")


def _add_chained_elo(page: Page, generations: Sequence[Generation]) -> None:
    points = []
    for generation in generations:
        if generation.chained_margin is not None:
            elo = generation.chained_elo
            margin = generation.chained_margin
            points.append((generation.number, Elo(elo=elo, elo_low=elo - margin, elo_high=elo + margin)))
    if not points:
        return
    figure, (axes,) = new_figure("Over generation 0, with 95% intervals", scale=1.3)
    plot_elo(axes, points)
    _label_generations(axes, "generation")
    axes.set_ylabel("Elo")
    page.plot(figure)
    anchors = ["0", *(str(generation.number) for generation in generations if generation.link)]
    page.note(f"Along the anchors, which are the generations {', '.join(anchors)}.")


def _add_generation_elo(page: Page, generations: Sequence[Generation]) -> None:
    matches_by_title = {
        "Against the anchor, with 95% intervals": {each.number: each.link or each.anchor for each in generations},
        "Against the best so far, with 95% intervals": {each.number: each.arena for each in generations},
        "Against the start, with 95% intervals": {each.number: each.start for each in generations},
    }
    played = {title: matches for title, matches in matches_by_title.items() if any(matches.values())}
    if played:
        figure, all_axes = new_figure(*played, scale=1.3)
        for axes, matches in zip(all_axes, played.values(), strict=True):
            _plot_matches(axes, matches)
        page.plot(figure)
    rejected = [str(generation.number) for generation in generations if not generation.promoted]
    page.note(f"Not promoted: {', '.join(rejected) or 'none'}.")


def _add_reinforcement_sections(page: Page, run: ReinforcementRun) -> None:
    page.facts_from(describe_rl(run.folder), _REINFORCEMENT_FACTS)
    page.section("Elo by generation")
    generations = run.record.done
    if not generations:
        page.note("No generation has finished yet.")
        return
    _add_chained_elo(page, generations)
    _add_generation_elo(page, generations)

    page.section("Curves")
    numbers = [generation.number for generation in generations]
    figure, all_axes = new_figure(*_CURVE_TITLES.values())
    for axes, metric in zip(all_axes, _CURVE_TITLES, strict=True):
        axes.plot(numbers, [generation.metrics[metric] for generation in generations], marker="o", markersize=4)
        _label_generations(axes, "generation, on its held-out games")
    page.plot(figure)

    page.section("Schedules")
    # Continuous training has one schedule for its whole length, however much of that has passed.
    last_config = run.config.model_copy(update={"total_it": 100 if run.is_continuous else generations[-1].steps})
    plan = make_plan(last_config, TrainObjects(), 1)
    steps = np.linspace(0, plan.iterations, _SCHEDULE_POINTS)
    schedules = {"Learning rate": plan.learning_rate, "Momentum": plan.momentum}
    figure, all_axes = new_figure(*schedules)
    for axes, schedule in zip(all_axes, schedules.values(), strict=True):
        axes.plot(steps, [schedule(step) for step in steps])
        axes.set_xlabel("% of the run's length; without one, 50" if run.is_continuous else "step of the last update")
    page.plot(figure)


def _add_tournament_section(page: Page, run: RecordedRun) -> None:
    """Add the snapshots' ratings, if `snapshots --tournament` has measured any."""
    file = tournament_file(run.folder)
    if not is_record(file, TournamentRecord):
        return
    record = read_record(file, TournamentRecord)
    if record.ratings:
        page.section("Elo against compute")
        page.plot(tournament_figure(record))
        min_games = min(rating["games"] for rating in record.ratings)
        page.note(f"Each snapshot played at least {min_games:,} games.")


def run_page(run: RecordedRun, title: str, strength: Strength | None, data: Path | None) -> Page:
    """Return the whole report. The best network is tried on `data`, or else on the run's own games if they exist."""
    page = Page(title)
    if strength:
        page.note(describe_strength(strength))
    if isinstance(run, ReinforcementRun):
        _add_reinforcement_sections(page, run)
    else:
        _add_supervised_sections(page, run)
    _add_tournament_section(page, run)
    architecture = {}
    try:
        model = run.best_model()
        dataset = run.dataset(data)
    except InputError as error:
        if data:
            raise
        page.note(f"The network was not tried on games. {error}")
    else:
        add_network_sections(page, model, run.folder / INT8_FILE, dataset, run.config.phase_definition)
        architecture = json.loads(models.metadata(model).get("architecture", "{}"))
    page.section("Settings")
    page.facts(run.settings | architecture)
    return page
