"""An all-pairs tournament of a run's snapshots, which keeps its results and goes on from them."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from pydantic import BaseModel

from DeepCrazyhouse.analysis.plots import new_figure, save_picture, with_intervals
from DeepCrazyhouse.analysis.runs import RecordedRun, Snapshot
from DeepCrazyhouse.arena.elo import rate_players
from DeepCrazyhouse.arena.match import play_match
from DeepCrazyhouse.arena.openings import SAMPLED_PLIES, sampled_openings
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchScore
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.nets.runtimes import Runtime
from DeepCrazyhouse.ownership import claim
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.storage import read_record, sole_writer, write_record


class LadderRecord(BaseModel):
    format_version: int = 1
    matches: dict[str, list[int]]  # the pairs' outcomes, by the nodes and the two files' hashes
    nodes: int = 0  # of the latest tournament, as are the ratings
    ratings: list[dict[str, Any]] = []


def ladder_file(run: Path) -> Path:
    return run / "tournament" / "tournament.json"


def read_tournament(run: Path) -> LadderRecord:
    """The games so far. Raises InputError if the record's name is taken by something else."""
    file = ladder_file(run)
    claim([file], Path.is_file)
    return read_record(file, LadderRecord) if file.exists() else LadderRecord(matches={})


def ladder_figure(record: LadderRecord) -> Figure:
    figure, (axes,) = new_figure(f"Elo at {record.nodes} nodes, with 95% intervals", scale=1.4)
    flops = [row["flops"] for row in record.ratings]
    with_intervals(axes, flops, record.ratings)
    axes.set(xlabel="FLOPs spent", ylabel="Elo around the mean", xscale="log" if min(flops) else "linear")
    return figure


def play_snapshot_tournament(
    run: RecordedRun, snapshots: Sequence[Snapshot], games: int, nodes: int, runtime: Runtime, picture: Path
) -> dict[str, Any]:
    """Each two play until they have `games`, counting those of earlier calls."""
    file, wanted = ladder_file(run.folder), -(-games // 2)
    entrants = [PlayerSpec(str(snapshot.files[0]), nodes, runtime=runtime) for snapshot in snapshots]
    marks = [content_name(snapshot.files[0].read_bytes()) for snapshot in snapshots]
    keys = {(i, j): f"{nodes} {marks[i]} {marks[j]}" for i, j in itertools.combinations(range(len(marks)), 2)}
    guide = entrants[-1].network
    openings = sampled_openings(wanted, guide.layout.variant, guide, SAMPLED_PLIES, seed=0)
    with sole_writer(file.parent):
        record = read_tournament(run.folder)
        missing = {pair: openings[sum(record.matches.setdefault(key, [0] * 5)) :] for pair, key in keys.items()}
        new_games = 2 * sum(map(len, missing.values()))
        with progress_bar("playing", total=new_games, unit="game", leave=False) as bar:
            for (i, j), key in keys.items():
                tally = MatchScore((marks[i], marks[j]), record.matches[key])
                for pair in play_match(entrants[i], entrants[j], missing[i, j], None, None) if missing[i, j] else ():
                    tally.add(pair)
                    write_record(file, record)
                    bar.update(2)
        ratings = rate_players(len(marks), {pair: record.matches[key] for pair, key in keys.items()})
        played = [
            2 * sum(sum(record.matches[key]) for pair, key in keys.items() if i in pair) for i in range(len(marks))
        ]
        record.nodes = nodes
        record.ratings = [
            {"number": snapshot.number, "flops": snapshot.flops, "games": count, **rating._asdict()}
            for snapshot, count, rating in zip(snapshots, played, ratings, strict=True)
        ]
        write_record(file, record)
    return {"new_games": new_games, "ratings": record.ratings, "plot": save_picture(ladder_figure(record), picture)}
