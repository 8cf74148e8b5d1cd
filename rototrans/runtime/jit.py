"""Compiled kernels, kept in the user's cache folder.

numba's own cache notices a change only in the kernel's own file, and fails or crashes on a full
disk or a damaged entry. So kernels go where `recall` and `remember` keep everything else.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, ccallback, compiler, runtime, serialize, sigutils

from rototrans.runtime.cache import code_digest, recall_bytes, remember_bytes


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with the GIL released and the machine code cached."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = _MachineCode(function, options)
        return dispatcher

    return compiled


def c_function(signature: Any, function: Callable[..., Any]) -> Any:
    """`numba.cfunc` with the machine code cached."""
    callback: Any = ccallback.CFunc(function, sigutils.normalize_signature(signature), {}, {})
    callback._cache = _MachineCode(function, {"cfunc": True})
    callback.compile()
    return callback


class _MachineCode(caching.NullCache):
    """One entry for each signature and kind of processor, valid for one state of the code."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @cached_property
    def _origin(self) -> bytes:
        parts = [sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK]
        parts += [self._options, *_ingredients(self._function, set())]
        return hashlib.sha256(repr(parts).encode()).digest()

    def _key(self, signature: Any, codegen: Any) -> str:
        function = self._function
        closure = [list(_ingredients(c.cell_contents, set())) for c in function.__closure__ or ()]
        place = function.__code__.co_filename, function.__qualname__, closure
        return repr((place, sigutils.normalize_signature(signature), codegen.magic_tuple()))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        entry = recall_bytes("numba", self._key(sig, target_context.codegen()))
        if entry is None or not entry.startswith(self._origin):
            return None
        # Setting up the whole compiler takes longer than many jobs. Machine code needs only the
        # allocator, and the hash's secret if it uses sets or dictionaries.
        runtime.rtsys.initialize(target_context)
        if b"_numba_hashsecret" in entry:
            target_context.refresh()
        parts = pickle.loads(entry[len(self._origin) :])
        return compiler.CompileResult._rebuild(target_context, *parts)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses hold for one process only
            entry = self._origin + serialize.dumps(cres._reduce())
            remember_bytes("numba", self._key(sig, cres.codegen), entry)


def _ingredients(value: Any, seen: set[Any]) -> Iterator[Any]:
    """What numba compiles in for `value`: constants, and functions with all that they name."""
    options = getattr(value, "targetoptions", None)
    value = getattr(value, "py_func", value)
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, ModuleType):
        if value.__name__.startswith("rototrans."):
            yield code_digest(Path(str(value.__file__)))
    elif isinstance(value, tuple):
        yield from (list(_ingredients(part, seen)) for part in value)
    elif isinstance(value, FunctionType) and value not in seen:
        seen.add(value)
        yield options, list(_ingredients(value.__defaults__, seen))
        for cell in value.__closure__ or ():
            yield from _ingredients(cell.cell_contents, seen)
        codes = [value.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            yield code.co_code, code.co_names, code.co_varnames, constants
            for name in code.co_names:
                yield from _ingredients(value.__globals__.get(name), seen)
    elif isinstance(value, type | np.ufunc | np.dtype | numba.types.Type) or np.isscalar(value):
        yield value, getattr(value, "_fields", None)
