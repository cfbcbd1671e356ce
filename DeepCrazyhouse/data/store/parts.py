"""A part: one zip file that holds a zarr (version 2) group of games."""

import dataclasses
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
from numcodecs.abc import Codec

from crazyengine.jit import Array
from DeepCrazyhouse.data.games import NO_EVAL, RESULTS, Games
from DeepCrazyhouse.data.store.manifest import DENSE_FOLDER, FORMAT_VERSION, PartRecord

CONTENT_NAME = "[0-9a-f]{20}"
CONTENT_NAME_PATTERN = re.compile(CONTENT_NAME)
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
