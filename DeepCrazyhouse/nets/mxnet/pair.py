"""A model as MXNet stores it: a graph in NAME-symbol.json, and its arrays in NAME-0000.params."""

import io
import json
import math
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crazyengine.errors import InputError
from crazyengine.jit import Array
from DeepCrazyhouse.storage import write_file

PARAMS_SUFFIX = ".params"
METADATA = "__deepcrazyhouse__"  # an attribute of the input, which MXNet keeps when it saves the graph again

_LIST_MARK, _ARRAY_MARKS = 0x112, (0xF993FAC8, 0xF993FAC9, 0xF993FACA)
_TYPES = ("<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8")


class MXNetPair(NamedTuple):
    symbol: dict[str, Any]
    arrays: dict[str, Array]  # by "arg:NAME" or "aux:NAME"


def symbol_name(params: Path) -> Path:
    return params.with_name(re.sub(r"(-\d+)?\.params$", "-symbol.json", params.name))


def params_name(output: Path, suffix: str = "") -> Path:
    """MXNet's name for a first epoch, unless the output has one like it. Its prefix comes to end with `suffix`."""
    match = re.fullmatch(r"(.*?)(?:(-\d+)?\.params|-symbol\.json)?", output.name, re.DOTALL)
    assert match
    return output.with_name(f"{match[1].removesuffix(suffix)}{suffix}{match[2] or '-0000'}{PARAMS_SUFFIX}")


def find_symbol(params: Path) -> Path:
    """The graph that belongs to a parameter file: the one of its name, or else the only one in its folder."""
    if not params.is_file():
        raise InputError(f"{params} does not exist.")
    named, others = symbol_name(params), list(params.parent.glob("*-symbol.json"))
    if not named.is_file() and len(others) != 1:
        raise InputError(f"{params} holds only weights, and its graph {named} does not exist.")
    return named if named.is_file() else others[0]


def _unpack_arrays(content: bytes) -> dict[str, Array]:
    stream = io.BytesIO(content)

    def numbers(codes: str) -> tuple[int, ...]:
        return struct.unpack(f"<{codes}", stream.read(struct.calcsize(f"<{codes}")))

    def array() -> Array:
        (mark,) = numbers("I")
        if mark not in _ARRAY_MARKS or (mark != _ARRAY_MARKS[0] and numbers("i") != (0,)):
            raise ValueError("an array is not dense, or older than MXNet 0.11")
        shape = numbers(f"{numbers('I')[0]}q")
        kind = np.dtype(_TYPES[numbers("iii")[2]])
        return np.frombuffer(stream.read(math.prod(shape) * kind.itemsize), kind).reshape(shape)

    mark, _, count = numbers("QQQ")
    if mark != _LIST_MARK:
        raise ValueError("it does not start like one")
    arrays = [array() for _ in range(count)]
    names = [numbers(f"{numbers('Q')[0]}s")[0] for _ in range(numbers("Q")[0])]
    return {str(name, "utf-8"): values for name, values in zip(names, arrays, strict=True)}  # type: ignore[call-overload]


def read_pair(symbol: Path, params: Path) -> MXNetPair:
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
        return MXNetPair(graph, _unpack_arrays(params.read_bytes()))
    except (ValueError, IndexError, OverflowError, struct.error) as error:
        raise InputError(f"{params} is not an MXNet parameter file, or is damaged ({error}).") from error


def _symbol_bytes(symbol: object) -> bytes:
    return json.dumps(symbol, indent=1).encode()


def is_our_symbol(path: Path) -> bool:
    """MXNet keeps our metadata when it saves a graph again, but it lays the text out in another way."""
    content = path.read_bytes() if path.is_file() else b""
    try:
        return METADATA.encode() in content and content == _symbol_bytes(json.loads(content))
    except ValueError:
        return False


def is_our_params(path: Path) -> bool:
    """The format has no room for a stamp, so the graph beside the file vouches for it."""
    if not (path.is_file() and is_our_symbol(symbol_name(path))):
        return False
    with path.open("rb") as file:
        return file.read(8) == struct.pack("<Q", _LIST_MARK)


def write_pair(pair: MXNetPair, params: Path) -> Path:
    """Write both files, and return the name of the graph's."""
    pieces = [struct.pack("<QQQ", _LIST_MARK, 0, len(pair.arrays))]
    for values in pair.arrays.values():
        # Dense, its shape, on the first CPU, its type.
        kind = [np.dtype(name) for name in _TYPES].index(values.dtype)
        pieces.append(struct.pack(f"<IiI{values.ndim}qiii", _ARRAY_MARKS[1], 0, values.ndim, *values.shape, 1, 0, kind))
        pieces.append(values.tobytes())
    pieces.append(struct.pack("<Q", len(pair.arrays)))
    pieces += [struct.pack("<Q", len(name)) + name for name in map(str.encode, pair.arrays)]
    symbol = symbol_name(params)
    write_file(symbol, _symbol_bytes(pair.symbol))
    write_file(params, b"".join(pieces))
    return symbol
