"""The LLVM instructions that kernels use in place of the Python functions that are marked with `compiled_as`.

Each function here is the definition of a Numba intrinsic. It gets the types of the arguments, and returns a signature
and a function that generates the code.
"""

from typing import Any

from llvmlite import ir
from numba.core import types


def count_trailing_zeros(typing_context: Any, bitboard: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        return builder.cttz(arguments[0], zero_is_undefined)

    return types.int64(types.int64), generate


def count_ones(typing_context: Any, bitboard: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


def swap_bytes(typing_context: Any, bitboard: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.bswap(*arguments)


def reverse_bits(typing_context: Any, bitboard: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.bitreverse(*arguments)


def logical_shift_right(typing_context: Any, bitboard: Any, distance: Any) -> Any:
    two_integers = types.int64(types.int64, types.int64)
    return two_integers, lambda context, builder, signature, arguments: builder.lshr(*arguments)


def _select_squares(builder: Any, bitboard: Any, number: Any, elsewhere: Any) -> Any:
    """Return a vector of 64 elements that has `number` on the bitboard's squares, and is `elsewhere` on the others."""
    in_first_lane = builder.insert_element(elsewhere.type(None), number, ir.IntType(32)(0))
    from_first_lane = ir.VectorType(ir.IntType(32), 64)(None)
    in_all_lanes = builder.shuffle_vector(in_first_lane, in_first_lane, from_first_lane)
    mask = builder.bitcast(bitboard, ir.VectorType(ir.IntType(1), 64))
    return builder.select(mask, in_all_lanes, elsewhere)


def select_into_mailbox(typing_context: Any, mailbox: Any, bitboard: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(mailbox)(context, builder, arguments[0]).data
        address = builder.bitcast(data, ir.VectorType(ir.IntType(8), 64).as_pointer())
        byte = builder.trunc(arguments[2], ir.IntType(8))
        builder.store(_select_squares(builder, arguments[1], byte, builder.load(address, align=1)), address, align=1)

    return types.void(mailbox, types.int64, types.int64), generate


def select_into_plane(typing_context: Any, planes: Any, channel: Any, bitboard: Any, number: Any) -> Any:
    """Use the bitboard as the mask of one vector selection.

    Most of the time of encoding is spent here, and the compiler does not find this from a loop over the squares.
    """
    if planes.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        planes_value, channel_value, bitboard_value, number_value = arguments
        plane_type = ir.VectorType(context.get_data_type(planes.dtype), 64)
        plane = _select_squares(builder, bitboard_value, number_value, plane_type(None))
        data = context.make_array(planes)(context, builder, planes_value).data
        first_plane = builder.bitcast(data, plane_type.as_pointer())
        builder.store(plane, builder.gep(first_plane, [channel_value]), align=1)

    return types.void(planes, types.int64, types.int64, planes.dtype), generate


def prefetch_element(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        prefetch = builder.module.declare_intrinsic(
            "llvm.prefetch", [address.type], ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        )
        # The flags say that the data will be read, that it should stay in every cache, and that it is not code.
        builder.call(prefetch, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.int64), generate


def mark_loop_for_vectors(typing_context: Any) -> Any:
    """Put LLVM's hint on the next branch that is generated, which at the end of a loop's body leads back to its top."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        module = builder.module
        hint = module.add_metadata(["llvm.loop.vectorize.enable", ir.IntType(1)(1)])
        loop = ir.MDValue(module, [], name=str(len(module.metadata)))
        loop.operands = (loop, hint)  # A loop's metadata must begin with itself.

        def branch_with_hint(target: Any) -> Any:
            del builder.branch
            branch = builder.branch(target)
            branch.set_metadata("llvm.loop", loop)
            return branch

        builder.branch = branch_with_hint

    return types.void(), generate


def kernel_of_class(typing_context: Any, record: Any, name: Any) -> Any:
    """Look the kernel up while the caller is compiled. A kernel's type is all that a call needs, so it has no value."""
    if not isinstance(name, types.StringLiteral):
        return None
    kernel_type = getattr(record.instance_class, name.literal_value)._numba_type_
    return kernel_type(record, name), lambda context, builder, signature, arguments: context.get_dummy_value()


def flatten_coordinates(typing_context: Any, shape: Any, coordinates: Any) -> Any:
    """Unroll the loop over the axes, since a kernel cannot loop over a tuple that mixes integers and bools."""
    if len(shape) != len(coordinates):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index = ir.IntType(64)(0)
        for axis in range(len(shape)):
            size = context.cast(builder, builder.extract_value(arguments[0], axis), shape[axis], types.int64)
            place = context.cast(builder, builder.extract_value(arguments[1], axis), coordinates[axis], types.int64)
            index = builder.add(builder.mul(index, size), place)
        return index

    return types.int64(shape, coordinates), generate
