"""The commands that look into runs, datasets and models."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import Verbatim, command
from DeepCrazyhouse.cli.formatting import Result, format_table, format_value
from DeepCrazyhouse.cli.options import (
    COUNT,
    PATH,
    data_option,
    device_option,
    layout_option,
    max_snapshots_option,
    rtpt_option,
)


def _format_report(result: Result) -> Iterator[str]:
    from DeepCrazyhouse.arena.strength import describe_strength

    if result["strength"]:
        yield describe_strength(result["strength"])
    yield f"Wrote {format_value(result['file'])}."


@command("report run -o run.html", _format_report)
@click.argument("folder", type=PATH, metavar="RUN|DATA")
@click.option("-o", "--output", type=PATH, help="The file to write. Default: report.html in the folder.")
@data_option
def report(folder: Path, output: Path | None, data: Path | None) -> Result:
    """Write one HTML file on a run, finished or not, or on a dataset. A run's begins with how strong it is."""
    from DeepCrazyhouse.analysis.report.writer import write_report

    return write_report(folder, output, data)


def _with_float_flops(row: Result) -> Result:
    """Return a row with its FLOPs as a float, which is printed with an exponent and so takes fewer digits."""
    return {**row, "flops": float(row["flops"])}


def _format_snapshots(result: Result) -> Iterator[str]:
    if "csv" in result:
        yield Verbatim(result["csv"].rstrip("\n"))
        return
    rows = [{**_with_float_flops(row), "best": "best" if row["best"] else ""} for row in result["snapshots"]]
    if rows:
        yield from format_table(rows)
    else:
        yield "There are no snapshots."
    if "removed" in result:
        verb = "Would remove" if result["dry_run"] else "Removed"
        removed = format_value(result["removed"]) or "nothing"
        yield f"{verb}: {removed}."
    if "tournament" in result:
        yield ""
        yield from format_table([_with_float_flops(row) for row in result["tournament"]["ratings"]])
    for comparison in ("kl", "tournament"):
        if comparison in result:
            yield f"Wrote {format_value(result[comparison]['plot'])}."


@command("snapshots run --kl kl.png --tournament elo.png", _format_snapshots)
@click.argument("folder", type=PATH, metavar="RUN")
@click.option("--csv", "as_csv", is_flag=True, help="Print the list as CSV.")
@click.option("--thin", is_flag=True, help="Delete all but the best, the latest and one for each power of two.")
@click.option("--dry-run", is_flag=True, help="Only say what --thin would remove.")
@click.option("--kl", type=PATH, metavar="PICTURE", help="Plot the KL divergence between the snapshots' policies.")
@click.option("--tournament", type=PATH, metavar="PICTURE", help="Play a round robin, and plot Elo against compute.")
@click.option(
    "--games",
    type=COUNT,
    default=20,
    show_default=True,
    help="Games for each match of the tournament, counting earlier calls.",
)
@click.option("--nodes", type=COUNT, default=16, show_default=True, help="Nodes for each move of the tournament.")
@max_snapshots_option
@data_option
@device_option
@rtpt_option
def snapshots(
    folder: Path,
    as_csv: bool,
    thin: bool,
    dry_run: bool,
    kl: Path | None,
    tournament: Path | None,
    games: int,
    nodes: int,
    max_snapshots: int,
    data: Path | None,
    device: str | None,
) -> Result:
    """List, thin out or compare the networks that a run saved. Those of `rl` are its generations."""
    if dry_run and not thin:
        raise click.UsageError("--dry-run belongs to --thin.")

    from DeepCrazyhouse.analysis.csv_tables import csv_text
    from DeepCrazyhouse.analysis.divergence import plot_divergences
    from DeepCrazyhouse.analysis.plots import check_picture
    from DeepCrazyhouse.analysis.runs import open_run
    from DeepCrazyhouse.analysis.snapshot_selection import evenly_spaced_snapshots, prune_snapshots
    from DeepCrazyhouse.analysis.snapshot_tournament import play_snapshot_tournament, read_tournament
    from DeepCrazyhouse.runtimes import Runtime

    run = open_run(folder)
    runtime = Runtime(device or "auto")
    # Every output is checked before --thin deletes anything.
    if kl:
        kl = check_picture(kl)
    if tournament:
        tournament = check_picture(tournament)
        if kl and kl.resolve() == tournament.resolve():
            raise click.UsageError(f"--kl and --tournament cannot both write {kl}.")
        read_tournament(folder)

    extras: dict[str, object] = {}
    if thin:
        extras["removed"] = [snapshot.number for snapshot in prune_snapshots(run, dry_run)]
        extras["dry_run"] = dry_run
    if kl:
        compared = evenly_spaced_snapshots(run, max_snapshots)
        extras["kl"] = plot_divergences(run, compared, run.dataset(data), runtime, kl)
    if tournament:
        players = evenly_spaced_snapshots(run, max_snapshots)
        extras["tournament"] = play_snapshot_tournament(run, players, games, nodes, runtime, tournament)
    rows = [snapshot.row() for snapshot in run.snapshots()]
    if as_csv:
        extras["csv"] = csv_text(rows)
    return {"snapshots": rows, **extras}


def _format_bench(result: Result) -> Iterator[str]:
    """Yield a table with a row for each precision, device and number of threads, and a column for each batch size."""
    rows: dict[tuple[object, ...], dict[str, object]] = {}
    for speed in result["speeds"]:
        setup = {key: speed[key] for key in ("precision", "device", "threads")}
        row = rows.setdefault(tuple(setup.values()), setup)
        row[f"batch {speed['batch_size']}"] = round(speed["positions_per_second"])
    yield "Positions per second:"
    yield from format_table(list(rows.values()))
    if result["is_sparse"]:
        yield "This leaves out finding the features. `deepcrazyhouse-uci --model MODEL bench` times the whole search."
        return
    best = result["engine"]
    yield f"For the engine: the {best['precision']} model, Threads {best['Threads']}, Batch Size {best['Batch Size']}."


@command("bench run/model.onnx", _format_bench)
@click.argument("model", type=PATH)
@click.option(
    "--batch-size",
    "batch_sizes",
    type=COUNT,
    multiple=True,
    help="A batch size to time. Repeatable. Default: 1, 4, 16, 64, 256.",
)
@click.option(
    "--threads",
    type=COUNT,
    multiple=True,
    help="A number of threads to time. Repeatable. Default: powers of two, and all cores.",
)
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=0.3, show_default=True, help="The length of each measurement."
)
@device_option
@layout_option
def bench(model: Path, device: str | None, **options: Any) -> Result:
    """Time a model by batch size, precision and threads, and say how to set the engine."""
    from DeepCrazyhouse.analysis.inference_speed import bench_model
    from DeepCrazyhouse.runtimes import Runtime

    return bench_model(model, runtime=Runtime(device or "auto"), **options)
