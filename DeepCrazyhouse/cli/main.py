"""The `deepcrazyhouse` command: the group of all commands, and the message and exit status of each kind of error."""

import logging
import sys
from typing import NoReturn

import click

from crazyengine.errors import InputError
from DeepCrazyhouse.cli import analysis, data, experiments, learning, models, playing, reinforcement, strength, teachers
from DeepCrazyhouse.cli.wrapping import WIDTH, WrappingFormatter, wrap
from DeepCrazyhouse.training.interrupts import repeated_interrupts

_TOPICS = (analysis, data, experiments, learning, models, playing, reinforcement, strength, teachers)
_RESUMABLE = (
    *("learn", "demo", "convert", "train", "imitate", "rl", "selfplay"),
    *("sweep", "distill", "teach", "tune", "annotate"),
)
_ERROR_STATUS = 2
_INTERRUPTED_STATUS = 130  # A shell reports this status for a process that Ctrl-C has killed.


@click.group(
    commands=[value for topic in _TOPICS for value in vars(topic).values() if isinstance(value, click.Command)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": WIDTH},
    epilog="\b\nExample:\n  deepcrazyhouse learn games.pgn -o mine --minutes 30\n  deepcrazyhouse play mine",
)
@click.version_option(package_name="DeepCrazyhouse")
def commands() -> None:
    """From PGN games to a trained and quantized network, for crazyhouse, chess and their kin."""


def main() -> None:
    """Run a command. Errors that the user can act on end with one message, and without a traceback."""
    _log_to_standard_error()
    try:
        with repeated_interrupts():
            sys.exit(commands.main(prog_name="deepcrazyhouse", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(_ERROR_STATUS)
    except click.Abort:
        message = "Interrupted."
        if sys.argv[1] in _RESUMABLE:
            message += " The same command continues from what was stored."
        _exit_with(message, _INTERRUPTED_STATUS)
    except InputError as error:
        _exit_with(f"Error: {error}", _ERROR_STATUS)
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        _exit_with(f"Error: {cause}", _ERROR_STATUS)
    except MemoryError:
        advice = "Try fewer workers or parallel_games, or a smaller batch_size or shuffle_buffer."
        _exit_with(f"Error: Out of memory. {advice}", _ERROR_STATUS)


def _log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(WrappingFormatter())
    log = logging.getLogger("DeepCrazyhouse")
    log.handlers = [handler]
    log.propagate = False


def _exit_with(message: str, status: int) -> NoReturn:
    click.echo(wrap(message, whole_sentences=not sys.stderr.isatty()), err=True)
    sys.exit(status)
