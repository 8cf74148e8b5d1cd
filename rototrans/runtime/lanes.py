"""A value for numba kernels that holds `WIDTH` words of 32 bits, and takes &, |, ^, << and >>.

numba vectorises only innermost loops, and none that reads at many places. With these a kernel keeps
vectors in registers across a loop. LLVM maps them to whatever the processor has.
No index is checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

# One register's worth. The processor's features are in the key of each cached kernel too.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8
_VECTOR = ir.VectorType(ir.IntType(32), WIDTH)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, words: Any, index: Any) -> Any:
    """words.flat[index : index + WIDTH], of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(words, types.intp), emit


@intrinsic
def store(_: Any, words: Any, index: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(words, types.intp, _LANES), emit


@intrinsic
def spread(_: Any, word: Any) -> Any:
    """The same word in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _VECTOR(None))

    return _LANES(types.uint32), emit


@intrinsic
def some(_: Any, value: Any) -> Any:
    """Whether any bit is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.icmp_unsigned("!=", arguments[0], _VECTOR(None))
        mask = builder.bitcast(flags, ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(_LANES), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _LANES(left, right), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None

    overload(operation)(choose)


for _name, _instruction in {
    "and_": "and_",
    "or_": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "lshr",
}.items():
    _define(getattr(operator, _name), _instruction)
