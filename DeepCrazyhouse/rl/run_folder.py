"""The names that a run needs in its folder, checked before any work. Each stage checks its own again as it writes."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from crazyengine.errors import InputError
from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.data.store.dataset_writer import claim_for_games
from DeepCrazyhouse.data.store.manifest import MANIFEST, Manifest
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.model_files import claim_published, generation_files
from DeepCrazyhouse.rl.record import GAMES, LOGS, REPLAY, STAGES, WORK, RLRecord, Stage, generation_of, model_path
from DeepCrazyhouse.rl.scratch import claim_replay, claim_update, update_folder
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.run_record import RUN_FILE, RunRecord, check_unused


def _numbers_in(folder: Path) -> set[int]:
    return {int(digits) for path in folder.glob("*") for digits in re.findall(r"[0-9]{4,9}", path.name)}


def _names_to_come(config: RLConfig, record: RLRecord | None) -> Iterator[Path]:
    """Those of stages that have not begun. A run may have no end, so only numbers that its folders show are tried."""
    run = config.export_dir
    stages = {generation.number: generation.stage for generation in record.generations} if record else {}

    def is_to_come(number: int, stage: Stage) -> bool:
        current = stages.get(number, STAGES[0])
        return current is not None and STAGES.index(current) < STAGES.index(stage)

    for number in sorted(_numbers_in(run / WORK) | _numbers_in(model_path(run, 0).parent)):
        if 1 <= number <= (config.generations or math.inf):
            if is_to_come(number, "train"):
                yield update_folder(run / WORK, number)
            if is_to_come(number, "export"):
                yield from generation_files(run, number)


def _holds_games_of(path: Path, record: RLRecord) -> bool:
    """A generation's first games are stored just before the record lists it."""
    if not is_record(path, Manifest):
        return False
    numbers = range(1, len(record.generations) + 2)
    return any(generation_of(source.name) in numbers for source in read_record(path, Manifest).current)


def _claim_for_new_run(run: Path) -> None:
    check_unused(run)
    if is_record(run / RUN_FILE, RunRecord):
        raise InputError(f"{run / RUN_FILE} belongs to a run of `train`, which needs {MODEL_FILE} for itself.")
    claim([run / MODEL_FILE, run / INT8_FILE, run / GAMES / MANIFEST, run / REPLAY])


def claim_run(config: RLConfig, record: RLRecord | None) -> None:
    """Raises InputError for a file that is in the way. A new run has no record."""
    run = config.export_dir
    if record:
        claim_published(run, record)
        claim([run / GAMES / MANIFEST], lambda path: _holds_games_of(path, record))
        claim_replay(run / REPLAY)
        if len(record.done) < len(record.generations):
            claim_update(update_folder(run / WORK, len(record.generations)))
    else:
        _claim_for_new_run(run)
    claim_for_games(run / GAMES)
    claim(_names_to_come(config, record))
    if config.log_metrics_to_tensorboard:
        claim([run / LOGS], Path.is_dir)  # each file of events gets a new name
