"""Which files in a run's folder are the run's own. It replaces and deletes no others."""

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

_SHAPE = ("model_type", "blocks", "channels")


class RunFiles:
    """Judges files by their content, against the record in the folder. A damaged file of ours is still ours."""

    def __init__(self, folder: Path) -> None:
        """Raises InputError if run.json is another tool's."""
        self._folder = folder
        claim([folder / RUN_FILE], Path.is_file)
        self._record = read_record(folder / RUN_FILE, RunRecord) if (folder / RUN_FILE).exists() else None
        self._models = [folder / MODEL_FILE, folder / INT8_FILE]

    def _judge(self, path: Path, fits: Callable[[Mapping[str, str]], bool]) -> bool:
        if self._record is None:
            return False
        stamps = metadata_of_file(path)
        if not stamps:
            return names_us_as_producer(path) and try_parse_onnx(path) is None
        try:
            return fits(stamps)
        except (KeyError, ValueError):
            return False

    def _has_the_shape(self, stamps: Mapping[str, str]) -> bool:
        assert self._record
        settings = self._record.settings
        architecture = json.loads(stamps.get("architecture", "{}"))
        agrees = all(settings.get(key) in (None, architecture[key]) for key in _SHAPE if key in architecture)
        return agrees and stamps["layout"] == self._record.layout

    def _was_trained_alike(self, stamps: Mapping[str, str]) -> bool:
        assert self._record
        samples = int(stamps["steps"]) * self._record.settings["batch_size"]
        return self._has_the_shape(stamps) and int(stamps["samples"]) == samples

    def _was_validated_here(self, stamps: Mapping[str, str]) -> bool:
        """The exact loss tells this run's model from that of another run with the same settings."""
        if not self._was_trained_alike(stamps):
            return False
        points = all_points(self._folder)
        if not points or points[0]["step"] > 0:
            return True  # The history is gone, so nothing more can be known.
        metrics = json.loads(stamps["validation"])
        if not metrics:
            return "seconds" not in stamps  # It was exported before the first validation, unless it is a snapshot.
        return any(point.get("val/policy_loss") == metrics["policy_loss"] for point in points)

    def is_model(self, path: Path) -> bool:
        """Whether a file holds weights that were once this run's best, in any precision."""
        return self._judge(path, self._was_validated_here)

    def is_snapshot(self, path: Path) -> bool:
        return self._judge(path, self._was_trained_alike)

    def snapshots(self) -> dict[int, Path]:
        """By step, in order."""
        return {step: path for step, path in snapshot_files(self._folder).items() if self.is_snapshot(path)}

    def claim_models(self) -> None:
        claim(self._models, self.is_model)

    def claim_all(self, last_step: float = math.inf) -> None:
        """Raises NameTakenError unless a run can begin or go on here, up to `last_step`, and nothing is lost."""
        folder = self._folder
        checkpoints = Checkpoints(folder)
        snapshots = snapshot_files(folder)
        claim([folder / SNAPSHOTS_FOLDER, folder / LOGS_FOLDER, checkpoints.latest.parent], Path.is_dir)
        if self._record and checkpoints.can_continue():
            self.claim_models()
            claim([checkpoints.best, checkpoints.previous], begins_like_a_checkpoint)
        else:
            if self._record:
                self._keep_results()
            check_unused(folder)
            claim([*self._models, *checkpoints.files])
            # A new run would take the snapshots of another for its own.
            claim(path for path in snapshots.values() if "steps" in metadata_of_file(path))
        claim([path for step, path in snapshots.items() if step <= last_step], self.is_snapshot)
        claim([folder / NETWORK_FILE], lambda path: self._judge(path, self._has_the_shape))
        claim([folder / HISTORY_FILE], lambda path: self._record is not None and is_history(path))

    def _keep_results(self) -> None:
        """Without checkpoints a run starts over, which must not cost what it had reached."""
        results = [*filter(self.is_model, self._models), *self.snapshots().values()]
        if results:
            raise NameTakenError(
                f"The run in {self._folder} cannot go on without its checkpoints, and a new one would replace "
                f"{results[0]}. Choose another folder; --init starts there from a model."
            )

    def forget_snapshots_after(self, step: int) -> None:
        for taken, path in snapshot_files(self._folder).items():
            if taken > step and self.is_snapshot(path):
                path.unlink()

    def discard(self) -> None:
        """Delete what the run has learnt, so that another may begin in its folder."""
        for path in filter(self.is_model, self._models):
            path.unlink()
        self.forget_snapshots_after(0)
        # These go last, since results without checkpoints would bar the folder after a crash.
        Checkpoints(self._folder).discard()
