"""A problem as ordinary UFL forms, for users to read, assemble or extend."""

from dataclasses import dataclass, replace
from functools import cached_property

import basix.ufl
import dolfinx
import numpy as np
import ufl
from scipy.sparse import block_array, csr_array

from rototrans.fem import compiler
from rototrans.fem.assembly import assembled, load_degree
from rototrans.fem.forms import MASS, NOTHING, Forms, Part
from rototrans.fem.spaces import PeriodicSpace, to_dolfinx, within
from rototrans.meshes.tetrahedra import Tetrahedra
from rototrans.solvers.poles import Poles
from rototrans.solvers.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class WeakForm:
    """Find p in `space`, equal on the two theta faces, with a(p, v) = L(v) for every such v.

    With alpha below 2 there are more unknown functions in the same space, one for each pole.

    Attributes:
        blocks: The bilinear forms, indexed [equation][unknown]; None where there is none.
        L: The linear form of the first equation. The others have none.
    """

    blocks: list[list[ufl.Form | None]]
    L: ufl.Form
    _periodic: PeriodicSpace

    @property
    def a(self) -> ufl.Form:
        """The form of p in the first equation: for alpha = 2, the whole bilinear form."""
        return self.blocks[0][0]

    @property
    def space(self) -> dolfinx.fem.FunctionSpace:
        return self._periodic.plain

    @property
    def glue(self) -> csr_array:
        """The matrix that takes one function's unknowns to its degrees of freedom in `space`."""
        return self._periodic.glue

    @cached_property
    def matrix(self) -> csr_array:
        """glueᵀ × DOLFINx's assembly × glue, for each block."""
        rows = [[form and assembled(form, self._periodic) for form in row] for row in self.blocks]
        return block_array(rows, format="csr")

    @cached_property
    def load(self) -> np.ndarray:
        """The right-hand side that goes with `matrix`."""
        first = self.glue.T @ dolfinx.fem.assemble_vector(compiler.form(self.L)).array
        return np.pad(first, (0, len(first) * (len(self.blocks) - 1)))


def weak_form(problem: Problem, mesh: Tetrahedra, poles: Poles | None) -> WeakForm:
    equation, degree = problem.equation, problem.request.degree
    space, operator = PeriodicSpace(to_dolfinx(mesh), degree, mesh.half), equation.operator

    def forms(part: Part) -> Forms:
        return Forms(space.plain, equation.term, equation.backward).set(equation, part)

    def piece(decay: float, diffusion: float = 0.0, upwinded: bool = False) -> ufl.Form:
        return forms(
            Part(replace(NOTHING, decay=decay, diffusion=diffusion), False, upwinded)
        ).cells()

    rates = np.zeros(0) if poles is None else operator.diffusion * poles.rates
    if poles is not None:
        operator = replace(
            operator, decay=operator.decay + rates.sum(), diffusion=operator.diffusion * poles.tail
        )
    own = forms(Part(operator, rest=True))
    a = own.cells() + own.open_walls() if equation.boundary == "open" else own.cells()
    blocks = [[a, *(piece(-rate, upwinded=True) for rate in rates)]]
    for number, width in enumerate(() if poles is None else poles.widths):
        blocks.append(
            [piece(-1), *(piece(1, width**-2) if i == number else None for i in range(len(rates)))]
        )

    rule = basix.ufl.quadrature_element("tetrahedron", degree=load_degree(degree))
    source = dolfinx.fem.Function(dolfinx.fem.functionspace(space.mesh, rule), name="source")
    points = within(space.corners, rule.custom_quadrature()[0]).reshape(-1, 3)
    source.x.array[source.function_space.dofmap.list.ravel()] = problem.forcing.density(points)
    return WeakForm(blocks, forms(MASS).load(source), space)
