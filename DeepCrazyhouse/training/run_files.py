"""Which files in a run's folder are the run's own. A run replaces and deletes no others.

A name proves nothing, so a model file is judged by its metadata: its architecture and layout must be those in run.json,
its count of samples must fit the run's batch size, and its validation loss must appear in the run's history.
"""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path

from crazyengine.model_paths import INT8_FILE, MODEL_FILE
from DeepCrazyhouse.nets.provenance import metadata_of_file, names_us_as_producer, try_parse_onnx
from DeepCrazyhouse.ownership import NameTakenError, claim
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.checkpoints import Checkpoints, begins_like_a_checkpoint
from DeepCrazyhouse.training.logger import HISTORY_FILE, all_points, is_history
from DeepCrazyhouse.training.run_record import LOGS_FOLDER, NETWORK_FILE, RUN_FILE, RunRecord, check_unused
from DeepCrazyhouse.training.snapshots import SNAPSHOTS_FOLDER, snapshot_files

_ARCHITECTURE_KEYS = ("model_type", "blocks", "channels", "width")


class RunFiles:
    """The files of a run's folder, judged against its run.json. Raises InputError if that file is another tool's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._models = [folder / MODEL_FILE, folder / INT8_FILE]
        record_path = folder / RUN_FILE
        claim([record_path], Path.is_file)
        self._record = read_record(record_path, RunRecord) if record_path.exists() else None

    def is_model(self, path: Path) -> bool:
        """Return whether a file holds weights that were once this run's best, in any precision."""
        return self._is_ours(path, self._was_validated_here)

    def is_snapshot(self, path: Path) -> bool:
        return self._is_ours(path, _was_trained_alike)

    def snapshots(self) -> dict[int, Path]:
        """Map the steps of the run's own snapshots, in ascending order, to their files."""
        return {step: path for step, path in snapshot_files(self._folder).items() if self.is_snapshot(path)}

    def claim_models(self) -> None:
        """Raise NameTakenError if a file under the name of the run's models is not the run's own."""
        claim(self._models, self.is_model)

    def claim_all(self, last_step: float = math.inf) -> None:
        """Raise NameTakenError unless a run can begin or continue here, up to `last_step`, without losing any file."""
        folder = self._folder
        checkpoints = Checkpoints(folder)
        snapshots = snapshot_files(folder)
        claim([folder / SNAPSHOTS_FOLDER, folder / LOGS_FOLDER, checkpoints.folder], Path.is_dir)

        if self._record and checkpoints.can_continue():
            self.claim_models()
            claim([checkpoints.best, checkpoints.previous], begins_like_a_checkpoint)
        else:
            self._refuse_to_replace_results()
            check_unused(folder)
            claim([*self._models, *checkpoints.files])
            # A new run would later mistake the snapshots of another run for its own, even those beyond its last step.
            claim(path for path in snapshots.values() if "steps" in metadata_of_file(path))

        claim([path for step, path in snapshots.items() if step <= last_step], self.is_snapshot)
        claim([folder / NETWORK_FILE], lambda path: self._is_ours(path, _has_same_architecture))
        claim([folder / HISTORY_FILE], lambda path: self._record is not None and is_history(path))

    def forget_snapshots_after(self, step: int) -> None:
        for snapshot_step, path in snapshot_files(self._folder).items():
            if snapshot_step > step and self.is_snapshot(path):
                path.unlink()

    def discard(self) -> None:
        """Delete what the run has learnt, so that another run may begin in its folder."""
        for path in self._models:
            if self.is_model(path):
                path.unlink()
        self.forget_snapshots_after(0)
        # The checkpoints go last, because results without checkpoints would bar the folder if a crash came now.
        Checkpoints(self._folder).discard()

    def _refuse_to_replace_results(self) -> None:
        """A run without checkpoints starts over, which must not cost the models and snapshots that it had made."""
        results = [path for path in self._models if self.is_model(path)]
        results += self.snapshots().values()
        if results:
            raise NameTakenError(
                f"The run in {self._folder} cannot go on without its checkpoints, and a new one would replace "
                f"{results[0]}. Choose another folder; --init starts there from a model."
            )

    def _is_ours(self, path: Path, fits: Callable[[RunRecord, Mapping[str, str]], bool]) -> bool:
        """Return whether a model's metadata `fits` the run's record. A model of ours that is damaged counts too."""
        if self._record is None:
            return False
        metadata = metadata_of_file(path)
        if not metadata:
            return names_us_as_producer(path) and try_parse_onnx(path) is None
        try:
            return fits(self._record, metadata)
        except (KeyError, ValueError):
            return False

    def _was_validated_here(self, record: RunRecord, metadata: Mapping[str, str]) -> bool:
        """The exact validation loss tells this run's model from that of another run with the same settings."""
        if not _was_trained_alike(record, metadata):
            return False
        points = all_points(self._folder)
        if not points or points[0]["step"] > 0:
            return True  # The history or its beginning is gone, so nothing more can be known.
        metrics = json.loads(metadata["validation"])
        if not metrics:
            # The model was exported before the first validation, unless it is a snapshot, which records its time.
            return "seconds" not in metadata
        return any(point.get("val/policy_loss") == metrics["policy_loss"] for point in points)


def _has_same_architecture(record: RunRecord, metadata: Mapping[str, str]) -> bool:
    architecture = json.loads(metadata.get("architecture", "{}"))
    for key in _ARCHITECTURE_KEYS:
        # A setting of None stands for the usual size of the model type, so it agrees with any value.
        if key in architecture and record.settings.get(key) not in (None, architecture[key]):
            return False
    return metadata["layout"] == record.layout


def _was_trained_alike(record: RunRecord, metadata: Mapping[str, str]) -> bool:
    """Return whether a model has the run's architecture and was trained with its batch size."""
    expected_samples = int(metadata["steps"]) * record.settings["batch_size"]
    return _has_same_architecture(record, metadata) and int(metadata["samples"]) == expected_samples
