"""Sources for the finite elements: a density, and Gaussians that tell the mesh where it is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from rototrans.meshes.box import Box
from rototrans.model.grid import Grid
from rototrans.model.group import wrap_angle
from rototrans.model.parameters import Model
from rototrans.runtime.errors import InputError

Sources = np.ndarray | Callable[..., ArrayLike] | None
"""Checked rows (x, y, theta, weight), a function that replaces delta, or the centred source."""

REACH = 5.0  # widths, beyond which a Gaussian is nothing
_PROBES = 4_000_000  # points at which a function is searched for its peaks
_MOST_PEAKS = 300


@dataclass(frozen=True, eq=False)
class Forcing:
    """A right-hand side.

    Attributes:
        density: Its value at rows (x, y, theta).
        points: Rows (x, y, theta, weight) of Gaussians that make it up, or that resemble it.
        width: Theirs, in px.
        angle: Theirs, in rad.
        weight: Twice the integral of the density's size.
        exact: Whether the Gaussians make it up, so that `weight` is exact.
    """

    density: Callable[[np.ndarray], np.ndarray]
    points: np.ndarray
    width: float
    angle: float
    weight: float
    exact: bool

    @classmethod
    def of_points(cls, model: Model, points: np.ndarray) -> Forcing:
        """delta/2 at each of the weighted points."""
        width, angle = model.source_width, model.source_angle
        turns = 2 * np.pi * np.arange(-(wraps := round(REACH * angle / (2 * np.pi))), wraps + 1)

        def density(where: np.ndarray) -> np.ndarray:
            values = np.zeros(len(where))
            tree = KDTree(where[:, :2], balanced_tree=False) if len(points) > 20 else None
            for x, y, theta, weight in points:
                if tree is None:
                    near = np.flatnonzero(np.abs(where[:, 0] - x) < REACH * width)
                else:
                    near = np.array(tree.query_ball_point((x, y), REACH * width), dtype=int)
                offset = where[near] - (x, y, theta)
                spatial = np.exp(-(offset[:, 0] ** 2 + offset[:, 1] ** 2) / width**2)
                turned = wrap_angle(offset[:, 2]) + turns[:, None]
                values[near] += weight * spatial * np.exp(-((turned / angle) ** 2)).sum(axis=0)
            return values / (2 * np.pi**1.5 * width**2 * angle)

        return cls(density, points[points[:, 3] > 0], width, angle, points[:, 3].sum(), True)

    @classmethod
    def of_function(cls, function: Callable[..., ArrayLike], box: Box) -> Forcing:
        """function(x, y, theta)/2: the function takes the place of delta."""

        def density(where: np.ndarray) -> np.ndarray:
            values = np.asarray(function(where[:, 0], where[:, 1], wrap_angle(where[:, 2])))
            if values.shape not in ((), where.shape[:1]) or not np.isfinite(values).all():
                raise InputError(
                    "the source function must take arrays x, y, theta and return a finite number "
                    "for each point"
                )
            return np.broadcast_to(values / 2, len(where))

        low, high = box.walls
        step = float(np.sqrt(np.prod(high - low) * 64 / _PROBES))
        probe = Grid((low[0], high[0]), (low[1], high[1]), step, 64)
        values = np.abs(density(nodes := probe.points)).reshape(probe.shape)
        if not values.any():
            raise InputError("the source function is 0 all over the box; check its units")
        weight = 2 * values.sum() * probe.cell_volume
        values /= values.max()
        # For exp(-x²/w²), w² = ∫f² / ∫f'².
        slopes = np.array([np.sum(np.diff(values, axis=axis) ** 2) for axis in range(3)])
        widths = np.sqrt(np.sum(values**2) / (slopes + 1e-12))  # in steps of the probe
        widths = np.minimum([widths[:2].min()] * 2 + [widths[2]], np.array(probe.shape) / 6)
        window = 2 * widths.astype(int) + 1
        broken = values + 1e-9 * np.random.default_rng(0).random(values.shape)  # break ties
        peaks = np.flatnonzero(
            (broken == scipy.ndimage.maximum_filter(broken, window)) & (values > 0.01)
        )
        peaks = peaks[np.argsort(-values.flat[peaks])[:_MOST_PEAKS]]
        points = np.column_stack([nodes[peaks], values.flat[peaks]])
        return cls(
            density, points, widths[0] * step, widths[2] * 2 * np.pi / probe.angles, weight, False
        )
