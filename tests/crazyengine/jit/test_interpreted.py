"""With NUMBA_DISABLE_JIT=1 the kernels run as plain Python, and compute what the compiled ones do."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.evaluation.loading import open_network
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import position_from_board
from crazyengine.rules.perft import perft
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Forest
from driving import bundled_text, convert, first_batch, part_files
from evaluators import lively_model


def compute():
    """Something from every kind of kernel: the PGN reader, the loader, the encoder, the rules and the search."""
    with tempfile.TemporaryDirectory() as scratch:
        pgn = Path(scratch, "games.pgn")
        pgn.write_bytes(b"[Event " + bundled_text().split(b"[Event ")[1])
        convert(pgn, Path(scratch, "data"))
        parts = [name for name, _ in part_files(Path(scratch, "data"))]
        _, batch = first_batch(Path(scratch, "data"), rows=8)
    forest = Forest(ConstantEvaluator(find_layout(None, "crazyhouse")), memory=0)
    forest.set_game(0, batch.positions[4:5], [])
    forest.begin(0, 30)
    forest.run()
    sparse = open_network(lively_model(width=32).SerializeToString())
    sparse_forest = Forest(sparse, memory=0)
    sparse_forest.set_game(0, batch.positions[4:5], [])
    sparse_forest.begin(0, 10)
    sparse_forest.run()
    return {
        "features": sparse.layout.encode(batch.positions[:2]).tolist(),
        "sparse search": [[line.moves, line.visits, round(line.value, 3)] for line in sparse_forest.lines(0, 2)],
        "parts": parts,
        "planes": np.round(batch.planes.sum(axis=(0, 2, 3), dtype=float), 3).tolist(),
        "moves": batch.policy_indices.tolist(),
        "perft": [perft(position_from_board(variant.board_class()), 2) for variant in VARIANTS.values()],
        "search": [[line.moves, line.visits] for line in forest.lines(0, 5)],
    }


@pytest.mark.slow
def test_interpreted_kernels_agree_with_compiled_ones(tmp_path):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    assert json.loads(subprocess.check_output([sys.executable, __file__], env=environment)) == compute()
    assert list(tmp_path.iterdir()) == []


if __name__ == "__main__":
    print(json.dumps(compute()))
