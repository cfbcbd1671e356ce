"""Bitboards: bit 0 is a1, bit 7 is h1, bit 63 is h8."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from crazyengine.jit import constant, inline

ALL_SQUARES = constant(-1)
FILE_A = constant(0x0101_0101_0101_0101)
FILE_H = constant(0x8080_8080_8080_8080)
RANK_1 = constant(0xFF)
RANK_8 = constant(0xFF << 56)
BACK_RANKS = RANK_1 | RANK_8
LIGHT_SQUARES = constant(0x55AA_55AA_55AA_55AA)

if TYPE_CHECKING:

    def lsb(board: int) -> int: ...
    def popcount(board: int) -> int: ...
    def flip_ranks(board: int) -> int: ...
    def _reverse(board: int) -> int: ...
    def shr(board: int, distance: int) -> int: ...
    def spread(planes: Any, row: int, board: int, number: float) -> None: ...

else:

    @intrinsic
    def lsb(_: Any, board: Any) -> Any:
        """The lowest occupied square, or 64."""
        return types.int64(types.int64), lambda _, code, __, args: code.cttz(args[0], ir.IntType(1)(0))

    @intrinsic
    def popcount(_: Any, board: Any) -> Any:
        return types.int64(types.int64), lambda _, code, __, args: code.ctpop(args[0])

    @intrinsic
    def flip_ranks(_: Any, board: Any) -> Any:
        return types.int64(types.int64), lambda _, code, __, args: code.bswap(args[0])

    @intrinsic
    def _reverse(_: Any, board: Any) -> Any:
        return types.int64(types.int64), lambda _, code, __, args: code.bitreverse(args[0])

    @intrinsic
    def shr(_: Any, board: Any, distance: Any) -> Any:
        """Shift right without copying the sign bit, which is h8."""
        return types.int64(types.int64, types.int64), lambda _, code, __, args: code.lshr(*args)

    @intrinsic
    def spread(_: Any, planes: Any, row: Any, board: Any, number: Any) -> Any:
        """Set a row of a contiguous [rows, 64] array to `number` on the board's squares, and to zero elsewhere.

        One vector selection: the compiler does not find it from a loop, and it is most of encoding.
        """

        def build(context: Any, code: Any, _: Any, args: Any) -> None:
            vector = ir.VectorType(context.get_data_type(planes.dtype), 64)
            first_lane = code.insert_element(vector(None), args[3], ir.IntType(32)(0))
            filled = code.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), 64)(None))
            values = code.select(code.bitcast(args[2], ir.VectorType(ir.IntType(1), 64)), filled, vector(None))
            rows = code.bitcast(context.make_array(planes)(context, code, args[0]).data, vector.as_pointer())
            code.store(values, code.gep(rows, [args[1]]), align=1)

        return (types.void(planes, types.int64, types.int64, planes.dtype), build) if planes.layout == "C" else None


@inline
def bit(square: int) -> int:
    return 1 << square


@inline
def flip_files(board: int) -> int:
    return flip_ranks(_reverse(board))


@inline
def mix_bits(value: int) -> int:
    """Spread every bit of a number over all 64, one to one (the finaliser of SplitMix64)."""
    value = (value ^ shr(value, 30)) * -0x40A7_B892_E31B_1A47
    value = (value ^ shr(value, 27)) * -0x6B2F_B644_ECCE_EE15
    return value ^ shr(value, 31)
