"""The `deepcrazyhouse` command, and how its errors end."""

import logging
import sys
from typing import NoReturn

import click

from crazyengine.errors import InputError
from DeepCrazyhouse.cli.analysis import bench, report, snapshots
from DeepCrazyhouse.cli.data import convert, dump, info
from DeepCrazyhouse.cli.models import demo, evaluate, export, quantize, train
from DeepCrazyhouse.cli.reinforcement import rl, selfplay
from DeepCrazyhouse.cli.strength import arena, puzzles
from DeepCrazyhouse.cli.teachers import distill, teach
from DeepCrazyhouse.cli.tuning import lr_range, noise, sweep
from DeepCrazyhouse.cli.wrapping import WIDTH, WrappingFormatter, wrap

_COMMANDS_THAT_CONTINUE = ("convert", "train", "rl", "selfplay", "sweep", "distill", "teach", "demo")


@click.group(
    commands=[
        *(demo, convert, info, dump, train, evaluate, export, quantize, arena, puzzles, rl, selfplay),
        *(report, snapshots, bench, lr_range, noise, sweep, distill, teach),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": WIDTH},
    epilog="\b\nExample:\n  deepcrazyhouse convert games.pgn -o data\n  deepcrazyhouse train data -o run --minutes 5",
)
@click.version_option(package_name="DeepCrazyhouse")
def commands() -> None:
    """From PGN games to a trained and quantized network, for crazyhouse, chess and their kin."""


def _fail(message: str, status: int) -> NoReturn:
    click.echo(wrap(message, whole_sentences=not sys.stderr.isatty()), err=True)
    sys.exit(status)


def main() -> None:
    log = logging.getLogger("DeepCrazyhouse")
    handler = logging.StreamHandler()
    handler.setFormatter(WrappingFormatter())
    log.handlers = [handler]
    log.propagate = False
    try:
        sys.exit(commands.main(prog_name="deepcrazyhouse", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        continues = sys.argv[1] in _COMMANDS_THAT_CONTINUE
        _fail("Interrupted. The same command continues from what was stored." if continues else "Interrupted.", 130)
    except InputError as error:
        _fail(f"Error: {error}", 2)
    except OSError as error:
        _fail(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}", 2)
    except MemoryError:
        _fail(
            "Error: Out of memory. Try fewer workers or parallel_games, or a smaller batch_size or shuffle_buffer.", 2
        )
