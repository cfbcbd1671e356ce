"""Writing a dataset as MXNet's indexed RecordIO.

Each split has three files: the records, their index, and metadata. The index is written last, because it shows that
the records are complete.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from crazyengine.convolutional.layout import PlaneLayout, as_plane_layout
from crazyengine.errors import InputError
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples
from DeepCrazyhouse.data.store import recordio
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.recordio_parts import RecordIOMetadata
from DeepCrazyhouse.ownership import OwnFiles, claim, is_record
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.storage import StrPath, read_record, sole_writer, write_record

_ROWS_AT_ONCE = 4096  # The planes of a whole part may not fit into memory.
_HEAD_BYTES = 1 << 20  # This is enough for the first record, and for any metadata file.
_FIRST_INDEX_LINE = b"0\t0\n"  # Key 0 is at offset 0.


class _SplitFiles(NamedTuple):
    records: Path
    record_index: Path
    metadata: Path

    @classmethod
    def of(cls, folder: Path, split: str) -> "_SplitFiles":
        return cls(folder / f"{split}.rec", folder / f"{split}.idx", folder / f"{split}.json")


def _to_records(samples: Samples, layout: PlaneLayout) -> list[recordio.PositionRecord]:
    """Return a record for each sample. A search policy is cut to its likeliest move, and no result is a draw."""
    sample_of_entry = np.repeat(np.arange(samples.size), samples.target_lengths)
    by_sample_and_weight = np.lexsort((-samples.target_weights, sample_of_entry))
    likeliest_entries = by_sample_and_weight[starts_of(samples.target_lengths)]
    moves = layout.policy(flat=True).index[samples.target_labels[likeliest_entries]]
    values = np.where(samples.results == NO_RESULT, 0, samples.results)
    all_planes = layout.encode(samples.positions, normalize=False)
    return [
        recordio.PositionRecord(value=value, move=move, planes=planes.tobytes())
        for value, move, planes in zip(values.tolist(), moves.tolist(), all_planes, strict=True)
    ]


def _is_metadata(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _HEAD_BYTES and is_record(path, RecordIOMetadata)


def _starts_like_ours(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return head.startswith(_FIRST_INDEX_LINE) or recordio.is_ours(head)


def _own_files(files: _SplitFiles) -> OwnFiles:
    own_files = OwnFiles(files.metadata.parent, "dataset")
    if _is_metadata(files.metadata):
        own_files.adopt([files.records, files.record_index], _starts_like_ours)
    return own_files


def claim_records(folder: Path, split: str) -> None:
    """Raise NameTakenError if one of a split's three names belongs to a file that we did not write."""
    files = _SplitFiles.of(folder, split)
    claim([files.metadata], _is_metadata)
    own_files = _own_files(files)
    own_files.claim([files.records, files.record_index])
    own_files.save()


def write_records(dataset: Dataset, split: str, layout: PlaneLayout, folder: Path) -> None:
    """Write SPLIT.rec, SPLIT.idx and SPLIT.json unless they are up to date, or delete them if the split is empty.

    The caller holds the folder's lock and has called `claim_records`.
    """
    files = _SplitFiles.of(folder, split)
    own_files = _own_files(files)
    if not dataset.parts(split):
        for path in (files.record_index, files.records):
            if path in own_files:
                path.unlink()
        if _is_metadata(files.metadata):
            files.metadata.unlink()
        return
    metadata = RecordIOMetadata(variant=layout.variant, layout=layout.name, source=dataset.fingerprint(split))
    if all(path.exists() for path in files) and read_record(files.metadata, RecordIOMetadata) == metadata:
        return

    files.record_index.unlink(missing_ok=True)
    files.records.unlink(missing_ok=True)
    write_record(files.metadata, metadata)
    key = 0
    with (
        own_files.open(files.record_index) as index_file,
        own_files.open(files.records) as records_file,
        progress_bar(files.records.name, total=dataset.positions(split), unit_scale=True, leave=False) as bar,
    ):
        for part in dataset.parts(split):
            for samples in dataset.samples(part).pieces(_ROWS_AT_ONCE):
                for record in _to_records(samples, layout):
                    index_file.write(f"{key}\t{records_file.tell()}\n".encode())
                    records_file.write(recordio.pack(key, record))
                    key += 1
                bar.update(samples.size)


class Planes2RecConverter:
    """Writes one split of the dataset in `data_dir`, which may be ours or CrazyAra's, as RecordIO files.

    `rec_dir` defaults to the folder `rec` inside the dataset. `layout` defaults to that of the dataset's planes, or to
    CrazyAra's layout for the variant if the dataset stores games.
    """

    def __init__(
        self,
        dataset_type: str = "train",
        *,
        data_dir: StrPath,
        rec_dir: StrPath | None = None,
        layout: str | None = None,
    ) -> None:
        self._dataset = Dataset(data_dir)
        self._split = self._dataset.first_split(dataset_type)
        self._layout = as_plane_layout(self._dataset.layout(layout or self._dataset.manifest.layout or "crazyara"))
        self._folder = Path(rec_dir).expanduser() if rec_dir else self._dataset.folder / "rec"
        if self._dataset.positions_only and self._folder.resolve() == self._dataset.folder.resolve():
            raise InputError(
                f"The records would hide or replace the dataset in {self._folder}. Choose another rec_dir."
            )

    def convert_all_planes_to_rec(self) -> None:
        """Write the split's three files. Raises InputError if another program's file has one of their names."""
        self._dataset.warn_if_half_converted()
        with sole_writer(self._folder):
            claim_records(self._folder, self._split)
            write_records(self._dataset, self._split, self._layout, self._folder)
