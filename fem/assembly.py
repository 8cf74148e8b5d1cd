"""The matrix and the load vectors of the forms, on one periodic space."""

from collections.abc import Callable
from contextlib import ExitStack

import dolfinx
import dolfinx.fem.petsc
import numpy as np
from petsc4py import PETSc
from scipy.sparse import csc_array, csr_array

from rototrans.fem.compiled import compiled
from rototrans.fem.forms import SCALARS
from rototrans.fem.spaces import global_numbers
from rototrans.meshes.box import Box
from rototrans.meshes.tetrahedra import CLOSE
from rototrans.model.parameters import Model
from rototrans.runtime.parallel import together

Density = Callable[[np.ndarray], np.ndarray]
"""A source: its value at each row (x, y, theta)."""


class Assembler:
    """Assembles for `model`, whose sigma also sets the upwinding. Every method is collective."""

    def __init__(
        self,
        space: dolfinx.fem.FunctionSpace,
        model: Model,
        box: Box,
        boundary: str,
        direction: int,
    ) -> None:
        self.space, self.mesh = space, space.mesh
        with together(self.mesh.comm):
            self._forms = compiled(space.ufl_element().degree)
        self._scalars = {
            "frozen_diffusion": model.diffusion,
            "decay": model.decay,
            "direction": float(direction),
            "neumann": float(boundary == "neumann"),
            "margin": max(box.margin, CLOSE),
            **dict(zip(("x_low", "y_low", "x_high", "y_high"), (*box.low, *box.high), strict=True)),
        }

    def matrix(self, diffusion: float) -> PETSc.Mat:
        """The operator at D = `diffusion`, in which it is affine. The caller destroys it."""
        cells = self._forms.cell_matrices(self.space, self._constant(diffusion))
        matrix = _summed(self.space, cells)
        if not self._scalars["neumann"]:
            with together(self.mesh.comm):
                inflow = self._forms.inflow
            constants = {self._forms.constant: self._constant(diffusion)}
            form = dolfinx.fem.create_form(inflow, [self.space] * 2, self.mesh, {}, {}, constants)
            walls = dolfinx.fem.petsc.assemble_matrix(form)
            walls.assemble()
            matrix.axpy(1, walls, matrix.Structure.SUBSET_NONZERO_PATTERN)
            walls.destroy()
        return matrix

    def loads(self, densities: list[Density]) -> np.ndarray:
        """This rank's part of the load vector of each source."""
        rule = self._forms.source.ufl_element()
        source = dolfinx.fem.Function(dolfinx.fem.functionspace(self.mesh, rule))
        bound = {self._forms.source: source}, {self._forms.constant: self._constant(0.0)}
        form = dolfinx.fem.create_form(self._forms.load, [self.space], self.mesh, {}, *bound)
        corners = self.mesh.geometry.x[self.mesh.geometry.dofmaps[0]]
        points = corners[:, :1] + rule.custom_quadrature()[0] @ (corners[:, 1:] - corners[:, :1])
        loads = []
        for density in densities:
            with together(self.mesh.comm):
                values = density(points.reshape(-1, 3))
            source.x.array[source.function_space.dofmap.list.ravel()] = values
            vector = dolfinx.fem.assemble_vector(form)
            vector.scatter_reverse(dolfinx.la.InsertMode.add)
            loads.append(vector.array[: self.space.dofmap.index_map.size_local])
        return np.array(loads)

    def _constant(self, diffusion: float) -> dolfinx.fem.Constant:
        scalars = self._scalars | {"diffusion": diffusion}
        return dolfinx.fem.Constant(self.mesh, np.array([scalars[name] for name in SCALARS]))


def _summed(space: dolfinx.fem.FunctionSpace, cells: np.ndarray) -> PETSc.Mat:
    """The sum of the cells' matrices, as a sparse product: quicker than inserting each."""
    dofs, index = space.dofmap.list, space.dofmap.index_map
    numbers = global_numbers(space).astype(PETSc.IntType)
    size, rows = len(numbers), np.arange(dofs.size + 1, dtype=np.int32)
    columns = np.repeat(dofs, dofs.shape[1], axis=0).ravel()
    stacked = csr_array((cells.ravel(), columns, rows * dofs.shape[1]), (dofs.size, size))
    gather = csc_array((np.ones(dofs.size), dofs.ravel(), rows), (size, dofs.size)).tocsr()
    local = (gather @ stacked).tocsc().tocsr()  # the round trip sorts the rows
    with ExitStack() as cleanup:
        mapping = PETSc.LGMap().create(numbers, comm=space.mesh.comm)
        layout = (index.size_local, index.size_global)
        parts = PETSc.Mat().createIS((layout, layout), 1, mapping, mapping, space.mesh.comm)
        part = PETSc.Mat().createAIJWithArrays(
            size, (local.indptr, local.indices, local.data), comm=PETSc.COMM_SELF
        )
        for thing in (mapping, part, parts):
            cleanup.callback(thing.destroy)
        parts.setISLocalMat(part)
        parts.assemble()
        return parts.convert("aij", PETSc.Mat())
