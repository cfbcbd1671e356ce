"""A part: one zip file that holds a zarr (version 2) group of games."""

import dataclasses
import hashlib
import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from numcodecs.abc import Codec
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_EVAL, RESULTS, Games, Setup
from DeepCrazyhouse.data.manifest import DENSE_FOLDER, FORMAT_VERSION, PartRecord

_GAME_ARRAYS = {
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
}


class PartWriter:
    """Builds a part in memory. The same content gives the same bytes.

    It writes zarr's few metadata keys itself: the library passes every array through one event loop that all
    workers share, which took a fifth of a conversion.
    """

    def __init__(self, games: Games, description: dict[str, Any]) -> None:
        setups = [dataclasses.astuple(setup) for setup in games.setups]
        attributes = {"format_version": FORMAT_VERSION, **description, "setups": setups}
        self._members = {".zgroup": b'{"zarr_format": 2}', ".zattrs": json.dumps(attributes).encode()}
        for name, kind in _GAME_ARRAYS.items():
            values = getattr(games, name).astype(kind, copy=False)
            if len(values):
                self.add(name, [values], numcodecs.Zstd(level=1))

    def add(self, name: str, chunks: Iterable[Array], codec: Codec) -> None:
        """Add an array from its chunks of rows, of which only the last may be shorter than the first."""
        rows, shape = 0, None
        if "/" in name:
            self._members[f"{name.rpartition('/')[0]}/.zgroup"] = self._members[".zgroup"]
        for number, chunk in enumerate(chunks):
            rows, shape = rows + len(chunk), shape or chunk.shape
            whole = chunk if chunk.shape == shape else np.resize(chunk, shape)
            self._members[f"{name}/{number}{'.0' * (chunk.ndim - 1)}"] = codec.encode(whole)
        layout = {"shape": [rows, *chunk.shape[1:]], "chunks": shape, "dtype": chunk.dtype.str, "order": "C"}
        coding = {"zarr_format": 2, "compressor": codec.get_config(), "filters": None, "fill_value": None}
        self._members[f"{name}/.zarray"] = json.dumps(layout | coding).encode()

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in self._members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return buffer.getvalue()


def content_name(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def part_record(split: str, games: Games, content: bytes, dense: bool = False) -> PartRecord:
    return PartRecord(
        file=f"{split}/{f'{DENSE_FOLDER}/' * dense}{content_name(content)}.zip",
        games=len(games),
        positions=games.positions,
        evals=np.count_nonzero(games.evals != NO_EVAL),
        results={text: np.count_nonzero(games.results == result) for text, result in RESULTS.items()},
        bytes=len(content),
    )


def open_part(path: Path) -> zarr.Group:
    """Read a part into memory, still compressed. Raises InputError if a checksum fails."""
    wrap = default_buffer_prototype().buffer.from_bytes
    try:
        if path.is_dir():  # as CrazyAra's engine writes it
            return zarr.open_group(path, mode="r", zarr_format=2)
        with zipfile.ZipFile(path) as archive:
            members = {name: wrap(archive.read(name)) for name in archive.namelist()}
        return zarr.open_group(MemoryStore(members, read_only=True), mode="r", zarr_format=2)
    except (zipfile.BadZipFile, OSError, ValueError, EOFError, RuntimeError) as error:
        cause = "missing" if not path.exists() else f"damaged ({error})"
        raise InputError(f"The part {path} is {cause}. Delete it if it is there, and run convert again.") from error


def read_array(group: zarr.Group, name: str) -> Any:
    """An array of a part, to be sliced."""
    return group[name]


def read_games(group: zarr.Group, with_tags: bool = False) -> Games:
    stored = set(group.array_keys()) - (set() if with_tags else {"tags", "tag_lengths"})
    arrays = {name: read_array(group, name)[:] for name in _GAME_ARRAYS if name in stored}
    for name, kind in _GAME_ARRAYS.items():
        arrays.setdefault(name, np.zeros(len(arrays["lengths"]) if name == "tag_lengths" else 0, kind))
    setups: Any = group.attrs["setups"]
    return Games([Setup(*setup) for setup in setups], **arrays)
