"""The most likely path of the random walk between two oriented points: an elastica."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from rototrans.model.group import compose, relative
from rototrans.model.operator import Operator
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError, SolverError

_TERMS = 10  # sines in θ(s); its ends are fixed, so their coefficients fall as 1/n³
_PIECES = 12  # in which a walk with corners makes its turns; the sines resolve no more
_S, _N = np.linspace(0, 1, 201), np.arange(1, _TERMS + 1)


def _shapes(s: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * s[:, None] * _N) / _N


_SHAPES, _PIECE_TURNS = _shapes(_S), np.diff(_shapes(np.linspace(0, 1, _PIECES + 1)), axis=0)
_TRAPEZOID = np.r_[0.5, np.ones(len(_S) - 2), 0.5] * _S[1]
_BOUNDS = [(None, None)] * _TERMS + [(-0.1, 12)]  # the last is log(L / gap)

Bending = Callable[[np.ndarray, float, float], tuple[float, np.ndarray, float]]
"""From the sines, the whole turn and the time: the cost, its slopes by the sines and log(time)."""


def likeliest_curve(source: np.ndarray, sink: np.ndarray, model: Model) -> np.ndarray:
    """Rows of (x, y, theta), evenly spaced along the curve from `source` to `sink`.

    Over curves of any length L, which take the time T = L / speed, it minimises the cost of the
    turns + decay T + 2 log L. The last term is the spread of the paths round the curve, and keeps L
    finite when decay is 0. Brownian turns cost ∫ (dθ/dt - curvature)²/(2σ²) dt. With alpha below 2
    they cost -log of their density in each twelfth of the curve, which gathers them into corners.
    """
    model.refuse("the likeliest curve", "tangent_diffusion", "normal_diffusion")
    if model.speed == 0:
        raise InputError("the likeliest curve cannot take speed = 0, at which no contour travels")
    x, y, turn = relative(source, sink)
    if (gap := float(np.hypot(x, y))) == 0:
        raise InputError("the source and the sink are at the same place, so no curve joins them")
    target, operator = complex(x, y) / gap, model.in_units_of(gap).operator
    bending = partial(_brownian, operator) if operator.local else _stable(operator, model)
    starts = [
        (total, chord)
        for total in turn + 2 * np.pi * np.array([0, -1, 1])
        for chord in np.angle(target) + 2 * np.pi * np.array([0, -1, 1])
        if abs(chord - total / 2) <= 1.2 * np.pi
    ]
    # Where both points face along the gap, no curve that winds further can compete.
    gentle = max(abs(starts[0][1]), abs(turn - starts[0][1]), abs(operator.curvature)) < np.pi / 2
    best = None
    for total, chord in starts:
        found = _descend(bending, operator, target, total, chord)
        if found and (not best or found[0] < best[0] - 1e-9):
            best = *found, total
        if best and gentle:
            break
    if best is None:
        raise SolverError(f"found no curve from {source} to {sink}; move one of them a little")
    steps = _tangents(*best[1:])
    z = gap * _S[1] * np.r_[0, np.cumsum(steps[1:] + steps[:-1]) / 2]
    return compose(source, np.column_stack([z.real, z.imag, np.angle(steps)]))


def _brownian(
    operator: Operator, sines: np.ndarray, total: float, time: float
) -> tuple[float, np.ndarray, float]:
    variance, drift = 2 * operator.turning(1) * time, operator.curvature * time
    cost = ((total - drift) ** 2 + np.pi**2 / 2 * sines @ sines) / (2 * variance)
    return cost, np.pi**2 / 2 * sines / variance, -cost - (total - drift) * drift / variance


def _stable(operator: Operator, model: Model) -> Bending:
    """The turns' density is a Fourier series. The source's angle blurs it, shared among pieces."""
    blur = max(model.source_angle, 0.2) / math.sqrt(_PIECES)
    m = np.arange(0, 10 / blur, 0.5)  # with whole harmonics, a full turn would cost nothing
    rates = operator.turning(m) / _PIECES
    blurred = np.where(m, 2, 1) * np.exp(-((m * blur) ** 2) / 4)

    def bending(sines: np.ndarray, total: float, time: float) -> tuple[float, np.ndarray, float]:
        drift = operator.curvature * time / _PIECES
        waves = np.exp(1j * np.outer(total / _PIECES + _PIECE_TURNS @ sines - drift, m))
        series = blurred * np.exp(-rates * time)
        series, shrink = series / series.sum(), rates * time
        density = np.abs(waves.real @ series) + 1e-12
        by_turn = waves.imag @ (m * series) / density
        by_time = waves.real @ (shrink * series) / density - shrink @ series - drift * by_turn
        return -np.log(density).sum(), by_turn @ _PIECE_TURNS, by_time.sum()

    return bending


def _tangents(v: np.ndarray, total: float) -> np.ndarray:
    """The unknowns v are the sines' sizes and log(L / gap)."""
    return np.exp(v[-1] + 1j * (total * _S + _SHAPES @ v[:-1]))


def _descend(
    bending: Bending, operator: Operator, target: complex, total: float, chord: float
) -> tuple[float, np.ndarray] | None:
    """The cost and unknowns of the best curve that turns by `total`, near the cubic one."""
    start = np.r_[1.5 * (chord - total / 2), 0.01, np.zeros(_TERMS - 2), 0.1]
    stiffness = bending(np.eye(_TERMS)[0] / 4, 0.0, 1 / operator.speed)[1][0] * 4
    norm = abs(stiffness) + operator.decay / operator.speed + 2  # SLSQP expects curvatures near 1

    def cost(v: np.ndarray) -> tuple[float, np.ndarray]:
        time = math.exp(v[-1]) / operator.speed
        value, by_sines, by_time = bending(v[:-1], total, time)
        slope = np.append(by_sines, by_time + operator.decay * time + 2)
        return (value + operator.decay * time + 2 * v[-1]) / norm, slope / norm

    def miss(v: np.ndarray) -> list[float]:
        end = _TRAPEZOID @ _tangents(v, total) - target
        return [end.real, end.imag]

    def miss_slope(v: np.ndarray) -> np.ndarray:
        steps = _TRAPEZOID * _tangents(v, total)
        slope = np.append(1j * steps @ _SHAPES, steps.sum())
        return np.array([slope.real, slope.imag])

    found = minimize(
        cost,
        start,
        method="SLSQP",
        jac=True,
        bounds=_BOUNDS,
        constraints={"type": "eq", "fun": miss, "jac": miss_slope},
        options={"ftol": 1e-12 if operator.local else 1e-8, "maxiter": 200},
    )
    return (found.fun * norm, found.x) if math.hypot(*miss(found.x)) < 1e-6 else None
