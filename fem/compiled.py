"""The forms as machine code: compiled once for each degree, for any mesh and any parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import basix.ufl
import dolfinx
import numpy as np
import ufl
from filelock import FileLock
from mpi4py import MPI
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

from rototrans.fem import forms
from rototrans.fem.spaces import lagrange
from rototrans.runtime.cache import cache_folder


class Compiled:
    """The forms of one degree.

    The cell integral is kept as two factors, whose product is a cell's matrix. BLAS multiplies
    them several times faster than FFCx's code for the whole form, which takes each pair of a test
    and a trial derivative in turn.

    Attributes:
        tests: weight × (v, ∇v) on the reference cell, indexed [v, (point, component)].
        trials: |det J| (s, J⁻¹F) at the same points, as a compiled expression in p.
        constant: The placeholder for the equation's scalars.
        source: The placeholder for the load's source, at the points of its own rule.
    """

    def __init__(self, degree: int) -> None:
        mesh = ufl.Mesh(lagrange(1, (3,)))
        space = ufl.FunctionSpace(mesh, lagrange(degree))
        p, v = ufl.TrialFunction(space), ufl.TestFunction(space)
        coefficients = forms.Coefficients(mesh, degree)
        self.constant, self._inflow = (
            coefficients.constant,
            forms.inflow(p, v, coefficients, degree),
        )

        points, weights = basix.make_quadrature(basix.CellType.tetrahedron, 2 * degree)
        table = lagrange(degree).basix_element.tabulate(1, points)[..., 0] * weights[:, None]
        self.tests = table.transpose(2, 1, 0).reshape(table.shape[2], -1)
        scalar, flux = forms.interior(v, coefficients)  # an expression's argument is number 0
        pulled_back = ufl.as_vector([scalar, *ufl.JacobianInverse(mesh) * flux])
        trials = abs(ufl.JacobianDeterminant(mesh)) * pulled_back
        # The source is sharper than the solution, so it gets a finer rule than the operator.
        rule = basix.ufl.quadrature_element("tetrahedron", degree=2 * degree + 3)
        self.source = ufl.Coefficient(ufl.FunctionSpace(mesh, rule))
        with _compiler() as options:
            self.trials, self._module, _ = dolfinx.jit.ffcx_jit(
                MPI.COMM_SELF, (trials, points), {"scalar_type": np.float64}, options
            )
            load = forms.load(self.source, v, coefficients)
            self.load = dolfinx.fem.compile_form(MPI.COMM_SELF, load, jit_options=options)

    @cached_property
    def inflow(self) -> dolfinx.fem.forms.CompiledForm:
        with _compiler() as options:
            return dolfinx.fem.compile_form(MPI.COMM_SELF, self._inflow, jit_options=options)

    def cell_matrices(
        self, space: dolfinx.fem.FunctionSpace, constant: dolfinx.fem.Constant
    ) -> np.ndarray:
        """The cell integral, indexed [cell, v, p]."""
        ffi, cpp = self._module.ffi, dolfinx.cpp.fem
        expression = cpp.create_expression_float64(
            ffi.cast("uintptr_t", ffi.addressof(self.trials)),
            [],
            [constant._cpp_object],
            [],
            space._cpp_object,
        )
        count, size = space.dofmap.list.shape
        matrices, constants = np.empty((count, size, size)), cpp.pack_constants(expression)
        for start in range(0, count, 16):  # few enough cells to stay in the processor's cache
            cells = np.arange(start, min(start + 16, count), dtype=np.int32)
            trials = np.zeros((len(cells), self.tests.shape[1], size))
            none = np.empty((len(cells), 0))
            cpp.tabulate_expression(
                trials, expression, constants, none, space.mesh._cpp_object, cells
            )
            np.matmul(self.tests, trials, out=matrices[start : start + 16])
        return matrices


compiled = cache(Compiled)


@contextmanager
def _compiler() -> Iterator[dict[str, Any]]:
    """FFCx's options, and the sole use of its cache folder."""
    folder = cache_folder("forms")
    # The flags are part of the cache's key, so unlike nodes of a cluster can share the folder.
    flags = ["-O3", "-g0", "-fno-math-errno"]
    if cpu_features.get("AVX2") and cpu_features.get("FMA3"):
        flags += ["-mavx2", "-mfma"]
    with FileLock(folder / "lock", mode=0o666):
        # FFCx would wait for an unfinished file. Under the lock, it can only be a killed job's.
        for source in folder.glob("*.c"):
            if not source.with_suffix(".c.cached").exists():
                source.unlink()
        yield {"cache_dir": folder, "cffi_extra_compile_args": flags}
