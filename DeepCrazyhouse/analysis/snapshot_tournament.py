"""A round robin between a run's snapshots. Its results are stored, so that a later call plays only missing games."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from matplotlib.figure import Figure
from pydantic import BaseModel

from DeepCrazyhouse.analysis.plots import new_figure, plot_elo, save_picture
from DeepCrazyhouse.analysis.runs import RecordedRun, Snapshot
from DeepCrazyhouse.arena.elo import PAIR_OUTCOMES, Elo, Rating, rate_players
from DeepCrazyhouse.arena.match import play_match
from DeepCrazyhouse.arena.openings import SAMPLED_PLIES, sampled_openings, without_repeats
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.score import MatchScore
from DeepCrazyhouse.data.store.parts import content_name
from DeepCrazyhouse.ownership import claim_record
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.runtimes import Runtime
from DeepCrazyhouse.storage import sole_writer, write_record


class SnapshotRating(Rating):
    number: int
    flops: int


class TournamentResult(TypedDict):
    new_games: int
    ratings: list[SnapshotRating]
    plot: str


class TournamentRecord(BaseModel):
    """The content of tournament.json."""

    format_version: int = 1
    matches: dict[str, list[int]]  # the pentanomial of each match, by the nodes and the two model files' hashes
    nodes: int = 0  # The nodes and the ratings are those of the latest tournament.
    ratings: list[SnapshotRating] = []


def tournament_file(run: Path) -> Path:
    return run / "tournament" / "tournament.json"


def read_tournament(run: Path) -> TournamentRecord:
    """Return the results so far. Raises InputError if something else has taken the record's name."""
    return claim_record(tournament_file(run), TournamentRecord) or TournamentRecord(matches={})


def tournament_figure(record: TournamentRecord) -> Figure:
    figure, (axes,) = new_figure(f"Elo at {record.nodes} nodes, with 95% intervals", scale=1.4)
    points = [(each["flops"], Elo(each["elo"], each["elo_low"], each["elo_high"])) for each in record.ratings]
    plot_elo(axes, points)
    # The starting network of `rl` has cost no FLOPs, which a logarithmic axis cannot show.
    scale = "log" if all(rating["flops"] for rating in record.ratings) else "linear"
    axes.set(xlabel="FLOPs spent", ylabel="Elo around the mean", xscale=scale)
    return figure


def play_snapshot_tournament(
    run: RecordedRun, snapshots: Sequence[Snapshot], games: int, nodes: int, runtime: Runtime, picture: Path
) -> TournamentResult:
    """Let every two snapshots play until they have `games` games, counting those of earlier calls."""
    players = [PlayerSpec(str(snapshot.model_file), nodes, runtime=runtime) for snapshot in snapshots]
    hashes = [content_name(snapshot.model_file.read_bytes()) for snapshot in snapshots]
    # Each opening is played twice, with the colours swapped. All openings come from the latest network.
    latest = players[-1].network
    openings = sampled_openings(math.ceil(games / 2), latest.layout.variant, latest, SAMPLED_PLIES, seed=0)
    openings = without_repeats(openings)
    file = tournament_file(run.folder)
    with sole_writer(file.parent):
        record = read_tournament(run.folder)
        # These lists are the record's own, so counting a pair of games also updates the record.
        pentanomials = {
            (i, j): record.matches.setdefault(f"{nodes} {hashes[i]} {hashes[j]}", [0] * PAIR_OUTCOMES)
            for i, j in itertools.combinations(range(len(snapshots)), 2)
        }
        unplayed = {pairing: openings[sum(pentanomial) :] for pairing, pentanomial in pentanomials.items()}
        new_games = 2 * sum(len(match_openings) for match_openings in unplayed.values())
        with progress_bar("playing", total=new_games, unit="game", leave=False) as bar:
            for (i, j), match_openings in unplayed.items():
                if not match_openings:
                    continue
                score = MatchScore(names=(hashes[i], hashes[j]), pentanomial=pentanomials[i, j])
                for pair in play_match(players[i], players[j], match_openings):
                    score.add(pair)
                    write_record(file, record)
                    bar.update(2)
        ratings: list[SnapshotRating] = [
            {"number": snapshot.number, "flops": snapshot.flops, **rating}
            for snapshot, rating in zip(snapshots, rate_players(len(snapshots), pentanomials), strict=True)
        ]
        record.nodes = nodes
        record.ratings = ratings
        write_record(file, record)
    return TournamentResult(new_games=new_games, ratings=ratings, plot=save_picture(tournament_figure(record), picture))
