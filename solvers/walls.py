"""How much the walls change the field, and how far out they must stand.

Far from the source the paths are a diffusion, whose reflection from a round wall is known. With
no decay it is the uniform sink that shows instead, and it thins out as the walls recede.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import i0e, i1e, k0e, k1e

from rototrans.meshes.box import Box
from rototrans.model.operator import Operator
from rototrans.solvers.problem import MAX_SPAN, Problem

_RMS_RADIUS = 0.8  # of a square's nodes, over half its side
_STEP = 1.15  # between the margins that are tried


def wall_effect(problem: Problem, shifts: list[float], box: Box) -> float:
    """The root mean square change on the grid, in 1/(px rad), for a source of weight 1.

    It is the largest over the `shifts` of D.
    """
    far = problem.far
    return max(_effect(problem, replace(far, diffusion=far.diffusion + s), box) for s in shifts)


def _effect(problem: Problem, operator: Operator, box: Box) -> float:
    layer = box.layer * (problem.equation.boundary == "neumann")
    if not operator.diffusivity:
        return 0.0
    r, wall = _RMS_RADIUS * box.radius, box.radius + box.margin - layer
    off_centre = float(np.abs(problem.forcing.points[:, :2] - (box.low + box.high) / 2).max())
    strength = 1 / (8 * np.pi**2)
    if operator.decay == 0:
        speed = abs(operator.speed) + 2 * operator.diffusivity / wall
        flight = min(abs(operator.speed / operator.rate(1)), wall)
        bowl = r * (r + 2 * off_centre) / operator.diffusivity + (r + flight) / speed
        return strength * bowl / (box.radius + box.margin) ** 2
    rate = 1 / operator.reach(1.0)
    z, inner = rate * wall, rate * np.array([r, off_centre])
    reflection = max(k1e(z) / i1e(z), k0e(z) / i0e(z)) * i0e(inner).prod()
    return strength * rate**2 / operator.decay * reflection * math.exp(inner.sum() - 2 * z)


def receded(problem: Problem, shifts: list[float], allowed: float) -> Problem:
    """The problem with walls whose `wall_effect` is at most `allowed`."""
    box = problem.box
    while (
        wall_effect(problem, shifts, box) > allowed
        and box.margin < MAX_SPAN * problem.forcing.width
    ):
        box = box.with_margin(_STEP * box.margin)
    return problem.within(box)
