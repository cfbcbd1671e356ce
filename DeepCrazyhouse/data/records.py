"""Writing a dataset as indexed RecordIO."""

import itertools
from pathlib import Path

import numpy as np

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from DeepCrazyhouse.data import recordio
from DeepCrazyhouse.data.dataset import Dataset
from DeepCrazyhouse.data.foreign import RecordNote
from DeepCrazyhouse.data.games import NO_RESULT
from DeepCrazyhouse.data.ragged import starts_of
from DeepCrazyhouse.data.samples import Samples
from DeepCrazyhouse.progress import progress_bar
from DeepCrazyhouse.storage import StrPath, read_record, sole_writer, write_record, writing

_ROWS_AT_ONCE = 4096


def _records(samples: Samples, layout: Layout) -> list[recordio.Record]:
    """Of a search's policy only the likeliest move is kept, and a game without a result counts as drawn."""
    rows = np.repeat(np.arange(samples.size), samples.target_lengths)
    likeliest = np.lexsort((-samples.target_weights, rows))[starts_of(samples.target_lengths)]
    moves = layout.policy(flat=True).index[samples.target_labels[likeliest]].tolist()
    values = (samples.results * (samples.results != NO_RESULT)).tolist()
    return list(map(recordio.Record, values, moves, map(bytes, layout.encode(samples.positions, normalize=False))))


def write_records(dataset: Dataset, split: str, layout: Layout, folder: Path) -> None:
    """SPLIT.rec, .idx and .json, unless they are up to date. The caller holds the folder's lock."""
    files = rec, idx, noted = [folder / f"{split}.{ending}" for ending in ("rec", "idx", "json")]
    note = RecordNote(variant=layout.variant, layout=layout.name, source=dataset.fingerprint(split))
    if all(path.exists() for path in files) and read_record(noted, RecordNote) == note:
        return
    for path in files[::-1]:  # an index must never outlive its records
        path.unlink(missing_ok=True)
    if not dataset.parts(split):
        return
    keys, total = itertools.count(), dataset.positions(split)
    with (
        writing(idx) as index,
        writing(rec) as file,
        progress_bar(rec.name, total=total, unit_scale=True, leave=False) as bar,
    ):
        for samples in map(dataset.samples, dataset.parts(split)):
            for rows in np.split(np.arange(samples.size), range(_ROWS_AT_ONCE, samples.size, _ROWS_AT_ONCE)):
                for record, key in zip(_records(samples.select(rows), layout), keys, strict=False):
                    index.write(f"{key}\t{file.tell()}\n".encode())
                    file.write(recordio.pack(key, record))
                bar.update(len(rows))
    write_record(noted, note)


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
        if self._dataset.is_foreign and self._folder.resolve() == self._dataset.folder.resolve():
            raise InputError(
                f"The records would hide or replace the dataset in {self._folder}. Choose another rec_dir."
            )

    def convert_all_planes_to_rec(self) -> None:
        with sole_writer(self._folder):
            write_records(self._dataset, self._split, self._layout, self._folder)
