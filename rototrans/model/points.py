"""Sources of the equation: weighted, oriented points, each blurred by the model's Gaussian."""

import numpy as np
from numpy.typing import ArrayLike

from rototrans.model.group import wrap_angle
from rototrans.runtime.errors import InputError, LimitError

MAX_POINTS = 100_000
ORIGIN = ((0.0, 0.0, 0.0),)


def oriented_points(rows: ArrayLike, name: str = "source") -> np.ndarray:
    """Check rows of (x, y, theta) or (x, y, theta, weight); return them with all four columns."""
    expected = f"{name} must be one or more rows of (x, y, theta) or (x, y, theta, weight)"
    try:
        points = np.array(rows, dtype=float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}: {error}") from None
    if points.ndim != 2 or points.shape[1] not in (3, 4) or not len(points):
        raise InputError(f"{expected}; got shape {points.shape}")
    if len(points) > MAX_POINTS:
        raise LimitError(f"{name} has {len(points):,} points, over the limit of {MAX_POINTS:,}")
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise InputError(f"{name}: row {np.argmin(finite)} holds a value that is not finite")
    if points.shape[1] == 3:
        points = np.column_stack([points, np.ones(len(points))])
    if points[:, 3].min() < 0 or points[:, 3].max() == 0:
        raise InputError(f"{name}: weights must be 0 or more, and not all 0")
    points[:, 2] = wrap_angle(points[:, 2])
    return points
