"""Upwind time stepping, the usual way to these fields. It is here to compare against."""

import math

import numpy as np

from rototrans.model.grid import Grid
from rototrans.model.group import wrap_angle
from rototrans.model.parameters import Model


def sampled_source(model: Model, grid: Grid, points: np.ndarray) -> np.ndarray:
    """delta/2 on the grid, for rows of (x, y, theta, weight)."""
    x, y, theta = (axis[:, None] - points[:, i] for i, axis in enumerate(grid.axes))
    w, a = model.source_width, model.source_angle
    factors = (
        np.exp(-((x / w) ** 2)),
        np.exp(-((y / w) ** 2)),
        np.exp(-((wrap_angle(theta) / a) ** 2)),
    )
    weights = points[:, 3] / (2 * np.pi**1.5 * w**2 * a)
    return np.einsum("xp,yp,tp,p->xyt", *factors, weights, optimize=True)


def upwind_integral(
    model: Model, grid: Grid, start: np.ndarray, steps: int, skip: int = 0
) -> np.ndarray:
    """∫ p dt from step `skip` to `steps`, each of one grid step, from p = start[x, y, theta].

    This is the scheme of Williams and Jacobs (1997): upwind differences along x and then y, and an
    explicit step in θ. It works in single precision, and in place on one angle at a time.
    """
    theta, dt = grid.axes[2], grid.step
    mixing = model.diffusion * dt / (theta[1] - theta[0]) ** 2
    ring = np.eye(len(theta))
    substeps = int(2 * mixing) + 1
    spread = ring + mixing / substeps * (np.roll(ring, 1, 0) + np.roll(ring, -1, 0) - 2 * ring)
    spread = np.linalg.matrix_power(spread, substeps) * np.exp(-model.decay * dt)
    spread = spread.astype(np.float32)
    # A border of zeros lets nothing in. The floor keeps numbers out of the slow, subnormal range.
    padded = np.pad(start.transpose(2, 0, 1) / start.max(), ((0, 0), (1, 1), (1, 1)))
    p = np.ascontiguousarray(padded, np.float32)
    flat, other = p.reshape(len(theta), -1), np.empty((len(theta), p[0].size), np.float32)
    total, change, width = np.zeros_like(flat), np.empty(p[0].size, np.float32), p.shape[2]
    for step in range(steps):
        if step == skip:
            total += flat / 2  # the trapezoid rule
        for plane, angle in zip(flat, theta, strict=True):
            plane += 1e-18
            for speed, stride in ((np.cos(angle), width), (np.sin(angle), 1)):
                here = plane[width:-width]
                behind = width - stride if speed > 0 else width + stride
                np.subtract(plane[behind : behind + len(here)], here, out=change[: len(here)])
                change[: len(here)] *= abs(float(speed))
                here += change[: len(here)]
            plane[::width] = plane[width - 1 :: width] = plane[:width] = plane[-width:] = 0
        flat, other = np.matmul(spread, flat, out=other), flat
        if step >= skip:
            total += flat
    return total.reshape(p.shape)[:, 1:-1, 1:-1].transpose(1, 2, 0) * (dt * start.max())


def power_method(
    b: np.ndarray, model: Model, cutoff: float, angles: int, tol: float, most: int
) -> tuple[float, np.ndarray, int]:
    """The slides' iteration s ← Q s / |s| on the pixels of b[x, y], with P by upwind steps.

    Returns the eigenvalue, the field c[x, y, theta], and the number of iterations: `most`, or as
    many as bring the relative change in s below `tol`.
    """
    grid = Grid((0, b.shape[0] - 1), (0, b.shape[1] - 1), 1, angles)
    root, skip = np.sqrt(b)[..., None], round(cutoff)
    steps = skip + math.ceil(-math.log(tol) / model.decay)
    s, change, iterations = np.broadcast_to(root, grid.shape), math.inf, 0
    while change > tol and iterations < most:
        s = s / np.linalg.norm(s)
        long = upwind_integral(model, grid, root * s, steps, skip)
        eigenvalue = float(np.linalg.norm(root * long))
        change = float(np.linalg.norm(root * long / eigenvalue - s))
        s, iterations = root * long / eigenvalue, iterations + 1
    whole = long + upwind_integral(model, grid, root * s, skip)
    whole_back, long_back, s_back = (np.roll(p, angles // 2, axis=2) for p in (whole, long, s))
    field = long * whole_back + (whole - long) * long_back  # all but short × short
    return eigenvalue, field / (eigenvalue * np.sum(s * s_back) * grid.cell_volume), iterations
