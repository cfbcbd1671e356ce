"""Writing a dataset as indexed RecordIO."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples
from DeepCrazyhouse.data.store import recordio
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.recordio_parts import RecordIOMetadata
from DeepCrazyhouse.ownership import claim, is_record
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.storage import StrPath, atomic_write, read_record, sole_writer, write_record

_ROWS_AT_ONCE = 4096
_RECORDS_COMPARED = 64
_HEAD_BYTES = 1 << 20  # they hold that many records, and any note


def _records(samples: Samples, layout: Layout) -> list[recordio.PositionRecord]:
    """Of a search's policy only the likeliest move is kept, and a game without a result counts as drawn."""
    rows = np.repeat(np.arange(samples.size), samples.target_lengths)
    likeliest = np.lexsort((-samples.target_weights, rows))[starts_of(samples.target_lengths)]
    moves = layout.policy(flat=True).index[samples.target_labels[likeliest]].tolist()
    values = (samples.results * (samples.results != NO_RESULT)).tolist()
    return list(
        map(recordio.PositionRecord, values, moves, map(bytes, layout.encode(samples.positions, normalize=False)))
    )


def _files(folder: Path, split: str) -> Iterator[Path]:
    return (folder / f"{split}.{ending}" for ending in ("rec", "idx", "json"))


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _starts_as_ours(rec: Path, split: str, dataset: Dataset | None, layout: Layout | None) -> bool:
    """Whether a file starts with the very records that the dataset would give."""
    if not (dataset and layout and dataset.parts(split) and recordio.is_ours(_head(rec))):
        return False
    samples = dataset.samples(dataset.parts(split)[0])
    wanted = _records(samples.select(np.arange(min(samples.size, _RECORDS_COMPARED))), layout)
    try:
        return list(itertools.islice(recordio.unpack(_head(rec)), len(wanted))) == wanted
    except ValueError:
        return False


def _own_files(folder: Path, split: str, dataset: Dataset | None = None, layout: Layout | None = None) -> list[Path]:
    """Those of a split's three files that we wrote, in the order to delete them: an index never outlives its records.

    The note vouches for the other two. Earlier versions wrote it last, so that a kill left records without one.
    """
    rec, idx, noted = _files(folder, split)
    has_note = 0 < len(_head(noted)) < _HEAD_BYTES and is_record(noted, RecordIOMetadata)
    is_vouched = has_note or _starts_as_ours(rec, split, dataset, layout)
    is_ours = {
        idx: is_vouched and _head(idx).startswith(b"0\t0\n"),
        rec: is_vouched and recordio.is_ours(_head(rec)),
        noted: has_note,
    }
    return [path for path, own in is_ours.items() if own]


def claim_records(folder: Path, split: str, dataset: Dataset | None, layout: Layout) -> None:
    """Raises NameTakenError unless a split's records may be written. `dataset` is the one that earlier ones are of."""
    own = _own_files(folder, split, dataset, layout)
    claim(_files(folder, split), own.__contains__)


def write_records(dataset: Dataset, split: str, layout: Layout, folder: Path) -> None:
    """SPLIT.rec, .idx and .json, unless they are up to date. The caller holds the lock, and has claimed them."""
    if not dataset.parts(split):
        for path in _own_files(folder, split):
            path.unlink()
        return
    rec, idx, noted = _files(folder, split)
    note = RecordIOMetadata(variant=layout.variant, layout=layout.name, source=dataset.fingerprint(split))
    if all(path.exists() for path in (rec, idx, noted)) and read_record(noted, RecordIOMetadata) == note:
        return
    idx.unlink(missing_ok=True)
    rec.unlink(missing_ok=True)
    write_record(noted, note)  # first, since it shows whose the others are. The index, which comes last, shows the end.
    keys, total = itertools.count(), dataset.positions(split)
    with (
        atomic_write(idx) as index,
        atomic_write(rec) as file,
        progress_bar(rec.name, total=total, unit_scale=True, leave=False) as bar,
    ):
        for samples in map(dataset.samples, dataset.parts(split)):
            for rows in np.split(np.arange(samples.size), range(_ROWS_AT_ONCE, samples.size, _ROWS_AT_ONCE)):
                for record, key in zip(_records(samples.select(rows), layout), keys, strict=False):
                    index.write(f"{key}\t{file.tell()}\n".encode())
                    file.write(recordio.pack(key, record))
                bar.update(len(rows))


class Planes2RecConverter:
    """Writes one split of the dataset `data_dir`, ours or CrazyAra's, to `rec_dir`, by default its folder `rec`.

    `layout` is the dataset's own, or for the games format by default CrazyAra's for the variant.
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
        self._layout = self._dataset.layout(layout or self._dataset.manifest.layout or "crazyara")
        self._folder = Path(rec_dir).expanduser() if rec_dir else self._dataset.folder / "rec"
        if self._dataset.positions_only and self._folder.resolve() == self._dataset.folder.resolve():
            raise InputError(
                f"The records would hide or replace the dataset in {self._folder}. Choose another rec_dir."
            )

    def convert_all_planes_to_rec(self) -> None:
        """Raises InputError if a file that it did not write has one of the three names."""
        self._dataset.warn_if_half_converted()
        with sole_writer(self._folder):
            claim_records(self._folder, self._split, self._dataset, self._layout)
            write_records(self._dataset, self._split, self._layout, self._folder)
