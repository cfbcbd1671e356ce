"""The names that a run of `rl` needs in its folder, where the user's files may lie too.

Before any work, `claim_run` checks that no other file has a name that the run will need. Each stage checks its own
names again when it writes.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.data.store.dataset_writer import claim_for_games
from DeepCrazyhouse.data.store.journal import read_manifest
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest
from DeepCrazyhouse.ownership import FILE_LIST, OwnFiles, claim, claim_record, is_record
from DeepCrazyhouse.rl.contender import claim_update, update_folder
from DeepCrazyhouse.rl.model_files import generation_files, own_models
from DeepCrazyhouse.rl.record import (
    GAMES_FOLDER,
    GENERATIONS_FOLDER,
    LOGS_FOLDER,
    RL_FILE,
    STAGES,
    WORK_FOLDER,
    RLRecord,
    generation_of,
)
from DeepCrazyhouse.storage import temporary_files
from DeepCrazyhouse.training.checkpoints import Checkpoints, is_intact_checkpoint, read_checkpoint
from DeepCrazyhouse.training.logger import HISTORY_FILE
from DeepCrazyhouse.training.run_record import NETWORK_FILE, RUN_FILE, RunRecord, check_unused

AVERAGE_PREFIX = "average/"  # Continuous training stores the moving average of the weights under such names.

# The folder into which a stage writes, and a pattern for the names there. Its first group is the generation's number.
_NAMES_BY_STAGE = {
    "train": (WORK_FOLDER, r"update-([0-9]{4,9})"),
    "export": (GENERATIONS_FOLDER, r"([0-9]{4,9})(-int8)?\.onnx"),
}


def claim_run(run: Path, last_generation: float, *, writes_logs: bool) -> RLRecord | None:
    """Return the record of the run in a folder, or None for a new run. Raises InputError if a file is in its way."""
    record = claim_record(run / RL_FILE, RLRecord)
    claim([run / WORK_FOLDER], Path.is_dir)
    if writes_logs:
        claim([run / LOGS_FOLDER], Path.is_dir)  # Each event file gets a new name, so any folder will do.
    claim(_future_paths(run, record, last_generation))
    claim_for_games(run / GAMES_FOLDER)
    if record is None:
        check_unused(run)
        if is_record(run / RUN_FILE, RunRecord):
            raise InputError(f"{run / RUN_FILE} belongs to a run of `train`, which needs {MODEL_FILE} for itself.")
        claim([run / MODEL_FILE, run / INT8_FILE, run / GAMES_FOLDER / MANIFEST])
        OwnFiles(run, "weights").claim(generation_files(run, 0))  # A first start that was killed may have left these.
        return None

    own = own_models(run, record)
    own.claim([run / MODEL_FILE, run / INT8_FILE])
    claim([run / GAMES_FOLDER / MANIFEST], lambda path: _lists_games_of(path, record))
    if record.in_progress:
        claim_update(update_folder(run / WORK_FOLDER, record.in_progress.number))
    own.save()
    return record


def claim_checkpoints(run: Path, *, is_new_run: bool) -> None:
    """Raise NameTakenError if a file is in the way of continuous training's checkpoints."""
    checkpoints = Checkpoints(run / WORK_FOLDER)
    files = [checkpoints.latest, checkpoints.previous]
    if is_new_run:
        claim(files)
        return
    own = OwnFiles(run / WORK_FOLDER, "weights")
    own.adopt(files, _is_continuous_checkpoint)
    own.claim([checkpoints.previous])
    # A damaged latest checkpoint is passed over, and the next save sets it aside.
    claim([checkpoints.latest], lambda path: path in own or not is_intact_checkpoint(path))
    own.save()


def _is_continuous_checkpoint(path: Path) -> bool:
    """Return whether a checkpoint has the average of the weights, which one of `train` lacks."""
    return is_intact_checkpoint(path) and any(name.startswith(AVERAGE_PREFIX) for name in read_checkpoint(path).arrays)


def _lists_games_of(manifest: Path, record: RLRecord) -> bool:
    """Return whether a dataset's manifest names the games of one of this run's generations."""
    if not is_record(manifest, Manifest):
        return False
    # One more generation counts, because its first games are stored just before the record lists it.
    numbers = range(1, len(record.generations) + 2)
    return any(generation_of(source.name) in numbers for source in read_manifest(manifest.parent).current)


def _future_paths(run: Path, record: RLRecord | None, last_generation: float) -> Iterator[Path]:
    """Yield the existing paths that will be needed by stages which have not begun."""
    generations = record.generations if record else []
    for stage, (folder, pattern) in _NAMES_BY_STAGE.items():
        earlier_stages = STAGES[: STAGES.index(stage)]
        begun = sum(generation.stage not in earlier_stages for generation in generations)
        for path in sorted((run / folder).glob("*")):
            match = re.fullmatch(pattern, path.name)
            if match and begun < int(match[1]) <= last_generation:
                yield path


def clear_update(run: Path, generation: int) -> None:
    """Delete the files of a generation's training, once its network is in generations/."""
    folder = update_folder(run / WORK_FOLDER, generation)
    claim_update(folder)
    checkpoints = Checkpoints(folder)
    models_and_history = [folder / MODEL_FILE, folder / HISTORY_FILE, folder / NETWORK_FILE]
    # The list and the record go last, so that the other files are still known to be ours after a crash.
    for file in (*models_and_history, *checkpoints.files, folder / FILE_LIST, folder / RUN_FILE, folder / ".lock"):
        for path in (*temporary_files(file), file):
            if path.is_file():
                path.unlink()
    for emptied in (checkpoints.folder, folder, run / WORK_FOLDER):
        with contextlib.suppress(OSError):  # A folder stays if the user has put a file there.
            emptied.rmdir()
