"""The source and sink fields by finite elements, on a mesh that is adapted to their product."""

import numpy as np

from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.parallel import Comm
from rototrans.runtime.progress import Progress
from rototrans.solvers.request import Request, start_finite_elements


def fem_fields(
    model: Model,
    grid: Grid,
    sources: np.ndarray,
    sinks: np.ndarray,
    tol: float,
    comm: Comm,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The two fields, and the estimated relative l2 error of their product. Collective."""
    comm = start_finite_elements(comm)
    from rototrans.solvers.adaptive import adapt
    from rototrans.solvers.problem import pose
    from rototrans.solvers.studies import Stationary

    # With a decay the walls do not show, and Neumann's are the quicker.
    request = Request(model, grid, "neumann" if model.decay else "open", tol)
    problems = pose(request, {"forward": sources, "backward": sinks})
    outcome = adapt(problems, Stationary(product=True), comm, progress)
    fields = [field for one in outcome.rounds for field in one.fields.values()]
    forward, backward = ((field.table[0] @ field.basis).reshape(grid.shape) for field in fields)
    return forward, backward, float(outcome.errors[0])
