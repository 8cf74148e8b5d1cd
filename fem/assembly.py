"""The matrix and the load vectors of the forms, on one periodic space."""

from collections.abc import Callable

import dolfinx
import dolfinx.fem.petsc
import numpy as np
from petsc4py import PETSc

from rototrans.fem.compiled import compiled
from rototrans.fem.forms import SCALARS
from rototrans.meshes.box import Box
from rototrans.meshes.tetrahedra import CLOSE
from rototrans.model.parallel import together
from rototrans.model.parameters import Model

Density = Callable[[np.ndarray], np.ndarray]
"""A source: its value at each row (x, y, theta)."""


class Assembler:
    """Assembles for `model`, whose sigma also sets the upwinding. Every method is collective."""

    def __init__(
        self, space: dolfinx.fem.FunctionSpace, model: Model, box: Box, boundary: str
    ) -> None:
        self.space, self.mesh = space, space.mesh
        with together(self.mesh.comm):
            self._forms = compiled(space.ufl_element().degree)
        self._scalars = {
            "frozen_diffusion": model.diffusion,
            "decay": model.decay,
            "neumann": float(boundary == "neumann"),
            "margin": max(box.margin, CLOSE),
            **dict(zip(("x_low", "y_low", "x_high", "y_high"), (*box.low, *box.high), strict=True)),
        }

    def matrix(self, diffusion: float) -> PETSc.Mat:
        """The operator at D = `diffusion`, in which it is affine. The caller destroys it."""
        form = self._bind(self._forms.operator, [self.space, self.space], {}, diffusion)
        matrix = dolfinx.fem.petsc.assemble_matrix(form)
        matrix.assemble()
        return matrix

    def loads(self, densities: list[Density]) -> np.ndarray:
        """This rank's part of the load vector of each source."""
        rule = self._forms.source.ufl_element()
        source = dolfinx.fem.Function(dolfinx.fem.functionspace(self.mesh, rule))
        form = self._bind(self._forms.load, [self.space], {self._forms.source: source}, 0.0)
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

    def _bind(
        self, form: dolfinx.fem.forms.CompiledForm, spaces: list, functions: dict, diffusion: float
    ) -> dolfinx.fem.Form:
        scalars = self._scalars | {"diffusion": diffusion}
        constant = dolfinx.fem.Constant(self.mesh, np.array([scalars[name] for name in SCALARS]))
        constants = {self._forms.constant: constant}
        return dolfinx.fem.create_form(form, spaces, self.mesh, {}, functions, constants)
