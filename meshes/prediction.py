"""The size field that a solution is expected to need, from its Gaussians.

One of height a, volume V and width l, on cells of width h and degree k, adds V a² (h/l)^2k to the
squared error, and its area over h² to the number of columns. The fewest columns for a given error
have h^(2k+2) ∝ area l^2k / (V a²).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rototrans.meshes.beams import Beam, Gaussians
from rototrans.meshes.box import Box
from rototrans.meshes.sizes import SizeField
from rototrans.model.group import compose
from rototrans.model.operator import Operator


@dataclass(frozen=True)
class Tuning:
    """The error model's constants, so that a first mesh ends near 0.8 tol.

    `benchmarks/mesh_tuning.py` fits them. They decide the time only: the error estimate decides
    when to stop. Those that depend on the tolerance are given at 0.01.

    Attributes:
        width: Multiplies every cell's width.
        thickness: Multiplies its thickness once more.
        thickest: Of any layer, in rad. However even the density, its flux follows cos θ.
        tail: How quickly cells grow down a Gaussian's flank.
        growth, turn_growth: Those of `SizeField`.
        along: Multiplies the beam's sharpness along x.
        diffuse: Adds to the sharpness of Gaussians that have spread round the circle.
        overshoot: How far past the region the beam is followed, over the region's radius.
        shared: Multiplies the widths where one mesh serves a span of sigmas.
        moving: Multiplies the widths for the time-dependent equation.
        corners: Multiplies the widths where alpha is below 2.
        shadows: Multiplies the mass of the shadows' edges then.
    """

    width: float = 5.7
    thickness: float = 0.58
    thickest: float = 3.2
    tail: float = 1.5
    growth: float = 1.15
    turn_growth: float = 1.5
    along: float = 0.65
    diffuse: float = 0.4
    overshoot: float = 0.3
    shared: float = 0.93
    moving: float = 0.75
    corners: float = 1.1
    shadows: float = 0.12


TUNING = Tuning()
_BY_DEGREE = {1: 0.5, 2: 0.6, 3: 0.85, 4: 1.0}  # factors on the width
_SLOWER = 0.1  # on meshes as coarse as ours, the error falls more slowly than the model says
_STRETCHES = np.geomspace(0.25, 1, 7)
_WALKERS = 128
_PECLET = 500.0  # drift over diffusion, up to which one layer may span a half turn


class Prediction:
    """The sizes that serve each of `beams`, for sources at rows (x, y, theta, weight).

    With `evenly`, the faint end of a beam needs the same relative accuracy as its start.

    Attributes:
        density: The root mean square of the field that is expected in the box's region.
    """

    def __init__(
        self, beams: list[Beam], points: np.ndarray, box: Box, degree: int, tol: float, evenly: bool
    ) -> None:
        self._box, self._degree, self._tol = box, degree, tol
        self._points = points = _distinct(points, beams[0])
        count = 2 * round(_WALKERS / 2 * np.clip(_coarseness(tol, degree) ** -2, 1, 16))
        self._parts, norms = [], []
        for beam in beams:
            gaussians = replace(beam, shadows=TUNING.shadows).gaussians(count)
            inside = self._followed(compose(points[0, :3], gaussians.walkers)).mean(axis=1) + 1e-3
            norms.append(gaussians.norm(inside))
            energy = (gaussians.mass / norms[-1]) ** 2 / gaussians.volume * inside
            if evenly or beam.snapshots:
                even = inside * (gaussians.mass > 1e-4 * gaussians.mass.max())
                energy = (
                    np.maximum(energy, even / even.sum())
                    if beam.operator.local
                    else energy**0.5 / (energy**0.5).sum()
                )
            self._parts.append((gaussians, energy + 1e-30))
        self._factor = TUNING.width * _BY_DEGREE[degree]
        self._factor *= 1 if beams[0].operator.local else TUNING.corners
        self._factor *= TUNING.moving if beams[0].snapshots else 1
        self._factor *= TUNING.shared if len(beams) > 1 else 1
        self._thinning = min(_thinning(beam.operator, box) for beam in beams)
        volume = 2 * np.pi * np.prod(box.high - box.low)
        self.density = float(np.linalg.norm(points[:, 3]) * min(norms) / np.sqrt(volume))

    def sizes(self, afford: Callable[[float], None]) -> SizeField:
        """`afford` is told a number of cells that will be exceeded, before work in proportion."""
        points, k = self._points, self._degree
        along_x = np.abs(np.sin(points[:, 2])).max() < 1e-9
        stretch = min(_STRETCHES if along_x else [1.0], key=self._columns)
        afford(len(points) * self._columns(stretch) / len(self._parts))
        rows = []
        for gaussians, energy in self._parts:
            widths, thicknesses, _ = self._cheapest(gaussians, energy, stretch)
            fading = np.exp(TUNING.tail * np.clip(gaussians.flank - 2, 0, 50) / (2 * k + 3))
            demands = np.stack([widths, thicknesses], axis=1)[:, None] * fading[..., None]
            rows.append(np.dstack([gaussians.walkers, demands]).reshape(-1, 5))
        coarseness = _coarseness(self._tol, k)
        growth = np.array([TUNING.growth, TUNING.turn_growth]) * min(coarseness, 1.1) ** 0.8
        rules = stretch, TUNING.thickest * min(coarseness, 1.2) ** 0.8 * self._thinning, *growth
        table = np.vstack(rows)
        one = SizeField(table[:, :3], table[:, 3], table[:, 4], *rules).thinned()

        seeds = compose(points[:, None, :3], one.seeds).reshape(-1, 3)
        scales = (points[:, 3] / points[:, 3].max()) ** (-1 / (k + 1))
        widths, thicknesses = (np.outer(scales, s).ravel() for s in (one.widths, one.thicknesses))
        kept = self._followed(seeds)
        return SizeField(seeds[kept], widths[kept], thicknesses[kept], *rules).thinned()

    def _followed(self, points: np.ndarray) -> np.ndarray:
        return self._box.beyond(points) < TUNING.overshoot * self._box.radius

    def _columns(self, stretch: float) -> float:
        return sum(self._cheapest(*part, stretch)[2] for part in self._parts)

    def _cheapest(
        self, gaussians: Gaussians, energy: np.ndarray, stretch: float
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Each Gaussian's width and thickness, and a number that is about that of the columns."""
        k, (along_x, along_y, round_circle) = self._degree, gaussians.sharpness.T
        sharpness = TUNING.along * along_x / stretch**2 + along_y
        sharpness *= 1 + TUNING.diffuse / (1 + round_circle)
        area = stretch * gaussians.volume * np.sqrt(round_circle / (2 * np.pi) + (2 * np.pi) ** -2)
        errors = energy * sharpness**k
        widths = (area / errors) ** (1 / (2 * k + 2))
        tol = self._tol * min(self._tol / 0.01, 2) ** _SLOWER
        widths *= self._factor * (tol**2 / np.sum(errors * widths ** (2 * k))) ** (0.5 / k)
        thicknesses = TUNING.thickness * widths * np.sqrt(sharpness / round_circle)
        return widths, thicknesses, float(np.sum(area / widths**2))


def _thinning(operator: Operator, box: Box) -> float:
    """A thick layer holds cos θ only roughly, and a slow diffusion magnifies the error."""
    extent = min(operator.reach(2.0), 3 * box.radius)
    peclet = abs(operator.speed) * extent / operator.diffusivity if operator.speed else 0
    return (_PECLET / max(peclet, _PECLET)) ** 0.2


def _coarseness(tol: float, degree: int) -> float:
    """The size of cells, over that at degree 4 and tol 0.01."""
    return _BY_DEGREE[degree] * tol ** (1 / degree) / 0.01**0.25


def _distinct(points: np.ndarray, beam: Beam) -> np.ndarray:
    """Strongest first, less those within a width of a stronger one, which need nothing more."""
    points = points[np.argsort(-points[:, 3], kind="stable")]
    voxels = np.round(points[:, :3] / (beam.width, beam.width, min(beam.angle, 1)))
    return points[np.sort(np.unique(voxels, axis=0, return_index=True)[1])]
