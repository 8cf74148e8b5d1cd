"""The source and sink fields by finite elements, on one mesh that is adapted to their product."""

import math
from dataclasses import replace

import numpy as np

from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.parallel import Comm
from rototrans.runtime.progress import Progress
from rototrans.solvers.forcing import Source
from rototrans.solvers.problem import Problem
from rototrans.solvers.stationary import finite_elements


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
    adaptive, comm = finite_elements("adaptive", comm)
    # The mesher thinks in pixels, so lengths are counted in source widths from the grid's corner.
    unit, corner = model.source_width, np.array([grid.x[0], grid.y[0], 0, 0])
    model = model.in_units_of(unit)
    step = grid.step / unit
    x, y = ((0, (count - 0.5) * step) for count in grid.shape[:2])
    grid = Grid(x, y, step, grid.angles)
    sources, sinks = ((points - corner) / (unit, unit, 1, 1) for points in (sources, sinks))
    # A path that the open walls lose would have had to cross the margin twice.
    margin = model.operator.reach(-math.log(tol)) / 2 if model.decay else None
    problem = replace(
        Problem.pose(model, grid, "open", np.vstack([sources, sinks]), margin),
        sources=(Source.of_points(model, sources), Source.of_points(model, sinks).reversed()),
        product=True,
    )
    budget = adaptive.Budget.of(None, comm)
    with adaptive.exclusive():
        attempt = adaptive.adapt(problem, np.array([model.sigma]), tol, budget, comm, progress)
    forward, backward = (
        (view.table[0] @ view.fields).reshape(grid.shape) / unit for view in attempt.views
    )
    return forward, backward, float(attempt.errors[0])
