"""`solve` by finite elements."""

import numpy as np

from rototrans.runtime.atomic import PathLike
from rototrans.runtime.parallel import Comm, on_root, together
from rototrans.runtime.progress import Progress
from rototrans.solvers.adaptive import adapt, exclusive
from rototrans.solvers.fem_solution import FemSolution
from rototrans.solvers.forcing import Sources
from rototrans.solvers.problem import DIRECTIONS, pose
from rototrans.solvers.request import Request
from rototrans.solvers.solution import Solution
from rototrans.solvers.studies import Stationary


def solve_by_elements(
    request: Request, sources: Sources, mesh: PathLike | None, comm: Comm, progress: Progress
) -> Solution:
    """Collective."""
    cells, study = None, Stationary()
    if mesh is not None:
        from rototrans.meshes.exchange import read_mesh

        cells = on_root(comm, lambda: read_mesh(mesh))
    with together(comm), exclusive():  # the user's functions may fail on one rank only
        problems = pose(request, dict.fromkeys(DIRECTIONS, sources), cells)
    outcome = adapt(problems, study, comm, progress, cells)
    fields = [field for one in outcome.rounds for field in one.fields.values()]
    return Solution.on_grid(
        request.model,
        request.grid,
        np.array([field.table[0] @ field.basis for field in fields]),
        outcome.rounds[0].system.floating,
        error_estimate=float(outcome.errors[0]),
        method="fem",
        boundary=request.boundary,
        tol=request.tol,
        term=outcome.rounds[0].term,
        _fem=FemSolution(request, sources, outcome, study, comm),
    )
