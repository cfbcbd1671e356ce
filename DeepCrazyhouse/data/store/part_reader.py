"""Reading parts, ours and CrazyAra's.

A part may come from anywhere. So its sizes and codecs are checked before anything is unpacked, and a hostile file can
neither fill the memory nor run code.
"""

import functools
import io
import json
import math
import zipfile
from collections.abc import Container, Sequence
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
from DeepCrazyhouse.data.games import Games, PositionSetups, Setup
from DeepCrazyhouse.data.store.packed_positions import STARTS, unpack_positions
from DeepCrazyhouse.data.store.parts import GAME_ARRAYS, content_name, is_content_name
from DeepCrazyhouse.data.store.read_errors import report_damage

MAX_UNPACKED_BYTES = 1 << 30
_MAX_UNPACKED_TEXT = f"{MAX_UNPACKED_BYTES >> 20} MiB"
_MAX_CHUNKS = 1 << 17
# Other codecs are refused, because pickle is among zarr's codecs and runs code.
_ALLOWED_COMPRESSORS = ("blosc", "zstd", "lz4", "zlib", "gzip")


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a file of the zip. Raises ValueError if the file, or the zstd frame in it, unpacks to too many bytes."""
    if archive.getinfo(name).file_size > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to over {_MAX_UNPACKED_TEXT}")
    member = archive.read(name)
    # A zstd chunk unpacks to the size that its frame gives, whatever the shape of its array is.
    if member.startswith(zstandard.FRAME_HEADER) and zstandard.frame_content_size(member) > MAX_UNPACKED_BYTES:
        raise ValueError(f"a chunk unpacks to over {_MAX_UNPACKED_TEXT}")
    return member


def _checked_archive(path: Path) -> zipfile.ZipFile:
    """Read a zip into memory. Raises ValueError if its checksum fails, or if it unpacks to too many bytes."""
    content = path.read_bytes()
    if is_content_name(path.stem) and content_name(content) != path.stem:
        raise ValueError("its checksum fails")
    archive = zipfile.ZipFile(io.BytesIO(content))
    unpacked_bytes = sum(member.file_size for member in archive.infolist())
    if unpacked_bytes > len(content) + MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to over {_MAX_UNPACKED_TEXT}")
    return archive


def open_part(path: Path) -> zarr.Group:
    """Read a part into memory, with its arrays still compressed. Raises InputError if a checksum fails."""
    to_buffer = default_buffer_prototype().buffer.from_bytes
    with report_damage(path):
        if path.is_dir():  # CrazyAra's engine writes its parts as folders.
            return zarr.open_group(path, mode="r", zarr_format=2)
        with _checked_archive(path) as archive:
            members = {name: to_buffer(_read_member(archive, name)) for name in archive.namelist()}
        return zarr.open_group(MemoryStore(members, read_only=True), mode="r", zarr_format=2)


def read_array(group: zarr.Group, name: str) -> Any:
    """Return a zarr array of a part, for the caller to slice. Raises InputError if it is not safe to unpack."""
    array: Any = group[name]
    if array.filters or any(codec.codec_id not in _ALLOWED_COMPRESSORS for codec in array.compressors):
        raise InputError(f"The array {name} is packed by other means than {', '.join(_ALLOWED_COMPRESSORS)}.")
    rows = array.shape[0]
    values_at_once = max(rows, math.prod(array.chunks))
    if values_at_once * array.dtype.itemsize > MAX_UNPACKED_BYTES:
        raise InputError(f"The array {name} unpacks to over {_MAX_UNPACKED_TEXT} at once.")
    if rows > array.chunks[0] * _MAX_CHUNKS:
        raise InputError(f"The array {name} has over {_MAX_CHUNKS:,} chunks.")
    return array


def source_of(path: Path) -> str | None:
    """Return the name of the source that a part of ours was made from, or None for any other file."""
    try:
        with report_damage(path), zipfile.ZipFile(path) as archive:
            attributes = json.loads(archive.read(".zattrs"))
            return str(attributes["source"])
    except InputError:
        return None


def read_games(path: Path, variant: str, with_tags: bool = False) -> Games:
    """Return a part's games. Raises InputError unless they are whole and belong to the variant.

    Whether their moves are legal shows only when they are replayed.
    """
    names = GAME_ARRAYS.keys() if with_tags else GAME_ARRAYS.keys() - {"tags", "tag_lengths"}
    with report_damage(path), _checked_archive(path) as archive:
        return _unpack_games(archive, variant, names)


def unpack_part(content: bytes, variant: str) -> Games:
    """Return the games, with their tags, of a part that was built in memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return _unpack_games(archive, variant, GAME_ARRAYS.keys())


def read_moves(path: Path, variant: str) -> Games:
    """Return a part's games with only their starting positions, moves and results.

    Unlike `read_games`, this does not load the tags and planes, which are most of the file.
    """
    with report_damage(path), zipfile.ZipFile(path) as archive:
        return _unpack_games(archive, variant, {"setup_ids", "lengths", "results", "moves"})


@functools.lru_cache(maxsize=4096)
def _shared_setup(variant: str, fen: str, chess960: bool) -> Setup:
    """Return one Setup for all parts that start from a position, so that it is parsed only once."""
    return Setup(variant, fen, chess960)


def _unpack_array(archive: zipfile.ZipFile, name: str, dtype: Any) -> Array:
    """Return an array of one chunk. Raises ValueError unless zarr's metadata describes it as `PartWriter` writes it."""
    metadata = json.loads(_read_member(archive, f"{name}/.zarray"))
    if metadata["filters"] or metadata["compressor"]["id"] != "zstd":
        raise ValueError(f"the array {name} is packed by other means than zstd")
    if np.dtype(metadata["dtype"]) != dtype or len(metadata["shape"]) != 1:
        raise ValueError(f"{name} has another type")
    return np.frombuffer(numcodecs.Zstd().decode(_read_member(archive, f"{name}/0")), dtype).copy()


def _unpack_games(archive: zipfile.ZipFile, variant: str, names: Container[str]) -> Games:
    """Return a part's games from one zstd chunk an array. zarr would take ten times as long for a small part."""
    members = set(archive.namelist())
    arrays = {}
    for name, dtype in GAME_ARRAYS.items():
        if name in names and f"{name}/0" in members:
            arrays[name] = _unpack_array(archive, name, dtype)
        else:
            arrays[name] = np.zeros(0, dtype)
    if "tag_lengths" not in names:
        arrays["tag_lengths"] = np.zeros_like(arrays["lengths"])
    setups: Sequence[Setup]
    if f"{STARTS}/0" in members:
        designed_variant = json.loads(_read_member(archive, ".zattrs")).get("designed_variant")
        setups = PositionSetups(unpack_positions(_unpack_array(archive, STARTS, np.uint8), designed_variant))
    else:
        setups = [_shared_setup(*setup) for setup in json.loads(_read_member(archive, ".zattrs"))["setups"]]
    games = Games(setups=setups, **arrays)
    games.check(variant)
    return games
