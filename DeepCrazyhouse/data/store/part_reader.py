"""A part: one zip file that holds a zarr (version 2) group of games."""

import dataclasses
import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
import zstandard
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import Games, Setup
from DeepCrazyhouse.data.store.parts import _GAME_ARRAYS, _is_ours, content_name
from DeepCrazyhouse.data.store.read_errors import report_damage

MAX_UNPACKED_BYTES = 1 << 30
_MOST_CHUNKS = 1 << 17
_COMPRESSORS = ("blosc", "zstd", "lz4", "zlib", "gzip")


def _checked(member: bytes) -> bytes:
    """A zstd chunk unpacks to the size that its frame gives, whatever its array's shape."""
    if member.startswith(zstandard.FRAME_HEADER) and zstandard.frame_content_size(member) > MAX_UNPACKED_BYTES:
        raise ValueError(f"a chunk unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB")
    return member


def open_part(path: Path) -> zarr.Group:
    """Read a part into memory, still compressed. Raises InputError if a checksum fails."""
    wrap = default_buffer_prototype().buffer.from_bytes
    with report_damage(path):
        if path.is_dir():  # as CrazyAra's engine writes it
            return zarr.open_group(path, mode="r", zarr_format=2)
        content = path.read_bytes()
        if _is_ours(path) and content_name(content) != path.stem:
            raise ValueError("its checksum fails")
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > len(content) + MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB")
            members = {name: wrap(_checked(archive.read(name))) for name in archive.namelist()}
        return zarr.open_group(MemoryStore(members, read_only=True), mode="r", zarr_format=2)


def read_array(group: zarr.Group, name: str) -> Any:
    """An array of a part, to be sliced."""
    array: Any = group[name]
    # Among zarr's codecs is pickle, which runs code.
    if array.filters or any(codec.codec_id not in _COMPRESSORS for codec in array.compressors):
        raise InputError(f"The array {name} is packed by other means than {', '.join(_COMPRESSORS)}.")
    if max(array.shape[0], math.prod(array.chunks)) * array.dtype.itemsize > MAX_UNPACKED_BYTES:
        raise InputError(f"The array {name} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB at once.")
    if array.shape[0] > array.chunks[0] * _MOST_CHUNKS:
        raise InputError(f"The array {name} has over {_MOST_CHUNKS:,} chunks.")
    return array


def source_of(path: Path) -> str | None:
    """The name of the source that a part of ours was made from. None for any other file."""
    try:
        with report_damage(path), zipfile.ZipFile(path) as archive:
            return str(json.loads(archive.read(".zattrs"))["source"])
    except InputError:
        return None


def read_moves(path: Path, variant: str) -> Games:
    """A part's games with only their starts and moves. It leaves the tags and planes, which are the bulk, unread."""
    with report_damage(path), zipfile.ZipFile(path) as archive:

        def member(name: str) -> bytes:
            if archive.getinfo(name).file_size > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB")
            return _checked(archive.read(name))

        def array(name: str) -> Array:
            return np.frombuffer(numcodecs.Zstd().decode(member(f"{name}/0")), _GAME_ARRAYS[name]).copy()

        lengths = array("lengths")
        games = dataclasses.replace(
            Games.of([]),
            setups=[Setup(*setup) for setup in json.loads(member(".zattrs"))["setups"]],
            setup_ids=array("setup_ids"),
            lengths=lengths,
            results=array("results"),
            tag_lengths=np.zeros_like(lengths),
            moves=array("moves"),
        )
        games.check(variant)
        return games


def read_games(path: Path, variant: str, with_tags: bool = False) -> Games:
    """Raises InputError unless they are whole and of the variant. Only replaying shows whether they are legal."""
    with report_damage(path):
        group = open_part(path)
        stored = set(group.array_keys()) - (set() if with_tags else {"tags", "tag_lengths"})
        arrays = {name: read_array(group, name) for name in _GAME_ARRAYS if name in stored}
        for name, kind in _GAME_ARRAYS.items():
            array = arrays.get(name, np.zeros(arrays["lengths"].shape if name == "tag_lengths" else 0, kind))
            if array.dtype != kind or array.ndim != 1:
                raise ValueError(f"{name} has another type")
            arrays[name] = array[:]
        setups: Any = group.attrs["setups"]
        games = Games([Setup(*setup) for setup in setups], **arrays)
        games.check(variant)
        return games
