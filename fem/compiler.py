"""Compiling UFL, with the machine code kept in the user's cache folder."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import dolfinx
import numpy as np
import ufl

from rototrans.fem.terms import Expr
from rototrans.runtime.cache import locked_cache, scratch_folder


def expression(value: Expr, points: np.ndarray) -> dolfinx.fem.Expression:
    """`value` at these points of the reference cell."""
    return _compiled(lambda **options: dolfinx.fem.Expression(value, points, **options))


def form(value: ufl.Form) -> dolfinx.fem.Form:
    return _compiled(partial(dolfinx.fem.form, value))


def _compiled[T](build: Callable[..., T]) -> T:
    with locked_cache("forms") as folder:
        _drop_unfinished(folder)
        try:
            result = build(jit_options=_options(folder))
        except Exception:  # the entry is damaged, or the disk filled up; a true fault comes again
            result = build(jit_options=_options(scratch_folder("forms")))
            for marker in scratch_folder("forms").glob("*.c.cached"):
                (folder / marker.name).unlink(missing_ok=True)  # so that the next job rebuilds it
        _drop_unfinished(folder)
        return result


def _drop_unfinished(folder: Path) -> None:
    """FFCx would wait for a file that is unfinished, and loading a cut library ends the process.

    So each library's size is recorded when it is first seen.
    """
    sizes = {
        library.name.partition(".")[0]: library.stat().st_size for library in folder.glob("*.so")
    }
    for source in folder.glob("*.c"):
        marker, record = source.with_suffix(".c.cached"), source.with_suffix(".size")
        size = str(sizes.get(source.stem))
        if marker.exists() and not record.exists():
            record.write_text(size)
        if not marker.exists() or record.read_text() != size:
            for file in (source, marker, record):
                file.unlink(missing_ok=True)


def _options(folder: Path) -> dict[str, Any]:
    return {"cache_dir": folder, "cffi_extra_compile_args": _flags()}


@cache
def _flags() -> list[str]:
    """They are part of the cache's key, so unlike nodes of a cluster can share the folder."""
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    wide = {"AVX2", "X86_V3"} & {*simd.get("baseline", ()), *simd.get("found", ())}
    return ["-O3", "-g0", "-fno-math-errno", *(["-mavx2", "-mfma"] if wide else [])]
