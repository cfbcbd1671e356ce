"""Reads and writes the pair of files in which MXNet stores a model. This needs no MXNet.

NAME-symbol.json holds the graph, which MXNet calls a symbol. NAME-0000.params holds the arrays, and the number in its
name is the epoch. All numbers in that file are little-endian:

    file:   uint64 magic, uint64 reserved, uint64 count, the arrays, uint64 count, the names
    array:  uint32 magic, int32 storage type (from version 2 on), uint32 axes, int64 size of each axis,
            int32 device type, int32 device id, int32 data type, the values
    name:   uint64 length, UTF-8 text
"""

import io
import json
import math
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.ownership import OwnFiles

PARAMS_SUFFIX = ".params"
METADATA = "__deepcrazyhouse__"
"""The attribute of the input node that holds our metadata as JSON. MXNet keeps it when it saves the graph again."""
VARIABLE = "null"
"""The operator of a node that stands for the input or for a stored array."""

_FILE_MAGIC = 0x112
_ARRAY_MAGIC_V1 = 0xF993FAC8
_ARRAY_MAGIC_V2 = 0xF993FAC9
_ARRAY_MAGIC_V3 = 0xF993FACA
_DENSE_STORAGE = 0
_CPU_DEVICE = 1
# The index in this list is MXNet's code for the data type.
_DTYPES = [np.dtype(name) for name in ("<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8")]

_OUTPUT_NAME = re.compile(r"(?P<prefix>.*?)(?:(?P<epoch>-\d+)?\.params|-symbol\.json)?", re.DOTALL)


class SymbolNode(TypedDict):
    """One node of a symbol file."""

    op: str
    name: str
    attrs: NotRequired[dict[str, str]]
    inputs: list[list[int]]  # for each input: the index of a node, the index of one of its outputs, and a version


class MXNetPair(NamedTuple):
    """The contents of both files."""

    symbol: dict[str, Any]  # MXNet's JSON, in which "nodes" is a list of SymbolNode and "heads" names the outputs
    arrays: dict[str, Array]  # The key is "aux:NAME" for a running statistic, and "arg:NAME" for any other array.

    def arrays_by_name(self) -> dict[str, Array]:
        """Return the arrays under the names of their nodes."""
        return {key.removeprefix("arg:").removeprefix("aux:"): values for key, values in self.arrays.items()}


def symbol_name(params: Path) -> Path:
    """Return the path of the symbol file that goes with a parameter file."""
    return params.with_name(re.sub(r"(-\d+)?\.params$", "-symbol.json", params.name))


def params_name(output: Path, suffix: str = "") -> Path:
    """Return the path of the parameter file for an `output` such as net, net-symbol.json or net-0007.params.

    The epoch is 0000 unless `output` gives one. The part in front of the epoch is made to end with `suffix`.
    """
    match = _OUTPUT_NAME.fullmatch(output.name)
    assert match  # The pattern matches any text.
    prefix = match["prefix"].removesuffix(suffix) + suffix
    epoch = match["epoch"] or "-0000"
    return output.with_name(f"{prefix}{epoch}{PARAMS_SUFFIX}")


def find_symbol(params: Path) -> Path:
    """Find the graph for a parameter file: the symbol file of the same name, or else the only one in its folder."""
    if not params.is_file():
        raise InputError(f"{params} does not exist.")
    symbol = symbol_name(params)
    if symbol.is_file():
        return symbol
    in_folder = list(params.parent.glob("*-symbol.json"))
    if len(in_folder) != 1:
        raise InputError(f"{params} holds only weights, and its graph {symbol} does not exist.")
    return in_folder[0]


def read_pair(symbol: Path, params: Path) -> MXNetPair:
    """Read both files. Raises InputError, naming the file, if one is missing or damaged."""
    for path in (symbol, params):
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
    try:
        graph = json.loads(symbol.read_bytes())
        if not (graph["nodes"] and graph["heads"]):
            raise ValueError("it is empty")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{symbol} is not an MXNet symbol file, or is damaged.") from error
    try:
        arrays = _unpack_arrays(params.read_bytes())
    except (ValueError, IndexError, OverflowError, struct.error) as error:
        raise InputError(f"{params} is not an MXNet parameter file, or is damaged ({error}).") from error
    return MXNetPair(symbol=graph, arrays=arrays)


def write_pair(pair: MXNetPair, params: Path) -> None:
    """Write both files."""
    packed_arrays = _pack_arrays(pair.arrays)
    own_files = OwnFiles(params.parent, "weights")
    own_files.write(symbol_name(params), json.dumps(pair.symbol, indent=1).encode())
    own_files.write(params, packed_arrays)


def _pack_arrays(arrays: dict[str, Array]) -> bytes:
    stream = io.BytesIO()
    stream.write(struct.pack("<QQQ", _FILE_MAGIC, 0, len(arrays)))
    for values in arrays.values():
        stream.write(struct.pack("<Ii", _ARRAY_MAGIC_V2, _DENSE_STORAGE))
        stream.write(struct.pack(f"<I{values.ndim}q", values.ndim, *values.shape))
        stream.write(struct.pack("<iii", _CPU_DEVICE, 0, _DTYPES.index(values.dtype)))
        stream.write(values.tobytes())
    stream.write(struct.pack("<Q", len(arrays)))
    for name in arrays:
        encoded = name.encode()
        stream.write(struct.pack("<Q", len(encoded)))
        stream.write(encoded)
    return stream.getvalue()


def _unpack_arrays(content: bytes) -> dict[str, Array]:
    stream = io.BytesIO(content)
    magic, _reserved, array_count = _read_struct(stream, "<QQQ")
    if magic != _FILE_MAGIC:
        raise ValueError("it does not start like one")
    arrays = [_read_array(stream) for _ in range(array_count)]
    (name_count,) = _read_struct(stream, "<Q")
    names = [_read_name(stream) for _ in range(name_count)]
    return dict(zip(names, arrays, strict=True))


def _read_array(stream: io.BytesIO) -> Array:
    (magic,) = _read_struct(stream, "<I")
    if magic in (_ARRAY_MAGIC_V2, _ARRAY_MAGIC_V3):
        (storage_type,) = _read_struct(stream, "<i")
        is_supported = storage_type == _DENSE_STORAGE
    else:
        is_supported = magic == _ARRAY_MAGIC_V1
    if not is_supported:
        raise ValueError("an array is not dense, or older than MXNet 0.11")
    (axes,) = _read_struct(stream, "<I")
    shape = _read_struct(stream, f"<{axes}q")
    _device_type, _device_id, dtype_code = _read_struct(stream, "<iii")
    dtype = _DTYPES[dtype_code]
    content = stream.read(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(content, dtype).reshape(shape)


def _read_name(stream: io.BytesIO) -> str:
    (length,) = _read_struct(stream, "<Q")
    (encoded,) = _read_struct(stream, f"<{length}s")
    return str(encoded, "utf-8")


def _read_struct(stream: io.BytesIO, format: str) -> tuple[Any, ...]:
    return struct.unpack(format, stream.read(struct.calcsize(format)))
