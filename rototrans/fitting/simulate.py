"""Scenes whose model is known: its random walks, as curves, as edge lists and as images.

Walks start anywhere in any direction, have exponential lengths, and wrap round the scene's borders,
so that every part of the scene has the same statistics.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from rototrans.fitting.walks import SUBSTEPS, walk
from rototrans.histogram.edges import Edges
from rototrans.model.group import wrap_angle
from rototrans.model.parameters import Model
from rototrans.runtime.errors import (
    InputError,
    LimitError,
    require_choice,
    require_count,
    require_positive,
)

MAX_SCENE_PIXELS = 50_000_000
MAX_SCENE_EDGES = 5_000_000
MEAN_LENGTH = 50.0  # px
STYLES = ("step", "line")
_CLUSTER_AREA = 50  # of the scene for each cluster, in squares of its radius

Seed = int | np.random.Generator | None


def simulate_edges(
    sigma: float | Model,
    mean_length: float | None = None,
    *,
    shape: tuple[int, int] = (512, 512),
    density: float = 0.02,
    clutter: float = 0.0,
    clusters: float = 0.0,
    blur: bool = False,
    rng: Seed = None,
) -> Edges:
    """One scene of random walks, with an edge at a real-valued position for each px of a walk.

    Args:
        sigma: Any `Model`, or the sigma of Mumford's walk in rad/√px.
        mean_length: In px, for a model with no decay. By default 50.
        shape: (height, width), in px.
        density: Expected length of contour for each px² of the scene.
        clutter: Expected number of independent random edges for each edge on a contour.
        clusters: Gather walks and clutter in Gaussian patches with this standard deviation, in px.
        blur: Give each edge the errors that the model's source width and angle stand for.
    """
    scene = _Scene.of(sigma, mean_length, shape, density, clutter, clusters, rng)
    stray = clutter * density * math.prod(shape)
    edges = np.hstack([scene.walks()[0][:, ::SUBSTEPS], scene.scatter(scene.rng.poisson(stray))])
    if blur:  # the source's width is that of a pair, and its angle that of one edge
        width, angle = scene.model.source_width / 2, scene.model.source_angle / math.sqrt(2)
        edges += scene.rng.normal(0, [[width], [width], [angle]], edges.shape)
    x, y, theta = edges
    return Edges(x % shape[1], y % shape[0], wrap_angle(theta), shape)


def simulate_walks(
    sigma: float | Model,
    mean_length: float | None = None,
    *,
    shape: tuple[int, int] = (512, 512),
    density: float = 0.02,
    clusters: float = 0.0,
    rng: Seed = None,
) -> list[np.ndarray]:
    """The walks of `simulate_edges`, each as rows (x, y, theta) that are not wrapped round."""
    rows, piece = _Scene.of(sigma, mean_length, shape, density, 0, clusters, rng).walks()
    rows, piece = rows[:, ::SUBSTEPS], piece[::SUBSTEPS]
    walks = np.split(rows.T, np.flatnonzero(np.diff(piece)) + 1) if len(piece) else []
    return [one - [*(one[0, :2] // shape[::-1] * shape[::-1]), 0] for one in walks]


def simulate_image(
    sigma: float | Model,
    mean_length: float | None = None,
    *,
    shape: tuple[int, int] = (512, 512),
    density: float = 0.03,
    clutter: float = 0.0,
    clusters: float = 0.0,
    noise: float = 0.02,
    style: str = STYLES[0],
    fade: float = 4.0,
    rng: Seed = None,
) -> np.ndarray:
    """A grey image of random walks of contrast about 1, around the level 0.

    The arguments are those of `simulate_edges`, and:

    Args:
        clutter: Expected number of spots for each 10 px of contour.
        noise: Standard deviation of each pixel's noise.
        style: "step" makes each walk a step in brightness that fades to both sides, bright on its
            right. "line" draws it as a thin bright line, which has an edge on each side.
        fade: The distance over which a step fades, in px. A wide one tilts the edges near it.
    """
    require_choice("style", style, STYLES)
    require_positive("fade", fade)
    require_positive("noise", noise, or_zero=True)
    scene = _Scene.of(sigma, mean_length, shape, density, clutter, clusters, rng)
    (x, y, theta), step, rng = scene.walks()[0], 1 / SUBSTEPS, scene.rng
    ky, kx = 2 * np.pi * fft.fftfreq(shape[0])[:, None], 2 * np.pi * fft.rfftfreq(shape[1])
    square = kx**2 + ky**2
    if style == "line":
        spectrum = 2 * step * _splat(x, y, np.ones(len(x)), shape)
    else:  # the image whose gradient is the walks' normals, screened beyond `fade`
        normal = _splat(x, y, np.sin(theta), shape), _splat(x, y, -np.cos(theta), shape)
        spectrum = -1j * step * (kx * normal[0] + ky * normal[1]) / (square + fade**-2)
    x, y, _ = scene.scatter(rng.poisson(clutter * density * math.prod(shape) / 10))
    spectrum += 8 * np.exp(-square / 2) * _splat(x, y, rng.choice([-1.0, 1.0], len(x)), shape)
    image = fft.irfft2(spectrum * np.exp(-square / 8), shape)  # optics: a blur of 0.5 px
    return image[::-1] + noise * rng.standard_normal(shape)


@dataclass(frozen=True)
class _Scene:
    """A model, a frame, and the centres [x or y, cluster] round which its contours gather."""

    model: Model
    mean_length: float
    shape: tuple[int, int]
    density: float
    clusters: float
    centres: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        sigma: float | Model,
        mean_length: float | None,
        shape: tuple[int, int],
        density: float,
        clutter: float,
        clusters: float,
        seed: Seed,
    ) -> _Scene:
        model = sigma if isinstance(sigma, Model) else Model(sigma)
        if model.decay and mean_length is not None:
            raise InputError("the model's decay sets the mean length; give one of the two")
        if mean_length is None:
            mean_length = 1 / model.decay if model.decay else MEAN_LENGTH
        require_positive("mean_length", mean_length)
        for name, value in (("density", density), ("clutter", clutter), ("clusters", clusters)):
            require_positive(name, value, or_zero=True)
        height, width = (require_count("each side of shape", side) for side in shape)
        if (area := height * width) > MAX_SCENE_PIXELS or (
            area * density * (1 + clutter) > MAX_SCENE_EDGES
        ):
            raise LimitError(
                f"a scene is limited to {MAX_SCENE_PIXELS:,} px and {MAX_SCENE_EDGES:,} edges; "
                "simulate several smaller ones"
            )
        rng = np.random.default_rng(seed)
        count = math.ceil(area / (_CLUSTER_AREA * max(clusters, 1) ** 2)) if clusters else 0
        centres = rng.random((2, count)) * [[width], [height]]
        return cls(model, mean_length, (height, width), density, clusters, centres, rng)

    def scatter(self, count: int) -> np.ndarray:
        """Rows x, y and theta of edges whose directions are independent."""
        rows = self.rng.random((3, count)) * [[self.shape[1]], [self.shape[0]], [2 * np.pi]]
        if self.clusters:
            chosen = self.rng.integers(self.centres.shape[1], size=count)
            rows[:2] = self.rng.normal(self.centres[:, chosen], self.clusters)
        return rows

    def walks(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows x, y and theta of all the walks, end to end, and the walk that each step is on."""
        count = self.rng.poisson(self.density * math.prod(self.shape)) * SUBSTEPS
        # One long walk, cut at random; each piece is then moved to a random place and direction.
        cuts = self.rng.random(count) < -math.expm1(-1 / (SUBSTEPS * self.mean_length))
        piece = np.cumsum(cuts)
        x, y, heading = self.scatter(int(cuts.sum()) + 1)[:, piece]
        path, theta = walk(self.model.operator, heading, self.rng)
        if self.clusters:  # the middle of each piece goes to its place
            first, last = np.searchsorted(piece, piece), np.searchsorted(piece, piece, "right")
            path -= path[(first + last) // 2]
        return np.stack([x + path.real, y + path.imag, theta]), piece


def _splat(x: np.ndarray, y: np.ndarray, mass: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The spectrum of masses shared bilinearly among the pixels around them; rows go up."""
    (column, right), (row, up) = np.divmod(x - 0.5, 1), np.divmod(y - 0.5, 1)
    image = np.zeros(shape)
    for i, along in enumerate((1 - right, right)):
        for j, across in enumerate((1 - up, up)):
            pixels = ((row + j) % shape[0]).astype(int), ((column + i) % shape[1]).astype(int)
            np.add.at(image, pixels, mass * along * across)
    return fft.rfft2(image)
