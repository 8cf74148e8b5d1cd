"""Compiled kernels, kept in the user's cache folder."""

from collections.abc import Callable
from typing import Any

import numba

from rototrans.runtime.cache import cache_folder


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with the GIL released and the machine code cached."""
    return lambda function: _cached(numba.njit(cache=True, nogil=True, **options), function)


def c_function(signature: Any, function: Callable[..., Any]) -> Any:
    """`numba.cfunc` with the machine code cached."""
    return _cached(numba.cfunc(signature, cache=True), function)


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    # numba reads the folder when it decorates; the user's own kernels keep theirs.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = theirs or str(cache_folder("numba"))
    try:
        return decorator(function)
    finally:
        numba.config.CACHE_DIR = theirs
