"""The exact solution in the unbounded plane: Fourier integral in (x, y), Fourier series in θ."""

import math
from collections.abc import Callable
from dataclasses import astuple
from functools import partial

import numpy as np

from rototrans.model.grid import Grid
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, SolverError, require_positive
from rototrans.runtime.threads import threadpool_limits
from rototrans.spectral.bands import Blobs, bands
from rototrans.spectral.harmonics import orders, require_order, resolve
from rototrans.spectral.synthesis import add_band

MIN_TOL = 1e-12
MAX_DEPTH = 36.0  # exp(-36) is the rounding error of a double


def spectral_field(
    model: Model, grid: Grid, points: np.ndarray, tol: float, *, backward: bool = False
) -> tuple[np.ndarray, float]:
    """The stationary field [x, y, theta] of `points`, and its estimated relative l2 error.

    `points` are rows of (x, y, theta, weight); a unit weight puts delta/2 on the right-hand side.
    """
    return to_tolerance(partial(stationary_attempt, model, grid, points, backward), tol)


def stationary_attempt(
    model: Model, grid: Grid, points: np.ndarray, backward: bool, depth: float
) -> tuple[np.ndarray, float]:
    """The field but for terms of relative size exp(-depth), and the l2 norm of its error."""
    require_decay(model)
    heaviest, operator = points[:, 3].max(), model.operator.adjoint if backward else model.operator
    blobs = point_blobs(model, points / (1, 1, 1, heaviest), depth)
    # Single precision is twice as quick, where its digits and its range are enough.
    moderate = all(1e-7 < value < 1e7 for value in (model.decay, model.source_width))
    moderate &= max(map(abs, astuple(operator))) < 1e4
    field = np.zeros(grid.shape, np.float32 if depth < 11 and moderate else float)
    errors = [
        add_band(field, grid, band, blobs, partial(resolve, operator))
        for band in bands(operator, blobs, depth)
    ]
    return np.multiply(field, heaviest, dtype=float), heaviest * math.hypot(*errors)


def require_decay(model: Model) -> None:
    """Refuse a model that has no stationary field in the unbounded plane."""
    if model.decay == 0:
        raise InputError(
            "decay is 0: contours that never end return again and again, so the field in the "
            'unbounded plane is infinite; give a decay above 0, or use method="fem"'
        )


def point_blobs(model: Model, points: np.ndarray, depth: float) -> Blobs:
    """The right-hand side, delta/2 for each unit weight, down to harmonics of size exp(-depth)."""
    points = points[points[:, 3] > 0]
    require_order(highest := 2 * math.sqrt(depth + 3) / model.source_angle)
    m = orders(math.ceil(highest))
    shape = np.exp(-((m * model.source_angle) ** 2) / 4) / (4 * np.pi)
    harmonics = points[:, 3:] * shape * np.exp(-1j * points[:, 2:3] * m)
    return Blobs(points[:, :2], harmonics, model.source_width)


@threadpool_limits.wrap(1)  # the matrices are small, and threads that wait for them spin
def to_tolerance(
    attempt: Callable[[float], tuple[np.ndarray, float]],
    tol: float,
    margin: float = 1.0,
    why_faint: str = "almost no contour reaches it; move the grid to the points, or raise sigma",
) -> tuple[np.ndarray, float]:
    """Deepen `attempt(depth) -> (field, absolute error)` until the relative error is below tol."""
    if not MIN_TOL <= require_positive("tol", tol) < 1:
        raise InputError(f"tol must be at least {MIN_TOL} and below 1; got {tol}")
    depth = max(margin - math.log(tol), 5.0)
    while True:
        field, error = attempt(depth)
        size = float(np.linalg.norm(field.ravel()))
        if error < tol * size:
            return field, error / size
        if depth >= MAX_DEPTH:
            raise SolverError(f"the field is too faint to compute to tol {tol:g}: {why_faint}")
        missing = math.log(error / (tol * size)) if size else MAX_DEPTH
        depth = min(depth + 1.2 * missing + 0.7, MAX_DEPTH)
