"""The LLVM instructions of the functions in `lanes`. They have the same form as those in `intrinsics`."""

# Numba's type stubs leave out the parts that define a new type.
# mypy: disable-error-code="misc, no-untyped-call, untyped-decorator"

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

LANES = 32

_INDEX = ir.IntType(32)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"lanes({element})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


_FLOATS = _LanesType(types.float32)
_INTEGERS = _LanesType(types.int16)


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    """A pointer to the vector that begins at `start`."""
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _call(builder: Any, name: str, result_type: Any, arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments, fastmath=fastmath)


def load(typing_context: Any, values: Any, start: Any) -> Any:
    if values.layout != "C" or values.dtype not in (types.int8, types.float32):
        return None
    result = _FLOATS if values.dtype == types.float32 else _INTEGERS

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_address(context, builder, values, *arguments), align=1)
        return loaded if result == _FLOATS else builder.sext(loaded, context.get_value_type(_INTEGERS))

    return result(values, types.int64), generate


def store(typing_context: Any, values: Any, start: Any, lanes: Any) -> Any:
    if values.layout != "C" or values.dtype != lanes.element:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, first, vector = arguments
        builder.store(vector, _address(context, builder, values, array, first), align=1)

    return types.void(values, types.int64, lanes), generate


def broadcast(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        in_first_lane = builder.insert_element(_FLOAT_VECTOR(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(in_first_lane, in_first_lane, ir.VectorType(_INDEX, LANES)(None))

    return _FLOATS(types.float32), generate


def to_float(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0] if lanes == _FLOATS else builder.sitofp(arguments[0], _FLOAT_VECTOR)

    return _FLOATS(lanes), generate


def add(typing_context: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments) if first == _FLOATS else builder.add(*arguments)

    return first(first, first), generate


def multiply(typing_context: Any, first: Any, second: Any) -> Any:
    return _FLOATS(_FLOATS, _FLOATS), lambda context, builder, signature, arguments: builder.fmul(*arguments)


def multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", _FLOAT_VECTOR, arguments)

    return _FLOATS(_FLOATS, _FLOATS, _FLOATS), generate


def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _FLOATS(_FLOATS, _FLOATS), generate


def where_positive(typing_context: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], _FLOAT_VECTOR(None)), *arguments[1:])

    return _FLOATS(_FLOATS, _FLOATS, _FLOATS), generate


def total(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", ir.FloatType(), [start, *arguments], fastmath=("reassoc",))

    return types.float32(_FLOATS), generate


def positive(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_positive = builder.fcmp_ordered(">", arguments[0], _FLOAT_VECTOR(None))
        return builder.zext(builder.bitcast(is_positive, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_FLOATS), generate
