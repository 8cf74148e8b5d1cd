"""The most likely path of the random walk between two oriented points: an elastica."""

import math

import numpy as np
from scipy.optimize import minimize

from rototrans.model.group import compose, relative
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, SolverError

_TERMS = 10  # sines in θ(s); its ends are fixed, so their coefficients fall as 1/n³
_SAMPLES = 201


def likeliest_curve(source: np.ndarray, sink: np.ndarray, model: Model) -> np.ndarray:
    """Rows of (x, y, theta), evenly spaced along the curve from `source` to `sink`.

    Over curves of any length L it minimises ∫ κ²/(2σ²) ds + decay L + 2 log L. The last term is
    the spread of the paths round the curve, and keeps L finite when decay is 0.
    """
    x, y, turn = relative(source, sink)
    if (gap := float(np.hypot(x, y))) == 0:
        raise InputError("the source and the sink are at the same place, so no curve joins them")
    target = complex(x, y) / gap
    s, n = np.linspace(0, 1, _SAMPLES), np.arange(1, _TERMS + 1)
    shapes = np.sin(np.pi * s[:, None] * n) / n
    trapezoid = np.r_[0.5, np.ones(_SAMPLES - 2), 0.5] * s[1]
    # The cost is in units of 1/(2σ² gap); the unknowns are the sines' sizes and log(L / gap).
    unit = 2 * model.sigma**2 * gap
    tension, norm = unit * model.decay * gap, 1 + unit * (model.decay * gap + 2)

    def cost(v: np.ndarray, total: float) -> tuple[float, np.ndarray]:
        length = np.exp(v[-1])
        bending = (total**2 + np.pi**2 / 2 * v[:-1] @ v[:-1]) / length
        slope = np.r_[np.pi**2 * v[:-1] / length, tension * length - bending + 2 * unit]
        return (bending + tension * length + 2 * unit * v[-1]) / norm, slope / norm

    def tangents(v: np.ndarray, total: float) -> np.ndarray:
        return np.exp(v[-1] + 1j * (total * s + shapes @ v[:-1]))

    def miss(v: np.ndarray, total: float) -> list[float]:
        end = trapezoid @ tangents(v, total) - target
        return [end.real, end.imag]

    def miss_slope(v: np.ndarray, total: float) -> np.ndarray:
        steps = trapezoid * tangents(v, total)
        slope = np.r_[1j * steps @ shapes, steps.sum()]
        return np.stack([slope.real, slope.imag])

    best = None
    for total in turn + 2 * np.pi * np.array([0, -1, 1]):
        for chord in np.angle(target) + 2 * np.pi * np.array([0, -1, 1]):
            if abs(chord - total / 2) > 1.2 * np.pi:
                continue
            start = np.r_[1.5 * (chord - total / 2), 0.01, np.zeros(_TERMS - 2), 0.2]
            found = minimize(
                cost,
                start,
                (total,),
                "SLSQP",
                jac=True,
                bounds=[(None, None)] * _TERMS + [(-0.1, 12)],
                constraints={"type": "eq", "fun": miss, "jac": miss_slope, "args": (total,)},
                options={"ftol": 1e-12, "maxiter": 200},
            )
            if math.hypot(*miss(found.x, total)) < 1e-6 and (
                not best or found.fun < best[0] - 1e-9
            ):
                best = found.fun, found.x, total
    if best is None:
        raise SolverError(f"found no curve from {source} to {sink}; move one of them a little")
    _, v, total = best
    steps = tangents(v, total)
    z = gap * s[1] * np.r_[0, np.cumsum(steps[1:] + steps[:-1]) / 2]
    return compose(source, np.column_stack([z.real, z.imag, np.angle(steps)]))
