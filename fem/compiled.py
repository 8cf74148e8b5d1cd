"""The forms as machine code: compiled once for each degree, for any mesh and any parameters."""

from dataclasses import dataclass
from functools import cache

import basix.ufl
import dolfinx
import ufl
from filelock import FileLock
from mpi4py import MPI
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

from rototrans.fem import forms
from rototrans.fem.spaces import lagrange
from rototrans.model.cache import cache_folder


@dataclass(frozen=True)
class Compiled:
    """The two forms, and the placeholders in them that an assembly fills."""

    operator: dolfinx.fem.forms.CompiledForm
    load: dolfinx.fem.forms.CompiledForm
    constant: ufl.Constant
    source: ufl.Coefficient


@cache
def compiled(degree: int) -> Compiled:
    mesh = ufl.Mesh(lagrange(1, (3,)))
    space = ufl.FunctionSpace(mesh, lagrange(degree))
    p, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    coefficients = forms.Coefficients(mesh, degree)
    # The source is sharper than the solution, so it gets a finer rule than the operator.
    rule = basix.ufl.quadrature_element("tetrahedron", degree=2 * degree + 3)
    source = ufl.Coefficient(ufl.FunctionSpace(mesh, rule))
    return Compiled(
        _compile(forms.operator(p, v, coefficients, degree)),
        _compile(forms.load(source, v, coefficients)),
        coefficients.constant,
        source,
    )


def _compile(form: ufl.Form) -> dolfinx.fem.forms.CompiledForm:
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
        options = {"cache_dir": folder, "cffi_extra_compile_args": flags}
        return dolfinx.fem.compile_form(MPI.COMM_SELF, form, jit_options=options)
