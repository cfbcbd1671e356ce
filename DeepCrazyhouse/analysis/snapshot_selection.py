"""Choosing which snapshots of a run to measure, and which to delete."""

from collections.abc import Sequence

import numpy as np

from crazyengine.errors import InputError
from DeepCrazyhouse.analysis.runs import RecordedRun, Snapshot, open_run
from DeepCrazyhouse.storage import sole_writer


def evenly_spaced_snapshots(run: RecordedRun, max_count: int, min_count: int = 2) -> list[Snapshot]:
    """Return up to `max_count` snapshots at even distances from the first to the last, and also the best."""
    snapshots = run.snapshots()
    if len(snapshots) < min_count:
        raise InputError(f"{run.folder} has {len(snapshots)} snapshot(s), and this needs {min_count}.")
    # The indices run backwards, so that a single snapshot is the last one.
    spaced = np.linspace(len(snapshots) - 1, 0, min(max_count, len(snapshots)))
    indices = set(spaced.round().astype(int).tolist())
    return [snapshot for index, snapshot in enumerate(snapshots) if index in indices or snapshot.is_best]


def prunable_snapshots(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Return all snapshots but the best, the latest, and the first at or after each power of two."""
    first_by_power: dict[int, Snapshot] = {}
    for snapshot in snapshots:
        first_by_power.setdefault(snapshot.number.bit_length(), snapshot)
    return [snapshot for snapshot in snapshots[:-1] if not snapshot.is_best and snapshot not in first_by_power.values()]


def prune_snapshots(run: RecordedRun, dry_run: bool) -> list[Snapshot]:
    """Return the prunable snapshots, and delete them unless this is a dry run."""
    if dry_run:
        return prunable_snapshots(run.snapshots())
    with sole_writer(run.folder):
        # The run is read again, since it may have gone on before the lock was taken.
        pruned = prunable_snapshots(open_run(run.folder).snapshots())
        for snapshot in pruned:
            # The float32 file goes last, so that a half-deleted snapshot is still listed.
            if snapshot.int8_file:
                snapshot.int8_file.unlink(missing_ok=True)
            snapshot.model_file.unlink(missing_ok=True)
    return pruned
