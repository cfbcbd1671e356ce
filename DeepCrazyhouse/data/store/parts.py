"""A part: one zip file that holds a zarr (version 2) group of games."""

import contextlib
import dataclasses
import errno
import hashlib
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
import zstandard
from numcodecs.abc import Codec
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_EVAL, RESULTS, Games, Setup
from DeepCrazyhouse.data.store.manifest import DENSE_FOLDER, FORMAT_VERSION, PartRecord

CONTENT_NAME = "[0-9a-f]{20}"
CONTENT_NAME_PATTERN = re.compile(CONTENT_NAME)
MAX_UNPACKED_BYTES = 1 << 30
_MOST_CHUNKS = 1 << 17
_COMPRESSORS = ("blosc", "zstd", "lz4", "zlib", "gzip")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, zstandard.ZstdError),
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
    SystemError,  # Blosc's, when a chunk claims a negative size
)
# How zstd, zlib and the interpreter report a lack of memory without a MemoryError.
_NO_MEMORY = re.compile(r"not enough memory|allocation error|cannot allocate|error -4 |can't start new thread", re.I)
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
    "first_evals": np.int16,
}


class UnreadableError(InputError):
    """The machine fails to read a file, which may well be sound."""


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


def _is_ours(path: Path) -> bool:
    return bool(CONTENT_NAME_PATTERN.fullmatch(path.stem))


def is_intact(path: Path) -> bool:
    """Whether a file is there, with the content that it is named after."""
    return path.is_file() and content_name(path.read_bytes()) == path.stem


def part_record(split: str, games: Games, content: bytes, dense: bool = False) -> PartRecord:
    return PartRecord(
        file=f"{split}/{f'{DENSE_FOLDER}/' * dense}{content_name(content)}.zip",
        games=len(games),
        positions=games.positions,
        evals=np.count_nonzero(games.evals != NO_EVAL) + np.count_nonzero(games.first_evals != NO_EVAL),
        results={text: np.count_nonzero(games.results == result) for text, result in RESULTS.items()},
        bytes=len(content),
    )


def check_machine(path: Path, error: BaseException) -> None:
    """Raises UnreadableError if an error in reading a file is the machine's fault, and not the content's."""
    if isinstance(error, UnreadableError):
        raise error
    # A damaged offset makes a seek fail with EINVAL.
    if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EINVAL):
        raise UnreadableError(f"Cannot read {path}: {error.strerror or error}.") from error
    if isinstance(error, PermissionError):
        raise UnreadableError(f"Cannot read {path}: Permission denied.") from error
    if isinstance(error, RuntimeError | zlib.error | zstandard.ZstdError) and _NO_MEMORY.search(str(error)):
        raise UnreadableError(f"Cannot read {path}: there is not enough memory.") from error
    if error.__cause__:
        check_machine(path, error.__cause__)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong with a part becomes an InputError that names it and the cause."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, InputError) and str(path) in str(error):
            raise
        check_machine(path, error)
        cause = f"damaged ({str(error).rstrip('.')})" if path.exists() else "missing"
        advice = " If convert made it, running that again mends it." * _is_ours(path)
        raise InputError(f"The part {path} is {cause}.{advice}") from error


def _checked(member: bytes) -> bytes:
    """A zstd chunk unpacks to the size that its frame gives, whatever its array's shape."""
    if member.startswith(zstandard.FRAME_HEADER) and zstandard.frame_content_size(member) > MAX_UNPACKED_BYTES:
        raise ValueError(f"a chunk unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB")
    return member


def open_part(path: Path) -> zarr.Group:
    """Read a part into memory, still compressed. Raises InputError if a checksum fails."""
    wrap = default_buffer_prototype().buffer.from_bytes
    with reading(path):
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
        with reading(path), zipfile.ZipFile(path) as archive:
            return str(json.loads(archive.read(".zattrs"))["source"])
    except InputError:
        return None


def read_moves(path: Path, variant: str) -> Games:
    """A part's games with only their starts and moves. It leaves the tags and planes, which are the bulk, unread."""
    with reading(path), zipfile.ZipFile(path) as archive:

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
    with reading(path):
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
