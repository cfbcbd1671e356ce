"""The folders that one update fills, and that are cleared after it. Files of others may lie in them, and stay."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from crazyengine.model_paths import MODEL_FILE
from DeepCrazyhouse.data.store.manifest import MANIFEST, SPLITS, Manifest
from DeepCrazyhouse.data.store.parts import CONTENT_NAME
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.rl.record import generation_of
from DeepCrazyhouse.storage import read_record
from DeepCrazyhouse.training.checkpoints import Checkpoints
from DeepCrazyhouse.training.logger import HISTORY_FILE
from DeepCrazyhouse.training.run_record import NETWORK_FILE, RUN_FILE, RunRecord

SUPERVISED_SOURCE = "supervised"
_PART_OR_DRAFT = re.compile(rf"{CONTENT_NAME}\.zip|\.{CONTENT_NAME}\.zip\.tmp")


def update_folder(root: Path, number: int) -> Path:
    return root / f"update-{number:04d}"


def _is_update(path: Path) -> bool:
    """A run of `train` has such a record too, but as a rule it keeps snapshots or begins with a new network."""
    if not is_record(path, RunRecord):
        return False
    record = read_record(path, RunRecord)
    return record.settings.get("snapshots_per_doubling") == 0 and "new" not in record.fingerprints.values()


def _is_replay(path: Path) -> bool:
    if not is_record(path, Manifest):
        return False
    sources = read_record(path, Manifest).current
    return all(source.name == SUPERVISED_SOURCE or generation_of(source.name) for source in sources)


def claim_update(folder: Path) -> None:
    """Training guards the names of its other files itself."""
    claim([folder / RUN_FILE], _is_update)


def claim_replay(folder: Path) -> None:
    claim([folder / MANIFEST], _is_replay)


def _delete(files: Iterable[Path]) -> None:
    """In order, each with the draft that a crash may have left."""
    for file in files:
        for path in (file.with_name(f".{file.name}.tmp"), file):
            if path.is_file():
                path.unlink()


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


def clear_update(folder: Path) -> None:
    """The record goes last, so that the rest is still known as ours after a crash."""
    claim_update(folder)
    checkpoints = Checkpoints(folder)
    _delete([folder / MODEL_FILE, folder / HISTORY_FILE, folder / NETWORK_FILE])
    _delete(checkpoints.files)
    _delete([folder / RUN_FILE, folder / ".lock"])
    remove_if_empty(checkpoints.latest.parent, folder)


def clear_replay(folder: Path) -> None:
    """A crash may have left parts that the manifest does not list."""
    claim_replay(folder)
    splits = [folder / split for split in SPLITS]
    for split in splits:
        _delete(path for path in split.glob("*") if _PART_OR_DRAFT.fullmatch(path.name))
    _delete([folder / MANIFEST])
    remove_if_empty(*splits, folder)
