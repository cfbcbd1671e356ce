"""The commands that look into runs, datasets and models."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from DeepCrazyhouse.cli.command import COUNT, DEVICE, LAYOUT, PATH, RTPT, Result, Verbatim, command, plain, table

DATA = click.option("--data", type=PATH, help="The games to try networks on. Default: the run's.")
MOST = click.option(
    "--most", type=click.IntRange(min=2), default=12, show_default=True, help="Snapshots to take, evenly spread."
)


@command("report run -o run.html", lambda result: iter([f"Wrote {plain(result['file'])}."]))
@click.argument("folder", type=PATH, metavar="RUN|DATA")
@click.option("-o", "--output", type=PATH, help="Default: report.html in the folder.")
@DATA
def report(folder: Path, output: Path | None, data: Path | None) -> Result:
    """Write one HTML file on a run, finished or not, or on a dataset."""
    from DeepCrazyhouse.analysis.report.writer import write_report

    return write_report(folder, output, data)


def _show_snapshots(result: Result) -> Iterator[str]:
    if "csv" in result:
        yield Verbatim(result["csv"].rstrip("\n"))
        return
    rows = [row | {"flops": float(row["flops"]), "best": "best" * row["best"]} for row in result["snapshots"]]
    yield from table(rows) if rows else ["There are no snapshots."]
    if "removed" in result:
        yield f"{'Would remove' if result['dry_run'] else 'Removed'}: {plain(result['removed']) or 'nothing'}."
    if "tournament" in result:
        yield ""
        yield from table([row | {"flops": float(row["flops"])} for row in result["tournament"]["ratings"]])
    yield from (f"Wrote {plain(result[kind]['plot'])}." for kind in ("kl", "tournament") if kind in result)


@command("snapshots run --kl kl.png --tournament elo.png", _show_snapshots)
@click.argument("folder", type=PATH, metavar="RUN")
@click.option("--csv", "as_csv", is_flag=True, help="Print the list as CSV.")
@click.option("--thin", "thins", is_flag=True, help="Keep only the powers of two, the best and the latest.")
@click.option("--dry-run", is_flag=True, help="Only say what --thin would remove.")
@click.option("--kl", type=PATH, metavar="PICTURE", help="Plot the KL divergence between each two policies.")
@click.option("--tournament", type=PATH, metavar="PICTURE", help="Let each two play, and plot Elo against compute.")
@click.option("--games", type=COUNT, default=20, show_default=True, help="For each two. Earlier games count.")
@click.option("--nodes", type=COUNT, default=16, show_default=True, help="For each move.")
@MOST
@DATA
@DEVICE
@RTPT
def snapshots(
    folder: Path,
    as_csv: bool,
    thins: bool,
    dry_run: bool,
    kl: Path | None,
    tournament: Path | None,
    games: int,
    nodes: int,
    most: int,
    data: Path | None,
    device: str | None,
) -> Result:
    """List, thin out or compare a run's networks along the way. In `rl` these are its generations."""
    if dry_run and not thins:
        raise click.UsageError("--dry-run belongs to --thin.")

    from DeepCrazyhouse.analysis.csv_tables import csv_text
    from DeepCrazyhouse.analysis.divergence import plot_divergences
    from DeepCrazyhouse.analysis.plots import check_picture
    from DeepCrazyhouse.analysis.runs import open_run
    from DeepCrazyhouse.analysis.snapshot_selection import evenly_spaced_snapshots, prune_snapshots
    from DeepCrazyhouse.analysis.snapshot_tournament import play_snapshot_tournament, read_tournament
    from DeepCrazyhouse.nets.runtimes import Runtime

    run, runtime, result = open_run(folder), Runtime(device or "auto"), dict[str, Any]()
    kl, tournament = (picture and check_picture(picture) for picture in (kl, tournament))
    if kl and tournament and kl.resolve() == tournament.resolve():
        raise click.UsageError(f"--kl and --tournament cannot both write {kl}.")
    if tournament:
        read_tournament(folder)  # A name that is taken must show before --thin deletes anything.
    if thins:
        result |= {"removed": [snapshot.number for snapshot in prune_snapshots(run, dry_run)], "dry_run": dry_run}
    if kl:
        result["kl"] = plot_divergences(run, evenly_spaced_snapshots(run, most), run.dataset(data), runtime, kl)
    if tournament:
        result["tournament"] = play_snapshot_tournament(
            run, evenly_spaced_snapshots(run, most), games, nodes, runtime, tournament
        )
    rows = [snapshot.row() for snapshot in run.snapshots()]
    return {"snapshots": rows, **result, **({"csv": csv_text(rows)} if as_csv else {})}


def _show_bench(result: Result) -> Iterator[str]:
    lines: dict[tuple[object, ...], dict[str, Any]] = {}
    for row in result["speeds"]:
        kind = {key: row[key] for key in ("precision", "device", "threads")}
        lines.setdefault(tuple(kind.values()), kind)[f"batch {row['batch_size']}"] = round(row["positions_per_second"])
    precision, threads, batch = result["engine"].values()
    yield "Positions per second:"
    yield from table(list(lines.values()))
    yield f"For the engine: the {precision} model, Threads {threads}, Batch Size {batch}."


@command("bench run/model.onnx", _show_bench)
@click.argument("model", type=PATH)
@click.option("--batch-size", "batch_sizes", type=COUNT, multiple=True, help="Repeatable. Default: 1, 4, 16, 64, 256.")
@click.option("--threads", type=COUNT, multiple=True, help="Repeatable. Default: powers of two, and all cores.")
@click.option("--seconds", type=click.FloatRange(0, 3600), default=0.3, show_default=True, help="For each figure.")
@DEVICE
@LAYOUT
def bench(
    model: Path,
    batch_sizes: tuple[int, ...],
    threads: tuple[int, ...],
    seconds: float,
    device: str | None,
    layout: str | None,
) -> Result:
    """Time a model by batch size, precision and threads, and say how to set the engine."""
    from DeepCrazyhouse.analysis.inference_speed import bench_model
    from DeepCrazyhouse.nets.runtimes import Runtime

    return bench_model(model, batch_sizes, threads, seconds, Runtime(device or "auto"), layout)
