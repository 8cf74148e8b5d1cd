"""The fitted model by finite elements, beside the histogram."""

from dataclasses import replace
from typing import Any

import numpy as np

from rototrans.fitting.bins import Bins
from rototrans.fitting.comparison import Comparison
from rototrans.fitting.estimate import background_under
from rototrans.fitting.measurement import as_measured, finer
from rototrans.fitting.options import PROTOCOLS
from rototrans.fitting.result import Fit
from rototrans.solvers.solution import Solution
from rototrans.solvers.stationary import solve


def solve_fitted(fit: Fit, **options: Any) -> tuple[Solution, Fit]:
    """The solution of `fit.model` on the fit's grid, and the fit with it among its rivals.

    Only the scale and the background are fitted to the solution. Collective.

    Args:
        options: Those of `solve`.
    """
    grid, polarity = fit.grid, bool(fit.settings["polarity"])
    if PROTOCOLS[fit.settings["protocol"]].literal and fit.settings["method"] == "fem":
        solution = solve(fit.model, grid=grid, **options)
        field = solution.total.values
        field = field if polarity else field + np.roll(field, grid.angles // 2, axis=-1)
    else:
        fine = solve(fit.model, grid=finer(grid), **options)
        boxes = bool(fit.settings["counting"])
        field = as_measured(fine.total.values, grid, fit.measured, boxes, polarity)
        theta = fit.density["theta"]
        forward, backward = (
            part.sel(theta=theta, method="nearest").assign_coords(theta=theta)
            for part in (fine.forward, fine.backward)
        )
        solution = replace(fine, forward=forward, backward=backward)
    return solution, replace(fit, rivals=fit.rivals | {"finite_elements": _beside(fit, field)})


def _beside(fit: Fit, field: np.ndarray) -> Comparison:
    bins = Bins(fit.grid, fit.weights.values, fit.settings["background"])
    pattern, data = (bins.contrast(bins.fold(values)) for values in (field, fit.density.values))
    contour = fit.contour.copy(data=field * (pattern @ data) / (pattern @ pattern))
    background = background_under(fit.density, contour.values, bins)
    return Comparison(fit.density, fit.weights, contour, background, fit.measured, fit.pixel_size)
