"""The files of a training run: which names it needs, and which files it may replace or delete."""

import json
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.nets.model_files import metadata_of_file
from DeepCrazyhouse.ownership import NameTakenError, OwnFiles, claim, claim_record
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.checkpoints import Checkpoints, is_intact_checkpoint
from DeepCrazyhouse.training.logger import HISTORY_FILE, is_history, read_points
from DeepCrazyhouse.training.run_record import LOGS_FOLDER, NETWORK_FILE, RUN_FILE, RunRecord, check_unused
from DeepCrazyhouse.training.snapshots import SNAPSHOTS_FOLDER, snapshot_files

_ARCHITECTURE_KEYS = ("model_type", "blocks", "channels", "width")


class RunFiles:
    """The files in a run's folder. Raises InputError if its run.json is another tool's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._models = [folder / MODEL_FILE, folder / INT8_FILE]
        self._checkpoints = Checkpoints(folder)
        self._record = claim_record(folder / RUN_FILE, RunRecord)
        self._own = OwnFiles(folder, "weights")
        if self._record:
            files = [folder / NETWORK_FILE, *self._checkpoints.files, *snapshot_files(folder).values()]
            self._own.adopt(files, partial(_fits_record, self._record))
            for model in self._models:  # They are adopted singly, because `export` or `quantize` may have noted one.
                self._own.adopt([model], partial(is_model_of_run, folder))

    def snapshots(self) -> dict[int, Path]:
        """Map the steps of the run's own snapshots, in ascending order, to their files."""
        return {step: path for step, path in snapshot_files(self._folder).items() if path in self._own}

    def claim_models(self) -> None:
        """Raise NameTakenError if a file under the name of the run's models is not the run's own."""
        self._own.claim(self._models)

    def claim_all(self, last_step: float = math.inf) -> None:
        """Raise NameTakenError unless a run can begin or continue here, up to `last_step`, without losing any file."""
        folder = self._folder
        checkpoints = self._checkpoints
        claim([folder / SNAPSHOTS_FOLDER, folder / LOGS_FOLDER, checkpoints.folder], Path.is_dir)
        if self._record and checkpoints.can_continue():
            self._own.claim([*self._models, checkpoints.best, checkpoints.previous])
        else:
            self._refuse_to_replace_results()
            claim([*self._models, *checkpoints.files])
        self._own.claim(path for step, path in snapshot_files(folder).items() if step <= last_step)
        if not self._record:
            claim([folder / NETWORK_FILE, folder / HISTORY_FILE])
        self._own.claim([folder / NETWORK_FILE])
        claim([folder / HISTORY_FILE], is_history)
        self._own.save()

    def forget_snapshots_after(self, step: int) -> None:
        for snapshot_step, path in self.snapshots().items():
            if snapshot_step > step:
                path.unlink()

    def discard(self) -> None:
        """Delete what the run has learnt, so that another run may begin in its folder."""
        for path in self._results():
            path.unlink()
        # The checkpoints go last, because results without checkpoints would bar the folder if a crash came now.
        self._checkpoints.discard()

    def _results(self) -> list[Path]:
        return [*(path for path in self._models if path in self._own), *self.snapshots().values()]

    def _refuse_to_replace_results(self) -> None:
        """Raise NameTakenError if starting over would cost a model or a snapshot."""
        results = self._results()
        if results and self._record:
            raise NameTakenError(
                f"The run in {self._folder} cannot go on without its checkpoints, and a new one would replace "
                f"{results[0]}. Choose another folder; --init starts there from a model."
            )
        check_unused(self._folder)
        claim(results)


def _fits_record(record: RunRecord, path: Path) -> bool:
    """Return whether a checkpoint, the starting network or a snapshot is what its name and the run's record say."""
    if path.suffix != ".onnx":
        return is_intact_checkpoint(path)
    metadata = metadata_of_file(path)
    if path.name == NETWORK_FILE:
        return _has_architecture(record, metadata)
    is_snapshot_of_its_step = "seconds" in metadata and metadata.get("steps") == str(int(path.stem))
    return is_snapshot_of_its_step and _was_trained_alike(record, metadata)


def is_model_of_run(run: Path, path: Path) -> bool:
    """Return whether a file holds weights that were once a run's best, in any precision.

    The exact validation loss tells them from those of another run with the same settings.
    """
    metadata = metadata_of_file(path)
    if not _was_trained_alike(read_record(run / RUN_FILE, RunRecord), metadata):
        return False
    points = read_points(run)
    if not points or points[0]["step"] > 0:
        return True  # The history or its beginning is gone, so nothing more can be known.
    metrics = json.loads(metadata.get("validation", "{}"))
    if not metrics:
        # The model was exported before the first validation, unless it is a snapshot, which records its time.
        return "seconds" not in metadata
    return any(point.get("val/policy_loss") == metrics["policy_loss"] for point in points)


def _has_architecture(record: RunRecord, metadata: Mapping[str, str]) -> bool:
    architecture = json.loads(metadata.get("architecture", "{}"))
    for key in _ARCHITECTURE_KEYS:
        # A setting of None stands for the usual size of the model type, so it agrees with any value.
        if key in architecture and record.settings.get(key) not in (None, architecture[key]):
            return False
    return metadata.get("layout") == record.layout


def _was_trained_alike(record: RunRecord, metadata: Mapping[str, str]) -> bool:
    """Return whether a model has the run's architecture and was trained with its batch size."""
    samples = int(metadata.get("steps", 0)) * record.settings["batch_size"]
    return _has_architecture(record, metadata) and metadata.get("samples") == str(samples)
