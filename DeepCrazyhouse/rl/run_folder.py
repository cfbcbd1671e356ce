"""Which files in a run's folder are the run's own. The user's files may lie among them, and must not be harmed.

Before any work, `claim_run` checks that no other file has a name that the run will need. Each stage checks its own
names again when it writes. The functions that clear work/ delete file by file, and remove only empty folders.
"""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import safetensors

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.data.store.dataset_writer import claim_for_games
from DeepCrazyhouse.data.store.journal import read_manifest
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.contender import claim_update, update_folder
from DeepCrazyhouse.rl.model_files import claim_published, generation_files
from DeepCrazyhouse.rl.record import (
    GAMES_FOLDER,
    GENERATIONS_FOLDER,
    LOGS_FOLDER,
    STAGES,
    WORK_FOLDER,
    RLRecord,
    Stage,
    generation_of,
)
from DeepCrazyhouse.storage import temporary_files
from DeepCrazyhouse.training.checkpoints import Checkpoints, begins_like_a_checkpoint
from DeepCrazyhouse.training.logger import HISTORY_FILE
from DeepCrazyhouse.training.run_record import NETWORK_FILE, RUN_FILE, RunRecord, check_unused

AVERAGE_PREFIX = "average/"  # Continuous training stores the moving average of the weights under such names.

_GENERATION_NUMBER = re.compile(r"[0-9]{4,9}")


def claim_run(config: RLConfig, record: RLRecord | None) -> None:
    """Raises InputError if a file is in the way of the run in `config.export_dir`. A new run has no record."""
    run = config.export_dir
    if record:
        _claim_for_continued_run(run, record)
    else:
        _claim_for_new_run(run)
    claim([run / WORK_FOLDER], Path.is_dir)
    claim_for_games(run / GAMES_FOLDER)
    claim(_future_paths(config, record))
    if config.log_metrics_to_tensorboard:
        claim([run / LOGS_FOLDER], Path.is_dir)  # Each event file gets a new name, so any folder will do.


def claim_checkpoints(run: Path, *, is_new_run: bool) -> None:
    """Raises NameTakenError if a file is in the way of continuous training's checkpoints."""
    checkpoints = Checkpoints(run / WORK_FOLDER)
    claim([checkpoints.latest, checkpoints.previous], lambda path: not is_new_run and _is_continuous_checkpoint(path))


def _is_continuous_checkpoint(path: Path) -> bool:
    """A checkpoint of `train` has no average. One that is too damaged to tell counts as the run's own."""
    if not begins_like_a_checkpoint(path):
        return False
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
    except safetensors.SafetensorError:
        return True
    return any(name.startswith(AVERAGE_PREFIX) for name in names)


def _claim_for_new_run(run: Path) -> None:
    check_unused(run)
    if is_record(run / RUN_FILE, RunRecord):
        raise InputError(f"{run / RUN_FILE} belongs to a run of `train`, which needs {MODEL_FILE} for itself.")
    claim([run / MODEL_FILE, run / INT8_FILE, run / GAMES_FOLDER / MANIFEST])


def _claim_for_continued_run(run: Path, record: RLRecord) -> None:
    claim_published(run, record)
    claim([run / GAMES_FOLDER / MANIFEST], lambda path: _lists_games_of(path, record))
    if record.in_progress:
        claim_update(update_folder(run / WORK_FOLDER, record.in_progress.number))


def _lists_games_of(manifest: Path, record: RLRecord) -> bool:
    """Whether a dataset's manifest names the games of one of this run's generations."""
    if not is_record(manifest, Manifest):
        return False
    # One more generation counts, because its first games are stored just before the record lists it.
    numbers = range(1, len(record.generations) + 2)
    return any(generation_of(source.name) in numbers for source in read_manifest(manifest.parent).current)


def _future_paths(config: RLConfig, record: RLRecord | None) -> Iterator[Path]:
    """Yield the paths that will be written by stages which have not begun.

    A run may have no last generation. So only the numbers that occur in the names of existing files are tried.
    """
    run = config.export_dir
    generations = record.generations if record else []
    next_stages = {generation.number: generation.stage for generation in generations}

    def has_not_begun(number: int, stage: Stage) -> bool:
        next_stage = next_stages.get(number, STAGES[0])
        return next_stage is not None and STAGES.index(next_stage) < STAGES.index(stage)

    existing = [*(run / WORK_FOLDER).glob("*"), *(run / GENERATIONS_FOLDER).glob("*")]
    numbers = {int(digits) for path in existing for digits in _GENERATION_NUMBER.findall(path.name)}
    for number in sorted(numbers):
        if 1 <= number <= (config.generations or math.inf):
            if has_not_begun(number, "train"):
                yield update_folder(run / WORK_FOLDER, number)
            if has_not_begun(number, "export"):
                yield from generation_files(run, number)


def clear_update(run: Path, generation: int) -> None:
    """Delete the files of a generation's training, once its network is in generations/."""
    folder = update_folder(run / WORK_FOLDER, generation)
    claim_update(folder)
    checkpoints = Checkpoints(folder)
    _delete([folder / MODEL_FILE, folder / HISTORY_FILE, folder / NETWORK_FILE])
    _delete(checkpoints.files)
    # The record goes last, so that the other files are still recognised as ours after a crash.
    _delete([folder / RUN_FILE, folder / ".lock"])
    _remove_empty_folders([checkpoints.latest.parent, folder, run / WORK_FOLDER])


def _delete(files: Iterable[Path]) -> None:
    """Delete files in the given order, each with the temporary files that a crash may have left of it."""
    for file in files:
        for path in (*temporary_files(file), file):
            if path.is_file():
                path.unlink()


def _remove_empty_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
