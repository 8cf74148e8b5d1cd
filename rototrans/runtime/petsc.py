"""The build of PETSc that the finite elements need."""

import numpy as np

from rototrans.runtime.errors import MissingDependencyError


def require_real_petsc() -> None:
    """Refuse a PETSc whose scalars are not real and of double precision."""
    from petsc4py import PETSc

    if (scalar := np.dtype(PETSc.ScalarType)) != np.float64:
        build = "complex" if scalar.kind == "c" else "real"
        raise MissingDependencyError(
            f"this PETSc is a {build} build ({scalar}), and the finite elements need a real one in "
            "double precision: conda install -c conda-forge 'petsc=*=real*', or set PETSC_ARCH"
        )
