"""The kernels of a sparse network's layers, which playing and training share.

A table is float32 or int8. The rows of an int8 table are added as integers, and only their sum is scaled.
"""

from crazyengine.jit import Array, inline, kernel, lanes, unsigned
from crazyengine.jit.lanes import LANES, Lanes
from crazyengine.sparse.move_features import MoveFeatures, feature_of_move

_BLOCK = 4 * LANES  # So many columns are summed in one pass over the rows.


@inline
def _sum_block(table: Array, rows: Array, start: int, sums: Array) -> None:
    """Write _BLOCK sums. Four sets of lanes at once read whole cache lines, and look a row up a quarter as often."""
    row = table[rows[0]]
    first = lanes.load(row, start)
    second = lanes.load(row, start + LANES)
    third = lanes.load(row, start + 2 * LANES)
    fourth = lanes.load(row, start + 3 * LANES)
    for i in range(1, len(rows)):
        row = table[rows[unsigned(i)]]
        first = lanes.add(first, lanes.load(row, start))
        second = lanes.add(second, lanes.load(row, start + LANES))
        third = lanes.add(third, lanes.load(row, start + 2 * LANES))
        fourth = lanes.add(fourth, lanes.load(row, start + 3 * LANES))
    lanes.store(sums, start, lanes.to_float(first))
    lanes.store(sums, start + LANES, lanes.to_float(second))
    lanes.store(sums, start + 2 * LANES, lanes.to_float(third))
    lanes.store(sums, start + 3 * LANES, lanes.to_float(fourth))


@kernel
def sum_rows(table: Array, rows: Array, sums: Array) -> None:
    """Write the sum of a table's rows with these numbers."""
    width = table.shape[1]
    if len(rows) == 0:
        for column in range(width):
            sums[column] = 0
        return
    in_whole_blocks = width - width % _BLOCK
    for start in range(0, in_whole_blocks, _BLOCK):
        _sum_block(table, rows, start, sums)
    for start in range(in_whole_blocks, width, LANES):
        total = lanes.load(table[rows[0]], start)
        for i in range(1, len(rows)):
            total = lanes.add(total, lanes.load(table[rows[unsigned(i)]], start))
        lanes.store(sums, start, lanes.to_float(total))


@inline
def apply_gates(units: Array, gates: Array) -> None:
    """Multiply each of the last units by a gate."""
    gated = units[len(units) - len(gates) :]
    for i in range(len(gates)):
        gated[i] *= gates[i]


@inline
def key_of_move(table: Array, moves: MoveFeatures, move: int) -> tuple[Lanes, Lanes]:
    """Add up the rows of a move's features. Returns the first lanes of the sum, and the last ones after a ReLU."""
    last = table.shape[1] - LANES
    row = table[unsigned(feature_of_move(moves, move, 0))]
    linear = lanes.load(row, 0)
    rectified = lanes.load(row, last)
    for slot in range(1, len(moves.slot_starts)):
        row = table[unsigned(feature_of_move(moves, move, slot))]
        linear = lanes.add(linear, lanes.load(row, 0))
        rectified = lanes.add(rectified, lanes.load(row, last))
    return lanes.to_float(linear), lanes.maximum(lanes.to_float(rectified), lanes.broadcast(0))


@inline
def logit_of_move(key: tuple[Lanes, Lanes], query: tuple[Lanes, Lanes]) -> float:
    return lanes.total(lanes.multiply_add(key[0], query[0], lanes.multiply(key[1], query[1])))
