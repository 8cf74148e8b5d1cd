"""The size field that a model is expected to need, before anything is solved.

The solution is the sum over travel times t of the walkers' density. On a geometric ladder of times
each term is taken as a Gaussian with the walkers' exact moments. One of height a, volume V and
width l, on cells of size h and degree k, adds V a² (h/l)^2k to the squared error and V/h³ to the
number of cells. The fewest cells for a given error have h^(2k+3) ∝ l^2k/a².
"""

from collections.abc import Callable
from itertools import product

import numpy as np

from rototrans.meshes.box import Box
from rototrans.meshes.sizes import SizeField
from rototrans.model.group import compose, wrap_angle
from rototrans.model.parameters import Model

# The constants of the error model, fitted against exact solutions so that a first mesh ends near
# 0.7 tol. They decide the time only: the error estimate decides when to stop.
_SIZE_FACTOR = {3: 5.5, 2: 4.8, 1: 7.0}  # for tetrahedra, triangles and layers
_THICKEST_LAYER = 1.7  # rad, at tol 0.01
_LONGEST_TURN = 4.0  # rad, along the edge of a tetrahedron
_LADDER = 1.6  # between one time and the next
_SCATTER = 1.3  # of the seeds, in standard deviations
_TAIL = 1.2  # how quickly cells grow down a Gaussian's flank
_MARGIN_COARSENING = 1.5  # how much they grow across the margin
_GROWTH = 0.8  # of the size with the distance from a seed, at tol 0.01
_SLOWER = 0.1  # on meshes as coarse as ours, the error falls more slowly than the model says
_SHARED = 0.5  # of tol, where one stretch and one upwinding must serve several sigmas
LAYERED = 5.0  # D × reach, from which the mesh is made of layers
_X_STRETCHES = np.geomspace(0.25, 1, 7)
_THETA_STRETCHES = np.geomspace(0.25, 16, 25)  # times source width / source angle


def moments(model: Model, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of x, and the covariance of (x, y, unwrapped theta), after travel time t."""
    d, start = max(model.diffusion, 1e-6), model.source_angle**2 / 2
    aligned = np.exp(-start / 2)

    def span(rate: float) -> np.ndarray:
        return -np.expm1(-rate * t) / rate

    both = 2 * (t - span(d)) / d  # E(x² + y²)
    excess = 2 * aligned**4 * (span(d) - span(4 * d)) / (3 * d)  # E(x² - y²)
    mean, blur = aligned * span(d), model.source_width**2 / 2
    covariance = np.zeros((len(t), 3, 3))
    covariance[:, 0, 0] = blur + np.maximum((both + excess) / 2 - mean**2, 0)
    covariance[:, 1, 1] = blur + (both - excess) / 2
    covariance[:, 2, 2] = start + 2 * d * t
    covariance[:, 1, 2] = aligned * ((start + 2) * span(d) - 2 * t * np.exp(-d * t))
    covariance[:, 2, 1] = covariance[:, 1, 2]
    return mean, covariance


class Beam:
    """The ladder of Gaussians for a source at the origin, out to `reach` px."""

    def __init__(self, model: Model, reach: float, degree: int) -> None:
        self.model, self.degree = model, degree
        first = min(model.source_width, model.source_angle**2 / model.diffusion) / 2
        first = min(first, 0.3 / model.decay) if model.decay else first
        last = reach + reach**2 * model.diffusion / 2  # by flight, or by diffusion
        last = min(last, 12 / model.decay) if model.decay else last
        steps = int(np.log1p(last / first) / np.log(_LADDER)) + 2
        self.times = np.geomspace(first, first + last, steps + 1) - first
        t, dt = (self.times[1:] + self.times[:-1]) / 2, np.diff(self.times)
        mean, covariance = moments(model, t)
        covariance[:, 0, 0] += np.diff(moments(model, self.times)[0]) ** 2 / 3
        self.turned = np.sqrt(covariance[:, 2, 2])
        self.reach = min(reach, np.sqrt(mean[-1] ** 2 + np.trace(covariance[-1, :2, :2])))
        self.precision = np.linalg.inv(covariance)
        # The beam is a twisted sheet: a step along x moves it sideways by theta times as much.
        twist = covariance[:, 1, 2] ** 2 / covariance[:, 2, 2] / (t**2 + model.source_width**2)
        self.precision[:, 0, 0] += twist * self.precision[:, 1, 1]

        def volume(covariance: np.ndarray) -> np.ndarray:
            spread = np.minimum(1, np.sqrt(2 * np.pi / covariance[..., 2, 2]))  # on the circle
            return np.sqrt(np.linalg.det(2 * np.pi * covariance)) * spread

        mass = dt * np.exp(-model.decay * t)
        self.volume = volume(covariance)
        self.area = np.sqrt(np.linalg.det(2 * np.pi * covariance[:, :2, :2]))
        self.height = mass / self.volume
        pairs = covariance + covariance[:, None]
        overlap = np.exp(-((mean - mean[:, None]) ** 2) / (2 * pairs[..., 0, 0])) / volume(pairs)
        self.height /= np.sqrt(mass @ overlap @ mass)  # so that the solution has norm 1

    def sizes(self, stretch: np.ndarray, tol: float) -> tuple[np.ndarray, np.ndarray]:
        """Each Gaussian's cell size, and a number proportional to its cells.

        Where theta's stretch is 0, the cells are those of a plane mesh.
        """
        axes = np.flatnonzero(stretch)
        sharpness = np.sum(self.precision[:, axes, axes] / stretch[axes] ** 2, axis=1)
        extent = self.volume * np.prod(stretch) if len(axes) == 3 else self.area
        sizes = self._cheapest(sharpness, extent, len(axes), tol)
        return sizes, extent / sizes ** len(axes)

    def _cheapest(
        self, sharpness: np.ndarray, extent: np.ndarray, dimension: int, tol: float
    ) -> np.ndarray:
        """The sizes that meet `tol` with the fewest pieces. `sharpness` is 1/l²."""
        k = self.degree
        errors = self.volume * self.height**2 * sharpness**k
        sizes = (extent / errors) ** (1 / (2 * k + dimension))
        sizes *= _SIZE_FACTOR[dimension] * (tol**2 / np.sum(errors * sizes ** (2 * k))) ** (0.5 / k)
        return sizes

    def layer(self, offsets: np.ndarray, tol: float) -> np.ndarray:
        """The thickness of layers, at `offsets` in theta from the source."""
        extent = np.minimum(self.turned, np.pi / 2)
        sizes = self._cheapest(self.precision[:, 2, 2], extent, 1, tol)
        beyond = np.maximum(np.abs(offsets)[..., None] - extent, 0)
        # However even the density, its flux cos θ ∂p/∂x must be followed round the circle.
        return np.minimum(
            np.min(sizes + beyond, axis=-1), _THICKEST_LAYER * (tol / 0.01) ** (0.8 / self.degree)
        )

    def seeds(self, stretch: np.ndarray, tol: float) -> tuple[np.ndarray, np.ndarray]:
        """Points drawn from the Gaussians, about one for each cell, and the size at each."""
        sizes, cells = self.sizes(stretch, tol)
        rung = np.repeat(np.arange(len(sizes)), (40 + 6 * cells).astype(int))
        rng = np.random.default_rng(0)
        mean, covariance = moments(self.model, rng.uniform(self.times[rung], self.times[rung + 1]))
        draws = rng.normal(size=(len(rung), 3)) * _SCATTER
        draws[np.unique(rung, return_index=True)[1]] = 0
        points = (np.linalg.cholesky(covariance) @ draws[..., None])[..., 0]
        points[:, 0] += mean
        draws[:, 2] *= covariance[:, 2, 2] < 2  # past that, the density is even round the circle
        fading = np.exp(_TAIL * np.maximum(np.sum(draws**2, axis=1) - 2, 0) / (2 * self.degree + 3))
        return points, sizes[rung] * fading


def predict(
    models: list[Model],
    points: np.ndarray,
    box: Box,
    half: bool,
    degree: int,
    tol: float,
    afford: Callable[[float], None],
) -> SizeField:
    """Sizes that serve each of `models`, for sources at rows (x, y, theta, weight).

    `afford` is told a number of cells that will be exceeded, before work in proportion to it.
    """
    growth = _GROWTH * min(tol / 0.01, 1) ** 0.2
    tol *= (tol / 0.01) ** _SLOWER * (1 if len(models) == 1 else _SHARED)
    reach = np.maximum(points[:, :2] - box.low, box.high - points[:, :2]).max() + box.margin / 2
    beams = [Beam(model, reach, degree) for model in models]
    width, angle = models[0].source_width, min(models[0].source_angle, 1)
    largest, levels = float(np.min(box.walls[1] - box.walls[0])) / 4, None
    mixing = [beam.model.diffusion * beam.reach for beam in beams]
    if min(mixing) > LAYERED or max(mixing) > 2 * LAYERED:
        # The solution barely varies with theta, and D magnifies any variation that a mesh forces
        # on it. Only layers above one plane mesh force none.
        stretch = np.array([1.0, 1.0, 0.0])
        levels = _levels(beams, points[:, 2], half, tol)
    else:
        options = product(_X_STRETCHES if half else [1.0], [1.0], width / angle * _THETA_STRETCHES)
        stretch = min(
            map(np.array, options), key=lambda s: sum(b.sizes(s, tol)[1].sum() for b in beams)
        )
        largest = min(largest, _LONGEST_TURN * stretch[2])

    # Sources within a width of a stronger one need nothing more.
    points = points[np.argsort(-points[:, 3], kind="stable")]
    voxels = np.round(points[:, :3] / (width, width, angle))
    points = points[np.unique(voxels, axis=0, return_index=True)[1]]
    afford(len(points) * max(beam.sizes(stretch, tol)[1].sum() for beam in beams) / 4)
    seeds, sizes = map(
        np.concatenate, zip(*(beam.seeds(stretch, tol) for beam in beams), strict=True)
    )
    seeds = compose(points[:, None, :3], seeds).reshape(-1, 3)
    weights = (points[:, 3] / points[:, 3].max()) ** (-2 / (2 * degree + 3))
    sizes = np.outer(weights, sizes).ravel() * (1 + _MARGIN_COARSENING * box.depth(seeds))
    inside = box.depth(seeds) < 1
    return SizeField(seeds[inside], sizes[inside], stretch, largest, growth, levels).thinned()


def _levels(beams: list[Beam], angles: np.ndarray, half: bool, tol: float) -> np.ndarray:
    """The angles between the layers, for sources at `angles`."""
    theta = np.linspace(0 if half else -np.pi, np.pi, 721)
    offsets = np.abs(wrap_angle(theta[:, None] - np.unique(angles.round(2)))).min(axis=1)
    count = np.cumsum(1 / np.min([beam.layer(offsets, tol) for beam in beams], axis=0))
    count = (count - count[0]) * (theta[1] - theta[0])
    return np.interp(np.linspace(0, count[-1], int(count[-1] + 0.8) + 1), count, theta)
