"""Building parts. A part is one zip file that holds a zarr (version 2) group of games.

A part is named after the hash of its content. So its name is also its checksum, and making it twice gives one file.
"""

import dataclasses
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numcodecs
import numpy as np
from numcodecs.abc import Codec

from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_EVAL, RESULTS, Games, PositionSetups
from DeepCrazyhouse.data.store.manifest import (
    FORMAT_VERSION,
    PLANES_FOLDER,
    SPLITS,
    VERSION_WITHOUT_CHAINS,
    ConversionSettings,
    PartRecord,
)
from DeepCrazyhouse.data.store.packed_positions import STARTS, designed_variant_of, pack_positions

_CONTENT_NAME_DIGITS = 20
CONTENT_NAME = f"[0-9a-f]{{{_CONTENT_NAME_DIGITS}}}"  # a regular expression for what `content_name` returns
GAMES_PER_PLANES_PART = 1000  # the default for parts that hold planes

# The fields of Games that a part stores, with their types. An empty array is left out.
GAME_ARRAYS = {
    "setup_ids": np.int32,
    "lengths": np.int32,
    "results": np.int8,
    "tag_lengths": np.int32,
    "moves": np.int16,
    "evals": np.int16,
    "policy_lengths": np.int16,
    "masked": np.bool_,
    "tags": np.uint8,
    "policy_moves": np.int16,
    "policy_weights": np.float16,
    "first_evals": np.int16,
}

_GROUP_METADATA = b'{"zarr_format": 2}'
_SPLIT_BUCKETS = 10_000  # a game falls into one of these by its hash, and the first few are held out


class PartWriter:
    """Builds a part in memory. The same content always gives the same bytes.

    The writer makes zarr's few metadata files itself. The library passes every array through one event loop that all
    threads share, which would take a fifth of a conversion's time.
    """

    def __init__(self, games: Games, description: Mapping[str, object]) -> None:
        """Start the part with its games. The `description` is stored among the group's attributes."""
        has_chains = games.is_of_scored_positions
        setups = [] if has_chains else [dataclasses.astuple(setup) for setup in games.setups]
        version = FORMAT_VERSION if has_chains else VERSION_WITHOUT_CHAINS
        attributes = {"format_version": version, **description, "setups": setups}
        if isinstance(games.setups, PositionSetups) and (variant := designed_variant_of(games.setups.positions)):
            attributes["designed_variant"] = variant
        self._members = {".zgroup": _GROUP_METADATA, ".zattrs": json.dumps(attributes).encode()}
        for name, dtype in GAME_ARRAYS.items():
            values = getattr(games, name).astype(dtype, copy=False)
            if len(values):
                self.add(name, [values], numcodecs.Zstd(level=1))
        if isinstance(games.setups, PositionSetups):
            self.add(STARTS, [pack_positions(games.setups.positions)], numcodecs.Zstd(level=1))

    def add(self, name: str, chunks: Iterable[Array], codec: Codec) -> None:
        """Add an array, given as chunks of rows. Only the last chunk may be shorter than the first."""
        subgroup = name.rpartition("/")[0]
        if subgroup:
            self._members[f"{subgroup}/.zgroup"] = _GROUP_METADATA
        rows = 0
        chunk_shape: tuple[int, ...] = ()
        for number, chunk in enumerate(chunks):
            if number == 0:
                chunk_shape = chunk.shape
            rows += len(chunk)
            # zarr stores every chunk at full size, and names it by its index along each axis.
            padded = chunk if chunk.shape == chunk_shape else np.resize(chunk, chunk_shape)
            indices = [number] + [0] * (chunk.ndim - 1)
            chunk_name = ".".join(map(str, indices))
            self._members[f"{name}/{chunk_name}"] = codec.encode(padded)
        metadata = {
            "shape": [rows, *chunk_shape[1:]],
            "chunks": chunk_shape,
            "dtype": chunk.dtype.str,
            "order": "C",
            "zarr_format": 2,
            "compressor": codec.get_config(),
            "filters": None,
            "fill_value": None,
        }
        self._members[f"{name}/.zarray"] = json.dumps(metadata).encode()

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in self._members.items():
                # A bare ZipInfo has a fixed date, so the bytes do not depend on the clock.
                archive.writestr(zipfile.ZipInfo(name), content)
        return buffer.getvalue()


def content_name(content: bytes) -> str:
    """Return the name, without a suffix, of a file with this content."""
    return hashlib.sha256(content).hexdigest()[:_CONTENT_NAME_DIGITS]


def is_content_name(name: str) -> bool:
    return re.fullmatch(CONTENT_NAME, name) is not None


def is_intact(path: Path) -> bool:
    """Return whether a file exists and has the content that it is named after."""
    return path.is_file() and content_name(path.read_bytes()) == path.stem


def folder_of_split(split: str, *, with_planes: bool) -> str:
    """Return the folder that holds a split's parts, relative to the dataset's folder."""
    return f"{split}/{PLANES_FOLDER}" if with_planes else split


def part_record(split: str, games: Games, content: bytes, *, with_planes: bool = False) -> PartRecord:
    """Return the manifest's entry for a part that holds these games and has this content."""
    folder = folder_of_split(split, with_planes=with_planes)
    return PartRecord(
        file=f"{folder}/{content_name(content)}.zip",
        games=len(games),
        positions=games.positions,
        evals=np.count_nonzero(games.evals != NO_EVAL) + np.count_nonzero(games.first_evals != NO_EVAL),
        results={text: np.count_nonzero(games.results == result) for text, result in RESULTS.items()},
        bytes=len(content),
        chains=len(games) if games.is_of_scored_positions else 0,
    )


def choose_splits(settings: ConversionSettings, move_hashes: Array) -> Array:
    """Return the index in SPLITS of each game's split.

    The automatic split goes by the hash of each game's moves, so all games with the same moves land on the same side.
    """
    if settings.split != "auto":
        return np.full(len(move_hashes), SPLITS.index(settings.split))
    is_held_out = move_hashes % _SPLIT_BUCKETS < round(settings.val_share * _SPLIT_BUCKETS)
    return np.where(is_held_out, SPLITS.index("val"), SPLITS.index("train"))


def divide_into_parts(split_ids: Array, part_size: int | None = None) -> Iterator[tuple[str, Array]]:
    """Yield the split of each part, and the indices of its games. Without a size, a split gets one part."""
    part_size = part_size or max(len(split_ids), 1)
    for split_id, split in enumerate(SPLITS):
        rows = np.flatnonzero(split_ids == split_id)
        for start in range(0, len(rows), part_size):
            yield split, rows[start : start + part_size]
