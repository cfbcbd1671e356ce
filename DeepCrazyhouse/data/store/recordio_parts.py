"""Reading RecordIO files as a dataset. The offsets in a file's index divide it into stretches that serve as parts."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from crazyengine.convolutional.layout import PlaneLayout, as_plane_layout
from crazyengine.errors import InputError
from crazyengine.kinds import find_layout
from DeepCrazyhouse.data.samples import Samples
from DeepCrazyhouse.data.store import recordio
from DeepCrazyhouse.data.store.manifest import CRAZYARA_SPLITS, InferredPart
from DeepCrazyhouse.data.store.planes import crazyara_layout, samples_from_labels
from DeepCrazyhouse.data.store.read_errors import raise_if_system_error
from DeepCrazyhouse.storage import read_record

_RECORDS_PER_PART = 16_384
_PLANE_DTYPE = np.dtype("<i2")
_XIANGQI_SHAPE = (28, 10, 9)


class RecordIOMetadata(BaseModel):
    """The content of SPLIT.json, which lies beside the RecordIO files that we write."""

    format_version: int = 1
    variant: str
    layout: str
    source: str  # the fingerprint of the games that the records were made from


def _read_stretch(path: Path, *, start: int, size: int) -> list[recordio.PositionRecord]:
    with path.open("rb") as file:
        file.seek(start)
        try:
            return list(recordio.unpack(file.read(size)))
        except ValueError as error:
            raise_if_system_error(path, error)
            raise InputError(f"{path} is damaged, or does not fit its index: {error}.") from error


def _record_bounds(path: Path) -> list[int]:
    """Return the offset of each record in a RecordIO file, followed by the file's size."""
    index_path = path.with_suffix(".idx")
    try:
        # Each line of the index has a key and an offset.
        offsets = np.unique(np.loadtxt(index_path, np.int64, usecols=1, ndmin=1)).tolist()
    except (OSError, ValueError) as error:
        raise_if_system_error(index_path, error)
        raise InputError(f"The index {index_path} is damaged or missing.") from error
    file_size = path.stat().st_size
    if not offsets or offsets[0] < 0 or offsets[-1] >= file_size:
        raise InputError(f"{path} is empty, or shorter than its index says.")
    return [*offsets, file_size]


def _layout_of(path: Path, bounds: list[int]) -> PlaneLayout:
    """Return the layout that a file's metadata names. For CrazyAra's, the size of the first record decides."""
    metadata_path = path.with_suffix(".json")
    if metadata_path.exists():
        metadata = read_record(metadata_path, RecordIOMetadata)
        return as_plane_layout(find_layout(metadata.layout, metadata.variant))
    first_record = _read_stretch(path, start=bounds[0], size=bounds[1] - bounds[0])[0]
    values = len(first_record.planes) // _PLANE_DTYPE.itemsize
    shape = _XIANGQI_SHAPE if values == math.prod(_XIANGQI_SHAPE) else (values // 64, 8, 8)
    return crazyara_layout(path, shape, policy_size=None)


def find_record_parts(folder: Path) -> Iterator[tuple[InferredPart, PlaneLayout]]:
    """Yield the parts of all RecordIO files in a folder, each with its layout."""
    for path in sorted(folder.glob("[!.]*.rec")):
        bounds = _record_bounds(path)
        layout = _layout_of(path, bounds)
        records = len(bounds) - 1
        for first in range(0, records, _RECORDS_PER_PART):
            end = min(first + _RECORDS_PER_PART, records)
            part = InferredPart(
                file=path.name,
                split_name=path.stem if path.stem in CRAZYARA_SPLITS else "train",
                start=bounds[first],
                bytes=bounds[end] - bounds[first],
                games=0,
                positions=end - first,
            )
            yield part, layout


def read_records(folder: Path, part: InferredPart, layout: PlaneLayout) -> Samples:
    """Return the samples of one part. Raises InputError if its records do not fit the index or the layout."""
    path = folder / part.file
    records = _read_stretch(path, start=part.start, size=part.bytes)
    labels = layout.policy(flat=True).labels
    planes_bytes = math.prod(layout.shape) * _PLANE_DTYPE.itemsize
    fits_layout = all(0 <= record.move < len(labels) and len(record.planes) == planes_bytes for record in records)
    if not fits_layout or len(records) != part.positions:
        raise InputError(f"{path} is damaged, or does not fit its index or the layout {layout.name}.")
    planes = np.frombuffer(b"".join(record.planes for record in records), _PLANE_DTYPE)
    positions = layout.decode(planes.reshape(-1, *layout.shape))
    values = np.array([record.value for record in records])
    moves = [record.move for record in records]
    # A record's policy target is its one move, with all the weight.
    ones = np.ones(len(records))
    return samples_from_labels(positions, values, lengths=ones, labels=labels[moves], weights=ones)
