"""A part: one zip file that holds a zarr (version 2) group of games."""

import dataclasses
import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games, Setup

_GAME_ARRAYS = {
    "setup_ids": np.int32,
    "lengths": np.int32,
    "results": np.int8,
    "tag_lengths": np.int32,
    "moves": np.int16,
    "evals": np.int16,
    "policy_lengths": np.int16,
    "tags": np.uint8,
    "policy_moves": np.int16,
    "policy_weights": np.float16,
}


class PartWriter:
    """Builds a part in memory. The same content gives the same bytes."""

    def __init__(self, games: Games, description: dict[str, Any]) -> None:
        self._members: dict[str, Any] = {}
        attributes = {**description, "setups": [dataclasses.astuple(setup) for setup in games.setups]}
        self.group = zarr.create_group(MemoryStore(self._members), zarr_format=2, attributes=attributes)
        for name, kind in _GAME_ARRAYS.items():
            values = getattr(games, name).astype(kind, copy=False)
            if len(values):
                self.add(name, values, {"id": "zstd", "level": 3})

    def add(self, name: str, values: Array, compressor: dict[str, Any]) -> None:
        self.group.create_array(
            name, data=values, chunks=values.shape, compressors=compressor, config={"write_empty_chunks": True}
        )

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in sorted(self._members.items()):
                archive.writestr(zipfile.ZipInfo(name), content.to_bytes())
        return buffer.getvalue()


def open_part(path: Path) -> zarr.Group:
    """Read a part into memory, still compressed. Raises InputError if a checksum fails."""
    wrap = default_buffer_prototype().buffer.from_bytes
    try:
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
