"""A bitboard is a set of squares in a signed 64-bit integer: bit 0 is a1, bit 7 is h1, and bit 63 is h8.

Kernels visit the squares of a bitboard in the usual way. `lsb(squares)` is the lowest one, and
`squares &= squares - 1` removes it.
"""

from crazyengine.jit import Array, compiled_as, constant, inline, intrinsics
from crazyengine.jit.records import Ints

ALL_SQUARES = constant(-1)
FILE_A = constant(0x0101_0101_0101_0101)
FILE_H = constant(0x8080_8080_8080_8080)
RANK_1 = constant(0xFF)
RANK_8 = constant(0xFF << 56)
BACK_RANKS = RANK_1 | RANK_8
LIGHT_SQUARES = constant(0x55AA_55AA_55AA_55AA)

# A square is 8 * rank + file. An AND with one of these keeps that coordinate, and an XOR mirrors it.
FILE_BITS = 0b000_111
RANK_BITS = 0b111_000


def _unsigned(bitboard: int) -> int:
    return int(bitboard) % 2**64


@compiled_as(intrinsics.count_trailing_zeros)
def lsb(bitboard: int) -> int:
    """The lowest square of a bitboard, or 64 if it is empty."""
    squares = _unsigned(bitboard)
    return (squares & -squares).bit_length() - 1 if squares else 64


@compiled_as(intrinsics.count_ones)
def popcount(bitboard: int) -> int:
    return _unsigned(bitboard).bit_count()


@compiled_as(intrinsics.swap_bytes)
def flip_ranks(bitboard: int) -> int:
    """Turn the board upside down, so that a1 and a8 change places."""
    return constant(int.from_bytes(_unsigned(bitboard).to_bytes(8, "little"), "big"))


@compiled_as(intrinsics.reverse_bits)
def _reverse_bits(bitboard: int) -> int:
    return constant(int(f"{_unsigned(bitboard):064b}"[::-1], 2))


@compiled_as(intrinsics.logical_shift_right)
def shr(bitboard: int, distance: int) -> int:
    """Shift right and fill with zeros. `>>` would fill with copies of the sign bit, which is h8."""
    return constant(_unsigned(bitboard) >> int(distance))


@compiled_as(intrinsics.select_into_plane)
def fill_plane(planes: Array, channel: int, bitboard: int, number: float) -> None:
    """Set a plane of a contiguous [channels, 64] array to `number` on the given squares, and to zero elsewhere."""
    planes[channel] = [number if bitboard >> square & 1 else 0 for square in range(64)]


@compiled_as(intrinsics.select_into_mailbox)
def mark_squares(mailbox: Ints, bitboard: int, number: int) -> None:
    """Write `number` on the given squares of an array of 64 int8, and leave the others as they are."""
    for square in range(64):
        if bitboard >> square & 1:
            mailbox[square] = number


@inline
def bit(square: int) -> int:
    """The bitboard of one square."""
    return 1 << square


@inline
def lowest_bit(bitboard: int) -> int:
    """The bitboard of the lowest square alone. An empty bitboard stays empty."""
    return bitboard & -bitboard


@inline
def flip_files(bitboard: int) -> int:
    """Swap left and right, so that a1 and h1 change places."""
    return flip_ranks(_reverse_bits(bitboard))


@inline
def mix_bits(value: int) -> int:
    """Hash a 64-bit number one to one, with the finalizer of SplitMix64. Its multipliers are written signed."""
    value = (value ^ shr(value, 30)) * -0x40A7_B892_E31B_1A47
    value = (value ^ shr(value, 27)) * -0x6B2F_B644_ECCE_EE15
    return value ^ shr(value, 31)
