"""The association field: the most probable orientation at each position (Eqs. 19-22)."""

import numpy as np
import scipy
import xarray as xr
from numpy.typing import ArrayLike

from rototrans.model.grid import DIMS, Grid
from rototrans.model.group import wrap_angle

_INNER_RADIUS = 3.0  # steps; nearer, a pixel's direction from the origin is too coarse
_LEAST_RELIEF = 1e-3  # of the greatest at the same distance


def integral_curves(curvatures: ArrayLike, lengths: ArrayLike) -> np.ndarray:
    """Eq. 19: [curvature, length, (x, y, theta)] along circles through the origin."""
    theta = np.multiply.outer(curvatures, lengths)
    chord = np.asarray(lengths) * np.sinc(theta / (2 * np.pi))
    return np.stack([chord * np.cos(theta / 2), chord * np.sin(theta / 2), theta], axis=-1)


def most_probable_orientation(density: xr.DataArray) -> xr.DataArray:
    """Eq. 20: the theta at which density[x, y, :] peaks, refined by a parabola.

    NaN where nothing is seen, or where the field is flat in theta but for a solver's error.
    """
    grid, values = Grid.of(density), density.transpose(*DIMS).values
    peak = np.nan_to_num(values, nan=-np.inf).argmax(axis=-1)[..., None]
    before, at, after = np.moveaxis(
        np.take_along_axis(values, (peak + np.arange(-1, 2)) % grid.angles, axis=-1), -1, 0
    )
    bend = 2 * at - before - after
    shift = np.divide(after - before, 2 * bend, out=0 * at, where=bend > 0)
    theta = wrap_angle(grid.axes[2][peak[..., 0]] + shift * 2 * np.pi / grid.angles)
    relief = np.nan_to_num(at - np.fmin.reduce(values, axis=-1))
    rings = np.rint(np.hypot(grid.axes[0][:, None], grid.axes[1]) / grid.step).astype(int)
    highest = np.zeros(rings.max() + 1)
    np.maximum.at(highest, rings, relief)
    theta[relief <= _LEAST_RELIEF * highest[rings]] = np.nan
    return grid.field(theta, "orientation").assign_attrs(units="rad")


def field_lines(orientation: xr.DataArray) -> list[np.ndarray]:
    """Eq. 22: integral curves, as rows of (x, y), from a fan of points around the x axis.

    The field is followed as lines, not arrows, so that a flip of polarity does not turn a curve.
    """
    x, y = orientation["x"].values, orientation["y"].values
    doubled = np.exp(2j * orientation.values)
    step, reach = x[1] - x[0], min(np.abs(x).max(), np.abs(y).max())

    def direction(point: np.ndarray, before: np.ndarray) -> np.ndarray:
        where = np.nan_to_num([point.real - x[0], point.imag - y[0]], nan=-9) / step
        unit = np.exp(
            0.5j * np.angle(scipy.ndimage.map_coordinates(doubled, where, order=1, cval=np.nan))
        )
        return unit * np.where((unit * before.conj()).real < 0, -1, 1)

    fan = np.exp(1j * np.radians(np.arange(-36, 37, 6)))
    outward = np.tile(np.append(fan, -fan), 2)
    heading = outward * np.repeat([1, -1], 2 * len(fan))
    path = [0.45 * reach * outward]
    for _ in range(round(0.9 * reach / step)):  # the midpoint rule
        heading = direction(path[-1] + step / 2 * direction(path[-1], heading), heading)
        path.append(np.where(np.abs(path[-1]) > 1.5 * step, path[-1] + step * heading, np.nan))
    return list(np.stack([np.real(path).T, np.imag(path).T], axis=-1))


def cocircularity(density: xr.DataArray) -> float:
    """The mean of cos 2(θ_m - 2φ), for the most probable orientation θ_m at the polar angle φ.

    1 is the circles of Eq. 19 exactly. Random orientations give 0, and so do parallel ones: the
    mean is over |φ| < 45° of the edge's axis, where those circles have turned by less than 90°.
    """
    orientation = most_probable_orientation(density).values
    x, y = np.meshgrid(density["x"], density["y"], indexing="ij")
    far = np.hypot(x, y) >= _INNER_RADIUS * Grid.of(density).step * (1 - 1e-9)
    wedge = (np.abs(y) < np.abs(x)) & far & np.isfinite(orientation)
    agreement = np.cos(2 * (orientation - 2 * np.arctan2(y, x)))[wedge]
    return float(agreement.mean()) if len(agreement) else np.nan
