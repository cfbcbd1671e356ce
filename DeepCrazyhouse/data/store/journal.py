"""The journal, which lists the parts that were added to a dataset since its manifest was saved.

Saving the manifest takes time in proportion to the dataset, whereas a line of the journal always takes the same. The
manifest names its journal, and each save folds that journal in. So no line counts twice, whenever a writer is killed.
"""

import contextlib
import json
import os
import re
import secrets
from pathlib import Path

from pydantic import BaseModel

from crazyengine.errors import InputError
from DeepCrazyhouse.data.store.manifest import JOURNAL_NAME, MANIFEST, Manifest, SourceRecord
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import TEMPORARY_SUFFIX, name_in_errors, read_record, write_file

_HEADER = b'{"journal_of": "dataset.json"}\n'


class _Entry(BaseModel):
    key: str
    source: SourceRecord  # It holds only the new chunks.


def start_journal(folder: Path) -> str:
    """Write an empty journal, and return its name."""
    name = f"dataset-{secrets.token_hex(10)}.jsonl"
    write_file(folder / name, _HEADER)
    return name


def append_to_journal(path: Path, key: str, addition: SourceRecord) -> None:
    """Record that the source with this key has got the chunks of `addition`."""
    line = json.dumps(_Entry(key=key, source=addition).model_dump(exclude_defaults=True))
    with name_in_errors(path), path.open("ab") as file:
        file.write(f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())


def delete_journals(folder: Path, keep: str | None) -> None:
    """Delete the journals that the manifest does not name, and what a kill left of starting one."""
    for path in folder.glob("*dataset-*.jsonl*"):
        is_unused = path.name != keep and re.fullmatch(rf"{JOURNAL_NAME}|\.{JOURNAL_NAME}{TEMPORARY_SUFFIX}", path.name)
        # Windows cannot delete a file that a reader has open. The next save tries again.
        with contextlib.suppress(PermissionError):
            if is_unused and path.is_file() and _is_journal(path):
                path.unlink()


def _is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(len(_HEADER))
    return start == _HEADER or (path.suffix != ".jsonl" and not start)


def read_manifest(folder: Path) -> Manifest:
    """Return a dataset's manifest with the parts of its journal. Raises InputError if either file is damaged."""
    missing_journal = None
    while True:
        manifest = read_record(folder / MANIFEST, Manifest)
        if manifest.journal is None:
            return manifest
        path = folder / manifest.journal
        if path == missing_journal:
            log.warning("%s is missing, so the dataset lacks the games that were added last.", path)
            return manifest
        try:
            _fold_in(path, manifest)
            return manifest
        except FileNotFoundError:
            missing_journal = path  # A writer may just have folded it into a new manifest.


def _fold_in(path: Path, manifest: Manifest) -> None:
    # What follows the last line break is still being written, or was cut off by a crash.
    lines = path.read_bytes().split(b"\n")[1:-1]
    for number, line in enumerate(lines, start=2):
        try:
            entry = _Entry.model_validate(json.loads(line))
        except ValueError as error:
            raise InputError(f"{path} is damaged in line {number}.") from error
        manifest.add_chunks(entry.key, entry.source)
