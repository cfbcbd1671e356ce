"""The commands for datasets."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from crazyengine.errors import InputError
from DeepCrazyhouse.cli.command import command, print_line, wants_json
from DeepCrazyhouse.cli.formatting import Result, format_value
from DeepCrazyhouse.cli.options import COUNT, PATH, SPLIT, layout_option, ray_option, rtpt_option, workers_option


def _format_conversion(result: Result) -> Iterator[str]:
    from DeepCrazyhouse.data.pgn.reasons import describe

    kind = "games of all variants" if result["variant"] == "all" else f"{result['variant']} games"
    seconds = format_value(round(result["seconds"], 2))
    earlier_games = result["games"] - result["new_games"]
    remark = f" ({earlier_games:,} were converted before)" if earlier_games else ""
    yield f"Kept {result['games']:,} {kind} with {result['positions']:,} positions in {seconds} s{remark}."
    if result["skipped"]:
        yield f"Skipped:\n{describe(result['skipped'])}"


@command("convert lichess-2024-01.pgn.zst -o data --min-elo 2000", _format_conversion)
@click.argument("files", nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="The dataset to make or add to.")
@click.option(
    "--variant",
    help="Such as chess, crazyhouse, 3check, all or xiangqi. Default: the dataset's, else the commonest in the input.",
)
@click.option(
    "--split",
    type=click.Choice(["auto", *SPLIT.choices]),
    default="auto",
    help="Where the games go. auto, the default, holds some out for validation.",
)
@click.option(
    "--val-share",
    type=click.FloatRange(0, 1),
    default=0.05,
    show_default=True,
    help="The share of games that --split auto holds out for validation.",
)
@click.option(
    "--format",
    type=click.Choice(["games", "planes", "rec"]),
    help="How the dataset is stored. Default: games, which is by far the smallest.",
)
@click.option("--layout", help="The input layout of planes or rec. Default: CrazyAra's.")
@click.option(
    "--piece-letters",
    metavar="LETTERS",
    help="The letters of king, queen, rook, bishop and knight, if not English: KDTLS in German, RDTAC in Spanish.",
)
@workers_option
@ray_option
@rtpt_option
@click.option("--keep-unfinished", is_flag=True, help="Keep games without a result, to train the policy only.")
@click.option("--min-elo", type=int, help="The lowest rating of both players.")
@click.option("--max-elo", type=int, help="The highest rating of both players.")
@click.option(
    "--termination",
    "terminations",
    multiple=True,
    help="Keep games with this text in their Termination tag. Repeatable.",
)
@click.option("--min-plies", type=int, help="Skip games with fewer half-moves.")
@click.option("--max-plies", type=int, help="Skip games with more half-moves.")
@click.option(
    "--time-control",
    "time_controls",
    multiple=True,
    help="Keep games of this time control, such as blitz or 180+2. Repeatable.",
)
@click.option("--since", metavar="DATE", help="The first day to keep games of, as YYYY, YYYY-MM or YYYY-MM-DD.")
@click.option("--until", metavar="DATE", help="The last day to keep games of.")
@click.option("--player", "players", multiple=True, help="Keep the games of this player. Repeatable.")
@click.option(
    "--own-moves",
    is_flag=True,
    help="With --player or a rating band: keep a game if either side fits, and learn only that side's moves.",
)
@click.option("--max-games", type=COUNT, help="Stop after keeping this many games.")
@click.option("--unique", is_flag=True, help="Skip a game with an earlier one's moves, whoever played it.")
def convert(files: tuple[str, ...], output: Path, split: str, **options: Any) -> Result:
    """Add PGN games or scored positions to a dataset.

    FILES are .pgn, .zst, .bz2, .gz, .zip or .tar files, chess.com's or Lichess's JSON,
    folders of them, or - for standard input.
    Scored positions may be Stockfish's .binpack or .plain, bullet's text, EPD or Lichess's evaluations.
    The filters do not apply to them.
    Xiangqi may also come as CrazyAra's CSV.
    Running the command again does only what is left to do.
    """
    from DeepCrazyhouse.data.convert.converter import PGN2PlanesConverter

    converter = PGN2PlanesConverter(dataset_type=split, pgn_dir=files, data_dir=output, **options)
    return dataclasses.asdict(converter.convert())


@command("info data")
@click.argument("path", type=PATH)
@layout_option
def info(path: Path, layout: str | None) -> Result:
    """Say what a dataset, run or model holds."""
    from DeepCrazyhouse.data.store.dataset import Dataset, NoDatasetError
    from DeepCrazyhouse.data.store.manifest import MANIFEST

    if (path / MANIFEST).is_file():
        dataset = Dataset(path)
        dataset.warn_if_half_converted()
        return dataset.describe()

    # These imports are slow, and a dataset does not need them.
    from DeepCrazyhouse.nets.model_files import describe_model
    from DeepCrazyhouse.recipes.learn.record import LEARN_FILE, describe_learning
    from DeepCrazyhouse.rl.record import RL_FILE
    from DeepCrazyhouse.rl.reporting import describe_rl
    from DeepCrazyhouse.training.run_record import RUN_FILE, describe_run

    if (path / RUN_FILE).is_file():
        return describe_run(path)
    if (path / RL_FILE).is_file():
        return describe_rl(path)
    if (path / LEARN_FILE).is_file():
        return describe_learning(path)
    if not path.is_dir():
        return describe_model(path, layout)
    try:
        return Dataset(path).describe()  # A folder of CrazyAra's data has no manifest.
    except NoDatasetError:
        raise InputError(f"{path} is neither a dataset nor a run.") from None


@command("dump data --split val > val.pgn", formatter=lambda _: [])
@click.argument("data", type=PATH)
@click.option("--split", type=SPLIT, help="The split to print. Default: all.")
def dump(data: Path, split: str | None) -> Result:
    """Print a dataset's games as PGN."""
    from DeepCrazyhouse.data.store.dataset import Dataset
    from DeepCrazyhouse.data.store.dump import dump_dataset

    dataset = Dataset(data)
    dataset.warn_if_half_converted()
    games = dump_dataset(dataset, split)
    if wants_json():
        return {"pgn": list(games)}
    # The games are printed as they are read, since a dataset may be larger than the memory.
    for game in games:
        print_line(f"{game}\n".encode())
    return {}
